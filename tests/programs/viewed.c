/* Plays a frame for each byte of its input and then echoes that, so that a test sets the pace. */
#include <judder.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile block;

__attribute__((noinline)) void tick(char byte)
{
    JUDDER_ZONE("tick");
    JUDDER_VALUE("byte", byte);
    JUDDER_MESSAGE(JUDDER_WARNING, "<b>");
    free(block);
    block = malloc(1000 + (size_t)byte);
    usleep(1000);
}

int main(void)
{
    JUDDER_ZONE("main");
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        JUDDER_FRAME();
        tick(byte);
        if (write(STDOUT_FILENO, &byte, 1) != 1)
            return 1;
    }
    return 7;
}

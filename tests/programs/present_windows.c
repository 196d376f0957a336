/* Each letter of the argument presents to the window of that name, and then records its position. */
#include <judder.h>

#include <stdbool.h>
#include <unistd.h>

bool SDL_RenderPresent(const void *renderer);

int main(int argc, char **argv)
{
    static const char windows[128];
    for (int at = 0; argc > 1 && argv[1][at]; at++) {
        SDL_RenderPresent(&windows[argv[1][at] & 127]);
        usleep(1); /* so that no two events have the same time */
        JUDDER_VALUE("position", at);
        usleep(1);
    }
    return 0;
}

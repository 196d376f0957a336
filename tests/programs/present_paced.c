/* Presents with present_library.c as each byte of its input says, and then records the byte as a value.
 *
 * A small letter presents to the window of that name. A digit presents from a place in the code of its own.
 * "F" presents by another function, inside which it records the byte; "H" passes that function's return
 * address again and again; and "T" presents on another thread. "B" presents in a burst, and "-" does nothing.
 */
#include "present_check.h"

#include <judder.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

bool SDL_RenderPresent(const void *renderer);
int SDL_Flip(void (*inside)(void));

static const char windows[128];
static volatile int places;
static int byte;
static sem_t asked, answered;

static void record_byte(void)
{
    usleep(1); /* so that no two events have the same time */
    JUDDER_VALUE("byte", byte);
    usleep(1);
}

static int do_nothing(void (*inside)(void))
{
    return !inside;
}

__attribute__((noinline)) static void flip(int (*volatile function)(void (*inside)(void)))
{
    places += function(record_byte);
}

static void *present_when_asked(void *unused)
{
    while (!sem_wait(&asked)) {
        places += SDL_RenderPresent(windows);
        sem_post(&answered);
    }
    return unused;
}

#define PLACE(number)                                          \
    __attribute__((noinline)) static void place_##number(void) \
    {                                                          \
        places += SDL_RenderPresent(windows) + (number);       \
    }
PLACE(0)
PLACE(1)
PLACE(2)
PLACE(3)
PLACE(4)

int main(void)
{
    static void (*const from_place[])(void) = {place_0, place_1, place_2, place_3, place_4};
    pthread_t thread;
    CHECK(!sem_init(&asked, 0, 0) && !sem_init(&answered, 0, 0));
    CHECK(!pthread_create(&thread, NULL, present_when_asked, NULL));
    for (;;) {
        byte = await_turn();
        if (byte == 'F') {
            flip(SDL_Flip);
            continue;
        }
        if (byte == 'H')
            for (int i = 0; i < 200; i++)
                flip(do_nothing);
        else if (byte == 'B')
            for (int i = 0; i < 1200; i++)
                place_0();
        else if (byte == 'T')
            CHECK(!sem_post(&asked) && !sem_wait(&answered));
        else if (byte >= '0' && byte <= '4')
            from_place[byte - '0']();
        else if (byte != '-')
            places += SDL_RenderPresent(&windows[byte & 127]);
        record_byte();
    }
}

/* A clock for SDL that moves only while the game sleeps, so that its frames do not depend on the machine. */
#include <stdint.h>

static uint32_t ticks_ms = 1;

uint32_t SDL_GetTicks(void)
{
    return ticks_ms;
}

void SDL_Delay(uint32_t ms)
{
    ticks_ms += ms;
}

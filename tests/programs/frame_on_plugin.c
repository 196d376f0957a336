/* A library whose function is first called by its constructor. */
#include "frame_on_opaque.h"

static volatile int calls;

OPAQUE void plugin_tick(void)
{
    calls++;
}

__attribute__((constructor)) static void load(void)
{
    plugin_tick();
}

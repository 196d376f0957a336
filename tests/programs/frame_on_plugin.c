/* A library whose function is first called by its constructor. */
static volatile int calls;

__attribute__((noipa)) void plugin_tick(void)
{
    calls++;
}

__attribute__((constructor)) static void load(void)
{
    plugin_tick();
}

#include <judder.h>

#ifndef PLUGIN
#define PLUGIN "plugin"
#endif

__attribute__((destructor)) static void unload(void)
{
    JUDDER_ZONE(PLUGIN " unloads");
}

void *plugin_work(void *unused)
{
    JUDDER_ZONE(PLUGIN " works");
    return unused;
}

/* names COUNT: frames of 1,000 zones, each of which has a name of its own. */
#include <judder.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    ZONES_PER_FRAME = 1000
};

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (long zone = 0, count = strtol(argv[1], NULL, 10); zone < count; zone++) {
        char name[32];
        if (zone % ZONES_PER_FRAME == 0)
            JUDDER_FRAME();
        snprintf(name, sizeof name, "entity %ld", zone);
        JUDDER_ZONE_DYNAMIC(name);
    }
    JUDDER_FRAME();
    return 0;
}

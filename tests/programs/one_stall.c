/* Frame 6 of 12 waits for the disk. Built with JUDDER_DISABLE, it has only tick() to find its frames by. */
#include <judder.h>
#include <poll.h>

__attribute__((noinline)) static void load_level(void)
{
    JUDDER_ZONE("load_level");
    while (poll(NULL, 0, 150))
        continue;
}

__attribute__((noinline)) static void tick(int frame)
{
    JUDDER_FRAME();
    if (frame == 6)
        load_level();
    poll(NULL, 0, 2);
}

int main(void)
{
    for (int frame = 0; frame <= 12; frame++)
        tick(frame);
    return 0;
}

#include <judder.h>

int main(void)
{
    JUDDER_FRAME();
    for (int frame = 0; frame < 5; frame++) {
        JUDDER_BEGIN("step");
        JUDDER_END();
        JUDDER_FRAME();
    }
    return 7;
}

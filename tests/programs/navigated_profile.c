/* An overlay's view of the program's own running profile. */
#include <judder-kit.h>
#include <judder.h>

int main(void)
{
    struct judder_profile *profile;
    struct judder_capture *capture;
    struct judder_navigator *navigator;
    if (judder_profile_new(&profile, NULL, NULL) < 0 || judder_profile_start(profile) < 0 ||
        judder_profile_capture(&capture, profile) < 0 || judder_navigator_new(&navigator, capture, NULL) < 0)
        return 1;
    JUDDER_FRAME();
    for (int frame = 0; frame < 4; frame++) {
        {
            JUDDER_ZONE("draw");
            JUDDER_VALUE("number", frame);
        }
        JUDDER_FRAME();
        judder_profile_flush(profile);
        judder_navigator_update(navigator);
        printf("%zu of %zu: %s %g\n", judder_navigator_index(navigator), judder_navigator_count(navigator),
               judder_navigator_zone(navigator, 0, 0)->name, judder_navigator_value(navigator, 0, 0)->real);
        if (frame == 1)
            judder_navigator_pause(navigator);
    }
    judder_navigator_free(navigator);
    judder_capture_close(capture);
    judder_profile_free(profile);
    return 0;
}

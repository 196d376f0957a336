/* Starts, pauses, resumes, renames, stops and clears a profile. */
#include "play.h"

int main(void)
{
    struct judder_profile *profile;
    check(judder_profile_new(&profile, NULL, NULL));
    check(judder_profile_start(profile));
    play(10);
    list(profile);

    check(judder_profile_pause(profile));
    play(100); /* a menu, say */
    list(profile);

    check(judder_profile_resume(profile));
    play(5);
    check(judder_profile_stop(profile));
    check(judder_profile_set_title(profile, "The castle,\nsecond attempt"));
    list(profile);

    check(judder_profile_clear(profile));
    list(profile);
    judder_profile_free(profile);
}

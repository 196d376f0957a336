/* Copies a running profile, saves it and loads it again. `judder stats level.judder` reads the file too. */
#include "play.h"

int main(void)
{
    struct judder_profile *profile, *copy, *loaded;
    check(judder_profile_new(&profile, "level", NULL));
    check(judder_profile_start(profile));
    play(4);
    check(judder_profile_copy(&copy, profile));
    JUDDER_FRAME();
    check(judder_profile_save(profile, "level.judder"));
    JUDDER_FRAME();
    check(judder_profile_load(&loaded, "level.judder"));

    struct judder_profile *all[] = {profile, copy, loaded};
    for (int i = 0; i < 3; i++) {
        list(all[i]);
        judder_profile_free(all[i]);
    }
}

/* Saves a profile of itself to the file that its argument names. */
#include <judder-profile.h>

int main(int argc, char **argv)
{
    struct judder_profile *profile = NULL;
    int rc = argc == 2 ? judder_profile_self(
                             &profile,
                             &(struct judder_profile_options){.size = sizeof(struct judder_profile_options),
                                                              .duration_ns = 1000000})
                       : -1;
    if (rc >= 0 && (rc = judder_profile_save(profile, argv[1])) < 0)
        fprintf(stderr, "%s\n", judder_last_error());
    judder_profile_free(profile);
    return rc < 0 ? 2 : 0;
}

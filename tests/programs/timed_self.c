/* Profiles itself into the file that its argument names, while it does what a sampler could disturb. */
#include "timed.h"

#include <judder-profile.h>
#include <signal.h>

int main(int argc, char **argv)
{
    sigset_t all, pending;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    struct judder_profile *profile;
    REQUIRE(argc == 2 && !judder_profile_self_start(&profile, NULL));
    run_tiny_coroutine(NULL);
    REQUIRE(!setuid(getuid()));
    struct sigaction urgent;
    REQUIRE(!sigaction(SIGURG, NULL, &urgent) && urgent.sa_handler == SIG_DFL);
    REQUIRE(!sigpending(&pending) && !pending.__val[0]);
    REQUIRE(!judder_profile_stop(profile) && !judder_profile_save(profile, argv[1]));
    judder_profile_free(profile);
}

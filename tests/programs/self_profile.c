/* Profiles itself through the kit, and prints each profile: a heading, then a line for each stack. */
#include <judder-kit.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic int is_done;

__attribute__((noinline)) static void keep_busy(void)
{
    while (!is_done)
        continue;
}

static void *run_busy(void *unused)
{
    keep_busy();
    return unused;
}

static void *run_asleep(void *unused)
{
    while (!is_done)
        usleep(50000);
    return unused;
}

static void check(int rc)
{
    if (rc < 0) {
        fputs(judder_last_error(), stderr);
        exit(1);
    }
}

static void print(const char *title, struct judder_profile *profile)
{
    struct judder_stacks *stacks;
    check(judder_profile_stacks(&stacks, profile));
    printf("# %s %lld %u %llu %llu\n", title, (long long)judder_profile_duration_ns(profile),
           judder_profile_hz(profile), (unsigned long long)judder_stacks_taken(stacks),
           (unsigned long long)judder_stacks_missed(stacks));
    judder_profile_free(profile);
    for (size_t stack = 0; stack < judder_stacks_count(stacks); stack++) {
        printf("%llu %u ", (unsigned long long)judder_stacks_samples(stacks, stack),
               judder_stacks_state(stacks, stack));
        for (size_t level = 0; level < judder_stacks_depth(stacks, stack); level++)
            printf("%s;", judder_stacks_function(stacks, stack, level));
        putchar('\n');
    }
    judder_stacks_free(stacks);
}

int main(void)
{
    pthread_t busy, asleep;
    pthread_create(&busy, NULL, run_busy, NULL);
    pthread_create(&asleep, NULL, run_asleep, NULL);
    struct judder_profile *profile;
    struct judder_profile_options options = {sizeof options, 300000000, .hz = 200};
    const char *const titles[] = {"any", "running", "blocked"};
    for (; options.states <= JUDDER_STATE_BLOCKED; options.states++) {
        check(judder_profile_self(&profile, &options));
        print(titles[options.states], profile);
    }

    options.states = JUDDER_STATE_ANY;
    check(judder_profile_self_start(&profile, &options));
    while (judder_profile_is_active(profile))
        usleep(20000);
    print("polled", profile);

    options.duration_ns = 0;
    check(judder_profile_self_start(&profile, &options));
    usleep(200000);
    check(judder_profile_is_active(profile) - 1);
    check(judder_profile_stop(profile));
    print("cancelled", profile);

    is_done = 1;
    pthread_join(busy, NULL);
    pthread_join(asleep, NULL);
    options.hz = 10001;
    return judder_profile_self_start(&profile, &options) >= 0 ||
           judder_profile_self(&profile, &(struct judder_profile_options){.size = sizeof options}) >= 0;
}

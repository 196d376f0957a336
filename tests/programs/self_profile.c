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

static void print(const char *title, struct judder_profile *profile)
{
    printf("# %s %lld %u %llu %llu\n", title, (long long)judder_profile_duration_ns(profile),
           judder_profile_hz(profile), (unsigned long long)judder_profile_samples(profile),
           (unsigned long long)judder_profile_missed_samples(profile));
    for (size_t stack = 0; stack < judder_profile_stack_count(profile); stack++) {
        printf("%llu %u ", (unsigned long long)judder_profile_stack_samples(profile, stack),
               judder_profile_stack_state(profile, stack));
        for (size_t level = 0; level < judder_profile_stack_depth(profile, stack); level++)
            printf("%s;", judder_profile_stack_function(profile, stack, level));
        putchar('\n');
    }
    judder_profile_free(profile);
}

static void check(int rc)
{
    if (rc < 0) {
        fputs(judder_last_error(), stderr);
        exit(1);
    }
}

int main(void)
{
    pthread_t busy, asleep;
    pthread_create(&busy, NULL, run_busy, NULL);
    pthread_create(&asleep, NULL, run_asleep, NULL);
    struct judder_profile *profile;
    struct judder_profiler *profiler;
    struct judder_profile_options options = {sizeof options, 300000000, 200, JUDDER_STATE_ANY};
    const char *const titles[] = {"any", "running", "blocked"};
    for (; options.states <= JUDDER_STATE_BLOCKED; options.states++) {
        check(judder_profile_self(&profile, &options));
        print(titles[options.states], profile);
    }

    options.states = JUDDER_STATE_ANY;
    check(judder_profiler_start(&profiler, &options));
    while (!judder_profiler_poll(profiler))
        usleep(20000);
    print("polled", judder_profiler_wait(profiler));

    options.duration_ns = 0;
    check(judder_profiler_start(&profiler, &options));
    usleep(200000);
    check(-judder_profiler_poll(profiler));
    judder_profiler_cancel(profiler);
    print("cancelled", judder_profiler_wait(profiler));

    is_done = 1;
    pthread_join(busy, NULL);
    pthread_join(asleep, NULL);
    options.hz = 10001;
    return judder_profiler_start(&profiler, &options) >= 0 ||
           judder_profile_self(&profile, &(struct judder_profile_options){.size = sizeof options}) >= 0;
}

/* Samples the own process: in the background while it plays, and then in one call. */
#include "play.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_int is_loading = 1;

static void show(struct judder_profile *profile)
{
    struct judder_stacks *stacks;
    check(judder_profile_stacks(&stacks, profile));
    printf("%d samples taken and %d missed in %d ms:", (int)judder_stacks_taken(stacks),
           (int)judder_stacks_missed(stacks), (int)(judder_profile_duration_ns(profile) / 1000000));
    for (size_t level = 0; level < judder_stacks_depth(stacks, 0); level++)
        printf(" %s", judder_stacks_function(stacks, 0, level)); /* the commonest stack */
    putchar('\n');
    judder_stacks_free(stacks);
    judder_profile_free(profile);
}

static void *load_level(void *unused)
{
    while (is_loading)
        work(1000);
    return unused;
}

int main(void)
{
    struct judder_profile *profile;
    struct judder_profile_options options = {
        .size = sizeof options, .hz = 500, .states = JUDDER_STATE_RUNNING};
    check(judder_profile_self_start(&profile, &options));
    play(200);
    check(judder_profile_stop(profile));
    show(profile);

    pthread_t loader;
    pthread_create(&loader, NULL, load_level, NULL);
    options.duration_ns = 50000000;
    check(judder_profile_self(&profile, &options));
    show(profile);
    is_loading = 0;
    pthread_join(loader, NULL);
}

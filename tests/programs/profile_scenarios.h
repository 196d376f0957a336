/* For programs that record themselves, and save each profile under its title for the test to read. */
#ifndef JUDDER_TESTS_PROFILE_SCENARIOS_H
#define JUDDER_TESTS_PROFILE_SCENARIOS_H

#include "scenarios.h"

#include <errno.h>
#include <judder-kit.h>
#include <judder.h>

#define OK(call) \
    ((call) >= 0 ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, judder_last_error()), _exit(99)))
#define OPTIONS(...) \
    (&(struct judder_profile_options){.size = sizeof(struct judder_profile_options), __VA_ARGS__})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EVENT(...) \
    (&(struct judder_supplied_event){.size = sizeof(struct judder_supplied_event), __VA_ARGS__})

static inline struct judder_profile *made(const char *title, const struct judder_profile_options *options)
{
    struct judder_profile *profile;
    OK(judder_profile_new(&profile, title, options));
    return profile;
}

static inline struct judder_profile *started(const char *title, const struct judder_profile_options *options)
{
    struct judder_profile *profile = made(title, options);
    OK(judder_profile_start(profile));
    return profile;
}

static inline void finish(struct judder_profile *profile)
{
    OK(judder_profile_stop(profile));
    OK(judder_profile_save(profile, judder_profile_title(profile)));
    judder_profile_free(profile);
}

static inline void zones(const char *name, int count)
{
    for (int i = 0; i < count; i++) {
        JUDDER_ZONE_DYNAMIC(name);
    }
}

static inline void frames(const char *name, int count)
{
    JUDDER_FRAME();
    for (int i = 0; i < count; i++) {
        zones(name, 1);
        JUDDER_FRAME();
    }
}

static inline int state(struct judder_profile *profile)
{
    return judder_profile_is_active(profile) + judder_profile_is_recording(profile);
}

static inline void refuse(int rc, const char *words)
{
    if (rc >= 0 || !strstr(judder_last_error(), words))
        fprintf(stderr, "%d and \"%s\" instead of \"%s\"\n", rc, judder_last_error(), words), _exit(99);
}

#endif

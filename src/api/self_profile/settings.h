/* A profile's options, checked and in the forms that the probe, the sampler and the filter take. */
#ifndef JUDDER_API_SELF_PROFILE_SETTINGS_H
#define JUDDER_API_SELF_PROFILE_SETTINGS_H

#include "judder-kit.h"
#include "record/sources/sampler/sampler.h"

enum {
    PROFILE_SERIES_COUNT = 6,
    DEFAULT_SERIES = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_NOTES,
    SERIES_OF_PROBE = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_NOTES | JUDDER_PROFILE_ALLOCS,
    SERIES_OF_RUNNING = JUDDER_PROFILE_SAMPLES | JUDDER_PROFILE_FAULTS,
    SERIES_OF_SAMPLER = SERIES_OF_RUNNING | JUDDER_PROFILE_WAITS,
};

struct settings {
    struct judder_profile_options options; /* with the defaults filled in; it owns the categories */
    const char *series_names[PROFILE_SERIES_COUNT + 1];
    uint64_t gate;
};

/* `given` may be NULL. */
int settings_make(struct settings *settings, const struct judder_profile_options *given,
                  uint64_t default_series);
void settings_free(struct settings *settings);

/* Widens `needs` so that it serves these settings too. */
void settings_add_sampling(const struct settings *settings, struct sampler_options *needs);

#endif

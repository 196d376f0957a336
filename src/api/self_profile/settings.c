#include "api/self_profile/settings.h"

#include "api/kit/options.h"
#include "capture/filter/excerpt.h"
#include "judder.h"
#include "record/recording.h"

static const char *const series_names[PROFILE_SERIES_COUNT] = {EXCERPT_ZONES, EXCERPT_NOTES, "samples",
                                                               "waits",       "faults",      "allocs"};

static const char *const *copy_categories(const char *const *given)
{
    ARRAY(const char *) copies = {0};
    for (; *given; given++)
        array_push(&copies, string_copy(*given));
    array_push(&copies, NULL);
    return copies.items;
}

/* A note goes to the innermost zone that the probe has let through, which must then be the true one. */
static uint64_t gate_of(const struct judder_profile_options *options)
{
    uint64_t gate = JUDDER_GATE_NESTING_ | JUDDER_GATE_EVENTS_;
    gate |= options->series & JUDDER_PROFILE_ALLOCS ? JUDDER_GATE_BLOCKS_ : 0;
    if (!(options->series & JUDDER_PROFILE_ZONES))
        return gate;
    if (!options->categories || options->series & JUDDER_PROFILE_NOTES)
        return gate | UINT64_MAX << WIRE_FIRST_CATEGORY_BIT;
    for (const char *const *category = options->categories; *category; category++)
        gate |= wire_category_bit(*category, (uint32_t)strlen(*category));
    return gate;
}

int settings_make(struct settings *settings, const struct judder_profile_options *given,
                  uint64_t default_series)
{
    struct judder_profile_options options = {.size = sizeof options};
    int rc = given
                 ? options_copy(&options, sizeof options, given, offsetof(struct judder_profile_options, hz))
                 : 0;
    if (rc < 0 || (rc = check_sampling_options(options.hz, options.states)) < 0)
        return rc;
    if (options.duration_ns < 0)
        return fail(-EINVAL, "a profile's duration cannot be negative");
    if (options.series >> PROFILE_SERIES_COUNT)
        return fail(-ENOTSUP, "these series need a newer judder than " JUDDER_VERSION);
    options.hz = options.hz ? options.hz : DEFAULT_HZ;
    options.series = options.series ? options.series : default_series;
    if (options.states)
        options.series &=
            ~(uint64_t)(options.states == JUDDER_STATE_RUNNING ? JUDDER_PROFILE_WAITS : SERIES_OF_RUNNING);
    if (!options.series)
        return fail(-EINVAL, "the state to sample leaves none of the series");
    if (options.categories)
        options.categories = copy_categories(options.categories);
    *settings = (struct settings){options, .gate = gate_of(&options)};
    for (size_t bit = 0, count = 0; bit < PROFILE_SERIES_COUNT; bit++)
        if (options.series >> bit & 1)
            settings->series_names[count++] = series_names[bit];
    return 0;
}

void settings_free(struct settings *settings)
{
    for (const char *const *category = settings->options.categories; category && *category; category++)
        free((char *)*category);
    free((void *)settings->options.categories);
}

void settings_add_sampling(const struct settings *settings, struct sampler_options *needs)
{
    const struct judder_profile_options *options = &settings->options;
    if (options->series & SERIES_OF_SAMPLER)
        needs->hz = MAX(needs->hz, options->hz);
    needs->wants_running |= (options->series & SERIES_OF_RUNNING) != 0;
    needs->wants_blocked |= (options->series & JUDDER_PROFILE_WAITS) != 0;
}

/* Events that the program hands to its profiles itself. */
#include "api/kit/options.h"
#include "api/self_profile/consumer.h"
#include "base/units.h"
#include "judder.h"

#define LONGEST_NS (366 * 24 * 3600 * SECOND_NS)

static bool takes(const struct judder_profile *profile, const struct judder_supplied_event *event)
{
    const struct judder_profile_options *options = &profile->settings.options;
    bool is_note = event->destination == JUDDER_SUPPLY_LOG_ONLY;
    return profile->state == PROFILE_RECORDING &&
           options->series & (is_note ? JUDDER_PROFILE_NOTES : JUDDER_PROFILE_ZONES) &&
           excerpt_is_listed(options->categories, event->category);
}

/* They never nest, so that each counts with its whole duration. */
static void write_event(struct judder_profile *profile, const struct judder_supplied_event *supplied)
{
    struct writer *writer = profile->contents.writer;
    int64_t time_ns = MAX(consumer_time_ns((int64_t)supplied->start_ns) + profile->sink.shift_ns, 0);
    struct event event = {.track =
                              excerpt_own_track(profile->contents.excerpt, TRACK_ASYNC, supplied->track, 0),
                          .time_ns = time_ns,
                          .duration_ns = supplied->duration_ns};
    if (supplied->destination == JUDDER_SUPPLY_LOG_ONLY) {
        event.kind = EVENT_MESSAGE;
        event.value = JUDDER_INFO;
        event.text = supplied->name;
        event.text_bytes = (uint32_t)strnlen(supplied->name, TEXT_LIMIT);
    } else {
        event.kind = EVENT_SPAN;
        event.value = supplied->destination == JUDDER_SUPPLY_STATS_ONLY ? SPAN_UNLISTED : 0;
        struct site site = {.name = writer_text(writer, supplied->name)};
        site.category = writer_text(writer, supplied->category);
        event.subject = writer_site(writer, site);
    }
    writer_event(writer, &event);
}

int judder_profile_supply(struct judder_profile *profile, const struct judder_supplied_event *given)
{
    struct judder_supplied_event event = {0};
    int rc = options_copy(&event, sizeof event, given, offsetof(struct judder_supplied_event, destination));
    if (rc < 0)
        return rc;
    uint64_t now_ns = (uint64_t)monotonic_ns();
    if (!event.name || !*event.name)
        return fail(-EINVAL, "a supplied event needs a name");
    if (event.duration_ns < 0 || event.duration_ns > LONGEST_NS)
        return fail(-EINVAL, "a supplied event lasts from 0 ns to a year");
    if (event.start_ns > now_ns)
        return fail(-EINVAL,
                    "a supplied event cannot start in the future; take its time from judder_now_ns()");
    if (event.destination > JUDDER_SUPPLY_STATS_ONLY)
        return fail(-EINVAL, "an event's destination is JUDDER_SUPPLY_BOTH, _LOG_ONLY or _STATS_ONLY");
    event.start_ns = event.start_ns ? event.start_ns : now_ns;
    event.category = event.category ? event.category : "";
    event.track = event.track ? event.track : "supplied";

    int takers = 0;
    consumer_lock();
    const profile_array *active = consumer_profiles();
    for (size_t i = 0; active && i < active->count; i++) {
        if ((!profile || profile == active->items[i]) && takes(active->items[i], &event)) {
            write_event(active->items[i], &event);
            takers++;
        }
    }
    consumer_unlock();
    return takers;
}

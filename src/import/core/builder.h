/* What an importer fills: the capture writer, for data that comes in any order and on any clock.
 *
 * Times are the file's own, in nanoseconds, and the earliest becomes 0. Nothing here returns a failure: input
 * past a limit fails the input, at its current place. Ids are never 0, except for the empty string and stack.
 */
#ifndef JUDDER_IMPORT_CORE_BUILDER_H
#define JUDDER_IMPORT_CORE_BUILDER_H

#include "capture/model/model.h"
#include "capture/model/series_model.h"
#include "import/core/chars.h"

struct builder;

/* Such as "title". */
void builder_property(struct builder *builder, const char *key, struct chars value);

/* For something that was left out or guessed. Give one for each kind, with a count. */
__attribute__((format(printf, 2, 3))) void builder_warn(struct builder *builder, const char *format, ...);

/* Equal strings, sites, locations and stacks get one id. */
uint32_t builder_string(struct builder *builder, struct chars text);
const char *builder_string_text(const struct builder *builder, uint32_t string);
uint32_t builder_site(struct builder *builder, struct site site);

/* Leaves the site's zones and its place in stacks out, unless the user asked for --show-hidden. Their time
 * goes to the caller. Call it before the site is used. */
void builder_hide(struct builder *builder, uint32_t site);

/* Tracks */

/* Finds or adds one. Either number may be NO_NUMBER; with both, it stands for all threads. */
uint32_t builder_thread(struct builder *builder, int64_t pid, int64_t tid);

/* Adds one. Its times are ignored. */
uint32_t builder_add_track(struct builder *builder, struct track track);

/* For setting its names, at any time. It lasts until another track is added. */
struct track *builder_track(struct builder *builder, uint32_t track);

uint32_t builder_track_count(const struct builder *builder);

/* Zones. A track takes either begins and ends, or whole zones. */

/* These two nest strictly: an end closes the innermost zone. Those with equal times keep their order. Zones
 * that stay open end with the capture, as unfinished. */
void builder_begin(struct builder *builder, uint32_t track, uint32_t site, int64_t time_ns);
void builder_end(struct builder *builder, uint32_t track, int64_t time_ns, bool is_finished);

struct imported_zone {
    uint32_t track, site;
    int64_t start_ns, duration_ns;
    bool is_unfinished;
    struct chars note;
    uint64_t order; /* of two with the same times, the lower holds the other; 0: the order of the calls */

    /* Times cannot place a zone without a duration. For one, these may give the order of its parent, or 0 for
     * none, and the duration of that parent if they start together. */
    bool knows_parent;
    uint64_t parent_order;
    int64_t parent_duration_ns;
};

/* Whole zones nest where one contains another. One that only overlaps moves to a track of its own, with a
 * warning. On a TRACK_SPANS or TRACK_ASYNC they are spans. */
void builder_zone(struct builder *builder, const struct imported_zone *zone);

/* A frame mark, a value, a message or a loss. */
void builder_event(struct builder *builder, const struct event *event);

/* The value of an EVENT_REAL. */
static inline uint64_t bits_of_real(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

/* Makes the capture reach to this time, although nothing may happen then. */
void builder_cover(struct builder *builder, int64_t time_ns);

/* The latest time so far. */
int64_t builder_last_ns(const struct builder *builder);

/* Series */

/* The functions at one place in code, the outermost first. */
uint32_t builder_location(struct builder *builder, const struct located_function *functions, size_t count);

/* The location of one function. Its site's category is its module. */
uint32_t builder_function(struct builder *builder, struct site site);

/* `parent` with one more location at its leaf. */
uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location);

/* Finds it by its name, or adds it. Times are in the unit "ns", and sizes in "bytes". The first one is the
 * default unless another is chosen. */
uint32_t builder_series(struct builder *builder, struct series series);
void builder_choose_series(struct builder *builder, uint32_t series);

/* Track 0 stands for all threads. A heap's entries may be frees, which restate their blocks. */
void builder_entry(struct builder *builder, uint32_t series, struct entry entry);

/* The same with this weight, which may have a fraction. It is kept to nine decimals where the sum leaves
 * room, but nanoseconds are whole. */
void builder_real_entry(struct builder *builder, uint32_t series, struct entry entry, long double weight);

#endif

/* Brings a definition from one capture into another when something first uses it, with all that it refers to.
 * Only this knows what refers to what. Its owner decides on the ids: an excerpt hands out new ones, and a
 * thinned capture keeps the old. */
#ifndef JUDDER_CAPTURE_FILTER_COPIER_H
#define JUDDER_CAPTURE_FILTER_COPIER_H

#include "capture/read/reader.h"
#include "capture/write/series_writer.h"

enum definition {
    OF_STRING,
    OF_SITE,
    OF_TRACK,
    OF_LOCATION,
    OF_STACK,
    DEFINITIONS
};

/* Set all but `ids`, then call copier_start(). */
struct copier {
    const struct capture *from;
    struct series_writer *to;
    /* Writes a definition that is new to the copy, and gives its id there to copier_set_id(). */
    void (*define)(void *owner, enum definition kind, uint32_t id);
    /* Returns the copy's string for a number in `from->texts`. */
    uint32_t (*copy_text)(void *owner, uint32_t text);
    void *owner;
    u32_array ids[DEFINITIONS]; /* by the original's id: 0 until it is used, then the copy's plus 1 */
};

void copier_start(struct copier *copier);
void copier_free(struct copier *copier);
void copier_set_id(struct copier *copier, enum definition kind, uint32_t id, uint32_t copy);

static inline bool copier_has(const struct copier *copier, enum definition kind, uint32_t id)
{
    return id < copier->ids[kind].count && copier->ids[kind].items[id];
}

/* Returns the id in the copy. Call it before anything that refers to the id is written. */
static inline uint32_t copier_use(struct copier *copier, enum definition kind, uint32_t id)
{
    if (!copier_has(copier, kind, id))
        copier->define(copier->owner, kind, id);
    return copier->ids[kind].items[id] - 1;
}

/* These use all that their subject refers to, and put the copy's ids into it. */
struct site copier_translate_site(struct copier *copier, uint32_t id);
struct code_facts copier_translate_facts(struct copier *copier, uint32_t site);
struct track copier_translate_track(struct copier *copier, uint32_t id);
struct series copier_translate_series(struct copier *copier, struct series series);
void copier_translate_entry(struct copier *copier, struct entry *entry);

/* Writes the latest name of a location that has its id. */
void copier_name_location(struct copier *copier, uint32_t id);

/* What the subject of such an event is the id of. */
enum definition definition_of_subject(enum event_kind kind);

#endif

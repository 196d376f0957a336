#include "capture/filter/copier.h"

#include "capture/read/code_facts.h"
#include "capture/read/series_reader.h"

/* The id 0 stands for none. But nothing lacks a site, so an unknown one needs a placeholder like any other.
 */
void copier_start(struct copier *copier)
{
    for (enum definition kind = 0; kind < DEFINITIONS; kind++)
        if (kind != OF_SITE)
            copier_set_id(copier, kind, 0, 0);
}

void copier_free(struct copier *copier)
{
    for (enum definition kind = 0; kind < DEFINITIONS; kind++)
        array_free(&copier->ids[kind]);
}

void copier_set_id(struct copier *copier, enum definition kind, uint32_t id, uint32_t copy)
{
    array_extend(&copier->ids[kind], (size_t)id + 1);
    copier->ids[kind].items[id] = copy + 1;
}

struct site copier_translate_site(struct copier *copier, uint32_t id)
{
    struct site site = capture_site(copier->from, id);
    site.name = copier->copy_text(copier->owner, site.name);
    site.file = copier->copy_text(copier->owner, site.file);
    site.category = copier->copy_text(copier->owner, site.category);
    return site;
}

struct code_facts copier_translate_facts(struct copier *copier, uint32_t site)
{
    struct code_facts facts = capture_code_facts(copier->from, site);
    for (size_t i = 0; i < FACTS; i++)
        if (facts.strings[i])
            facts.strings[i] = copier->copy_text(copier->owner, facts.strings[i]);
    return facts;
}

struct track copier_translate_track(struct copier *copier, uint32_t id)
{
    struct track track = copier->from->tracks.items[id].is;
    track.name = copier->copy_text(copier->owner, track.name);
    track.process_name = copier->copy_text(copier->owner, track.process_name);
    return track;
}

struct series copier_translate_series(struct copier *copier, struct series series)
{
    series.name = copier->copy_text(copier->owner, series.name);
    series.unit = copier->copy_text(copier->owner, series.unit);
    return series;
}

void copier_translate_entry(struct copier *copier, struct entry *entry)
{
    entry->track = copier_use(copier, OF_TRACK, entry->track);
    entry->other_track = copier_use(copier, OF_TRACK, entry->other_track);
    entry->stack = copier_use(copier, OF_STACK, entry->stack);
    entry->other_stack = copier_use(copier, OF_STACK, entry->other_stack);
    entry->label = copier_use(copier, OF_LOCATION, entry->label);
}

void copier_name_location(struct copier *copier, uint32_t id)
{
    const struct located_function *originals;
    size_t count = capture_location(copier->from, id, &originals);
    struct located_function *functions = memory_zeroed(count, sizeof *functions);
    for (size_t i = 0; i < count; i++) {
        functions[i] = originals[i];
        functions[i].site = copier_use(copier, OF_SITE, originals[i].site);
    }
    series_writer_name_location(copier->to, copier_use(copier, OF_LOCATION, id), functions, count);
    free(functions);
}

enum definition definition_of_subject(enum event_kind kind)
{
    if (kind == EVENT_FIBER)
        return OF_TRACK;
    return kind == EVENT_SPAN_OPENED || kind >= EVENT_ZONE_INTEGER ? OF_SITE : OF_STRING;
}

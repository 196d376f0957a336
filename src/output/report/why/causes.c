#include "output/report/why/causes.h"

#include "analysis/why/culprit_naming.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/read/code_facts.h"
#include "output/report/site_names.h"
#include "output/report/why/names.h"
#include "output/report/why/sentences.h"
#include "output/report/why/vocabulary.h"

#include <math.h>

enum {
    SHOWN_CALLERS = 4, /* with the function itself */
    SHOWN_CALLEES = 3,
    PATH_NAME_COLUMNS = 40,
};

/* A line goes through a buffer, to be escaped as a whole. */
struct line {
    FILE *to;
    char *text;
    size_t length;
};

static FILE *line_begin(struct line *line)
{
    return line->to = memory_stream(&line->text, &line->length);
}

static void line_end(struct report *report, struct line *line, int indent)
{
    fclose(line->to);
    if (line->length)
        report_line(report, "%*s%s", indent, "", line->text);
    free(line->text);
}

/* Where there is code of the program's own, the libraries' is left out. */
static bool is_shown(const struct why *why, const struct culprit *culprit, uint32_t path)
{
    const struct path *paths = why->paths.functions.all.items;
    if (!culprit->function.path)
        return true;
    if (path == culprit->function.path)
        return !paths[path].is_system || path_is_telling(&why->paths, path) ||
               culprit_stripped_path(why, culprit);
    if (!paths[path].is_system)
        return facts_of(&why->paths, path)->is_named;
    return paths[culprit->function.path].is_system && path_is_telling(&why->paths, path);
}

static void put_calls(FILE *to, const struct why *why, const struct culprit *culprit)
{
    const struct paths *tree = culprit->function.path ? &why->paths.functions : &why->paths.zones;
    uint32_t named = culprit->function.path ?: culprit->zone.path;
    bool has_callees = culprit->function.path && culprit->state == TIME_BLOCKED;
    u32_array shown = {0};
    size_t callers = 0;
    for (uint32_t path = has_callees ? culprit->leaf : named; path; path = tree->all.items[path].parent) {
        if (is_shown(why, culprit, path) && (path > named || callers++ < SHOWN_CALLERS))
            array_push(&shown, path);
    }
    size_t callees = shown.count - MIN(callers, SHOWN_CALLERS);
    for (size_t at = shown.count; at-- > callees - MIN(callees, SHOWN_CALLEES);) {
        fputs(at + 1 < shown.count ? " > " : callers > SHOWN_CALLERS ? ", in ... > " : ", in ", to);
        struct site site = capture_site(tree->capture, culprit->function.path
                                                           ? site_on_way_to(&why->paths, named, culprit->leaf)
                                                           : tree->all.items[named].site);
        if (culprit->function.path)
            put_function(to, why, shown.items[at], PATH_NAME_COLUMNS);
        else
            name_put(to, paths_name(tree, shown.items[at]), PATH_NAME_COLUMNS);
        if (shown.items[at] == named && site.line &&
            !(culprit->kind == CAUSE_GPU && tree->all.items[named].is_system))
            fprintf(to, " (%s:%u)", basename(capture_text(tree->capture, site.file)), site.line);
    }
    array_free(&shown);
}

static void put_zone(FILE *to, const struct why *why, const struct finding *zone)
{
    fputs(zone->manner ? "the zone " : "in the zone ", to);
    name_put(to, paths_name(&why->paths.zones, zone->path), NAME_COLUMNS);
    if (zone->manner)
        put_zone_manner(to, zone);
}

static void put_allocations(FILE *to, const struct capture *capture, const struct allocation_finding *found)
{
    char *place = site_spell(capture, capture_site(capture, found->site));
    fprintf(to, "it made %s allocation%s of %s, ", spell_count(found->count).text, plural(found->count),
            spell_size((uint64_t)found->bytes).text);
    if (found->typical_count < 0.5)
        fputs("where a typical frame makes none", to);
    else
        fprintf(to, "not %s of %s", spell_count((uint64_t)lround(found->typical_count)).text,
                spell_size((uint64_t)found->typical_bytes).text);
    fprintf(to, "; mostly in %s", place);
    free(place);
}

static void put_texts(FILE *to, const struct capture *capture, const uint32_t *texts, const char *lead,
                      const char *quote)
{
    for (size_t i = 0; i < HINTS_OF_A_KIND && texts[i]; i++) {
        fprintf(to, "%s%s", i ? ", " : lead, quote);
        name_put(to, capture_text(capture, texts[i]), PATH_NAME_COLUMNS);
        fputs(quote, to);
    }
}

/* The first function with hints, from the culprit's down. */
static struct function_hints hints_below(const struct paths *functions, const struct culprit *culprit)
{
    struct function_hints found = {0};
    for (uint32_t path = culprit->leaf; path && path >= culprit->function.path;
         path = functions->all.items[path].parent) {
        struct function_hints hints =
            capture_function_hints(functions->capture, functions->all.items[path].site);
        found = hints.strings[0] || (hints.calls[0] && !found.strings[0]) ? hints : found;
    }
    return found;
}

static void write_stripped(struct report *report, const struct why *why, const struct culprit *culprit)
{
    const struct paths *functions = &why->paths.functions;
    const struct capture *capture = functions->capture;
    uint32_t site = functions->all.items[culprit->function.path].site;
    struct function_hints hints = hints_below(functions, culprit);
    struct line line;
    FILE *to = line_begin(&line);
    put_texts(to, capture, hints.calls, "that code calls ", "");
    put_texts(to, capture, hints.strings, hints.calls[0] ? ", and refers to " : "that code refers to ", "\"");
    line_end(report, &line, 5);
    char *path = text_shell_word(capture->path);
    report_line(report, "     %s is stripped. Install its debug symbols, and run: judder symbolize %s",
                capture_text(capture, capture_site(capture, site).category), path);
    free(path);
}

static void write_details(struct report *report, const struct why *why, const struct culprit *culprit,
                          uint32_t beside)
{
    struct line line;
    if (culprit->track && culprit->state != TIME_PAUSED &&
        (culprit->kind || culprit->zone.path || culprit->function.path)) {
        fputs("on ", line_begin(&line));
        put_thread(line.to, why->paths.zones.capture, culprit->track, beside);
        put_calls(line.to, why, culprit);
        line_end(report, &line, 5);
    }
    if (culprit->state == TIME_PREEMPTED || culprit->state == TIME_LATE)
        return;
    if (culprit->function.path && culprit->zone.path) {
        put_zone(line_begin(&line), why, &culprit->zone);
        line_end(report, &line, 5);
    }
    if (culprit->allocations.count) {
        put_allocations(line_begin(&line), why->paths.functions.capture, &culprit->allocations);
        line_end(report, &line, 5);
    }
}

static void write_cause(struct report *report, const struct why *why, const struct cause *cause,
                        bool is_first)
{
    const struct culprit *last = cause_last_culprit(why, cause);
    struct line line;
    fputs(is_first ? "" : "Besides, ", line_begin(&line));
    put_cause_sentence(line.to, why, cause);
    fflush(line.to);
    if (is_first && (!strncmp(line.text, "the thread ", 11) || !strncmp(line.text, "the request ", 12) ||
                     !strncmp(line.text, "the goroutine ", 14) || !strncmp(line.text, "stripped code ", 14)))
        *line.text += 'A' - 'a';
    line_end(report, &line, 3);
    write_details(report, why, &cause->culprit, 0);
    for (size_t position = 0; position < cause->link_count; position++) {
        put_link_sentence(line_begin(&line), why, cause, position);
        line_end(report, &line, 3);
    }
    if (cause->link_count && (cause_link(why, cause, 0)->kind != LINK_GPU ||
                              why->paths.zones.all.items[last->zone.path].depth > 1))
        write_details(report, why, last, cause->culprit.track);
    bool is_sleeping_peer = cause->link_count && last->object.type == OBJECT_TIMER &&
                            cause->culprit.object.type == OBJECT_PROCESS;
    if (is_first && culprit_stripped_path(why, last) && last->state != TIME_PREEMPTED &&
        last->state != TIME_LATE && !is_sleeping_peer)
        write_stripped(report, why, last);
    if (is_first && remedy_for(why, cause))
        report_line(report, "   %s", remedy_for(why, cause));
}

void write_causes(struct report *report, const struct why *why, const struct spike *spike,
                  const struct cause *first, size_t limit)
{
    first = first ?: spike->causes.items;
    if (spike->causes.count)
        write_cause(report, why, first, true);
    array_each (cause, &spike->causes)
        if (cause != first && --limit)
            write_cause(report, why, cause, false);
        else if (!limit)
            break;
    if (spike->lacks_detail)
        report_line(report, "   Its detail was left out, so no cause can be named.");
    else if (spike->seen.duration_ns < spike->duration_ns - spike->duration_ns / 16)
        report_line(report, "   That is in the %s of it that the capture has in detail.",
                    spell_duration(spike->seen.duration_ns).text);
    if (spike->pacing_ns)
        report_line(report, "   So it missed its beat, and waited %s more than usual for the next.",
                    spell_duration(spike->pacing_ns).text);
    if (spike->causes.count && first->shortage != OBJECT_HYPERVISOR &&
        spike->stolen_ns > (spike->duration_ns - spike->typical_ns) / 4)
        report_line(report, "   During this frame the hypervisor withheld a processor for up to %s.",
                    spell_duration(spike->stolen_ns).text);
    if (spike->lacks_events)
        report_line(report, "   Events of this frame were lost, so the cause may be another.");
    if (spike->has_stall)
        report_line(report, "   During this frame a thread waited for the lossless recorder.");
}

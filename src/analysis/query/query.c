#include "analysis/query.h"

#include "analysis/query_stats.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

const char *const mark_source_names[] = {[MARK_PROBE] = "probe",
                                         [MARK_PRESENT] = "present",
                                         [MARK_FUNCTION] = "function",
                                         [MARK_CALL] = "call",
                                         NULL};

static int set_frame_zone(struct query *query, const char *value)
{
    return set_text(&query->frame_zone, value);
}

static int set_frame_depth(struct query *query, const char *value)
{
    return parse_whole_number(value, 1, DEPTH_LIMIT, &query->frame_depth);
}

static int set_despiker_name(struct query *query, const char *value)
{
    free(query->frame_zone);
    query->frame_zone = strcmp(value, "NULL") ? string_copy(value) : NULL;
    query->frames_any_zone = !query->frame_zone;
    return 0;
}

static int set_despiker_level(struct query *query, const char *value)
{
    return parse_whole_number(value, 0, DEPTH_LIMIT, &query->frame_depth);
}

static int set_from(struct query *query, const char *value)
{
    return set_text(&query->from, value);
}

static int set_show_hidden(struct query *query, const char *value)
{
    (void)value;
    query->shows_hidden = true;
    return 0;
}

static int set_lockstep(struct query *query, const char *value)
{
    (void)value;
    query->lockstep = true;
    return 0;
}

static int set_no_lockstep(struct query *query, const char *value)
{
    (void)value;
    query->lockstep = false;
    query->no_lockstep = true;
    return 0;
}

static int set_frame_name(struct query *query, const char *value)
{
    return set_text(&query->frame_name, value);
}

static int set_frame_source(struct query *query, const char *value)
{
    int rc = parse_choice(value, mark_source_names, &query->frame_source);
    query->has_frame_source |= rc >= 0;
    return rc;
}

static int set_frame_thread(struct query *query, const char *value)
{
    return set_text(&query->frame_thread, value);
}

static int parse_frames(const char *value, struct frame_choice *out)
{
    char *first_text = string_copy(value);
    char *dash = strchr(first_text, '-');
    const char *last_text = dash ? dash + 1 : first_text;
    if (dash)
        *dash = '\0';
    uint64_t first = 0, last = UINT64_MAX;
    bool is_range = parse_whole_number(first_text, 0, UINT64_MAX, &first) >= 0 &&
                    (!*last_text || parse_whole_number(last_text, 0, UINT64_MAX, &last) >= 0);
    free(first_text);
    if (!is_range)
        return fail(-EINVAL, "'%s' is not a range of frames; write one like 100-200, 100- or 100", value);
    if (last < first)
        return fail(-EINVAL, "the range %s ends before it starts", value);
    *out = (struct frame_choice){true, first, last};
    return 0;
}

static int set_frames(struct query *query, const char *value)
{
    struct frame_choice choice = {query->has_frame_range, query->first_frame, query->last_frame};
    int rc = parse_frames(value, &choice);
    query->has_frame_range = choice.is_given;
    query->first_frame = choice.first;
    query->last_frame = choice.last;
    return rc;
}

static int set_old_frames(struct query *query, const char *value)
{
    return parse_frames(value, &query->side_frames[0]);
}

static int set_new_frames(struct query *query, const char *value)
{
    return parse_frames(value, &query->side_frames[1]);
}

static int set_skip(struct query *query, const char *value)
{
    return parse_duration(value, &query->skip_ns);
}

static int set_time(struct query *query, const char *value)
{
    const char *dash = strchr(value, '-');
    if (!dash || strlen(value) == 1)
        return fail(-EINVAL, "'%s' is not a range of time; write one like 2s-2.5s, 2s- or -500ms", value);
    char *start_text = string_format("%.*s", (int)(dash - value), value);
    int64_t start_ns = 0, end_ns = 0;
    int rc = *start_text ? parse_duration(start_text, &start_ns) : 0;
    free(start_text);
    if (rc < 0 || (dash[1] && (rc = parse_duration(dash + 1, &end_ns)) < 0))
        return rc;
    if (dash[1] && end_ns <= start_ns)
        return fail(-EINVAL, "the range %s must end after it starts", value);
    query->start_ns = start_ns;
    query->end_ns = end_ns;
    return 0;
}

static int set_slow(struct query *query, const char *value)
{
    (void)value;
    query->only_spikes = true;
    return 0;
}

static int set_slower_than(struct query *query, const char *value)
{
    return parse_positive_duration(value, &query->slower_than_ns);
}

static int set_category(struct query *query, const char *value)
{
    array_push(&query->categories, string_copy(value));
    return 0;
}

static int set_path(struct query *query, const char *value)
{
    return set_text(&query->path, value);
}

static int set_thread(struct query *query, const char *value)
{
    array_push(&query->threads, string_copy(value));
    return 0;
}

static int set_format(struct query *query, const char *value)
{
    int choice = (int)query->format;
    int rc = parse_choice(value, (const char *const[]){"text", "csv", "json", NULL}, &choice);
    query->format = (enum output_format)choice;
    return rc;
}

static int set_limit(struct query *query, const char *value)
{
    return parse_whole_number(value, 1, UINT32_MAX, &query->limit);
}

static int set_frame(struct query *query, const char *value)
{
    int rc = parse_whole_number(value, 0, UINT64_MAX, &query->frame);
    query->has_frame |= rc >= 0;
    return rc;
}

static int set_budget(struct query *query, const char *value)
{
    return parse_positive_duration(value, &query->budget_ns);
}

const char *const log_kind_names[] = {"zone", "value", "message", "annotation", NULL};

static int set_kind(struct query *query, const char *value)
{
    char *list = string_copy(value), *rest = list;
    int rc = 0, kind = 0;
    while (rest && (rc = parse_choice(strsep(&rest, ","), log_kind_names, &kind)) >= 0)
        query->log_kinds |= 1u << kind;
    free(list);
    return rc;
}

static int set_follow(struct query *query, const char *value)
{
    (void)value;
    query->follows = true;
    return 0;
}

const struct query_option query_options[] = {
    {{"follow", NULL, "go on listing while the capture grows"}, OPTIONS_LOG, set_follow},
    {{"kind", "A,B", "only these of zone, value, message and annotation"}, OPTIONS_LOG, set_kind},
    {{"of", "SERIES", "zones, samples, waits, faults, allocs, peak, leaks, temporary or locks"},
     OPTIONS_STATS,
     query_set_series},
    {{"type", "NAME", "only the blocks of this type or pool"}, OPTIONS_STATS | OPTIONS_HEAP, query_set_label},
    {{"lock", "NAME", "only the waits for this lock"}, OPTIONS_STATS, query_set_lock},
    {{"view", "VIEW", "flat, tree, bottom-up, callers (with --name), lines, stacks or objects"},
     OPTIONS_STATS,
     query_set_view},
    {{"by", "GROUP", "split the rows by thread, frame, zone, category, type, lock or holder"},
     OPTIONS_STATS,
     query_set_by},
    {{"depth", "N", "follow stacks this many levels deep"}, OPTIONS_STATS | OPTIONS_LOG, query_set_depth},
    {{"hide", "PATTERN", "hand what these functions or zones take to their callers; may be repeated"},
     OPTIONS_STATS | OPTIONS_LOG,
     query_set_hide},
    {{"fold-system", NULL, "hide the calls that system libraries make among themselves"},
     OPTIONS_STATS,
     query_set_fold_system},
    {{"name", "PATTERN", "only the rows with such a name; may be repeated"},
     OPTIONS_STATS | OPTIONS_LOG,
     query_set_name},
    {{"columns", "[+]A,B", "show or add these columns or categories; `judder columns` lists them"},
     OPTIONS_STATS,
     query_set_columns},
    {{"sort", "COLUMN", "put the largest first, or sort by name"}, OPTIONS_STATS, query_set_sort},
    {{"reverse", NULL, "turn the order around"}, OPTIONS_STATS, query_set_reverse},
    {{"unit", "UNIT", "show amounts in ns, us, ms or s, or in percent of the selection"},
     OPTIONS_STATS,
     query_set_unit},
    {{"compare", "COLUMN", "what old and new are of; total by default"}, OPTIONS_DIFF, query_set_compare},
    {{"old-frames", "A-B", "only these frames of the old side"}, OPTIONS_DIFF, set_old_frames},
    {{"new-frames", "A-B", "only these frames of the new side"}, OPTIONS_DIFF, set_new_frames},
    {{"frame", "N", "explain this frame, spike or not"}, OPTIONS_WHY, set_frame},
    {{"budget", "D", "call every frame longer than this a spike"}, OPTIONS_WHY, set_budget},
    {{"limit", "N", "show at most this many rows"}, OPTIONS_LIMIT, set_limit},
    {{"format", "text|csv|json", "how to write the result"}, OPTIONS_SHARED, set_format},
    {{"frames", "A-B", "only these frames, both included"}, OPTIONS_SHARED, set_frames},
    {{"skip", "D", "leave out a warm-up, such as 2s"}, OPTIONS_SHARED, set_skip},
    {{"time", "A-B", "only this stretch of the capture, such as 2s-2.5s"}, OPTIONS_SHARED, set_time},
    {{"slow", NULL, "only the frames that are spikes"}, OPTIONS_SHARED, set_slow},
    {{"slower-than", "D", "only the frames that are longer than this"}, OPTIONS_SHARED, set_slower_than},
    {{"category", "NAME", "only the zones of this category; may be repeated"}, OPTIONS_FILTER, set_category},
    {{"path", "A/B", "only this path from the root, and what lies below it"}, OPTIONS_FILTER, set_path},
    {{"thread", "NAME|TID", "only this thread or track; may be repeated"}, OPTIONS_SHARED, set_thread},
    {{"frame-zone", "NAME", "each zone with this name is a frame"}, OPTIONS_SHARED, set_frame_zone},
    {{"frame-depth", "N", "each zone at this depth is a frame; the outermost is 1"},
     OPTIONS_SHARED,
     set_frame_depth},
    {{"lockstep", NULL, "frame i spans the i-th such zone of every thread"}, OPTIONS_SHARED, set_lockstep},
    {{"no-lockstep", NULL, "do without that for Tharsis, where it is the default"},
     OPTIONS_SHARED,
     set_no_lockstep},
    {{"frame-name", "NAME", "take frames from the marks with this name"}, OPTIONS_SHARED, set_frame_name},
    {{"frame-source", "SOURCE", "take frames from function, call, probe or present"},
     OPTIONS_SHARED,
     set_frame_source},
    {{"frame-thread", "NAME|TID|all", "take frames from this thread, not the busiest"},
     OPTIONS_SHARED,
     set_frame_thread},
    {{"frameInfo", "NAME", "Despiker's name for --frame-zone; NULL is any"},
     OPTIONS_SHARED,
     set_despiker_name},
    {{"frameNestLevel", "N", "Despiker's name for --frame-depth; 0 is any"},
     OPTIONS_SHARED,
     set_despiker_level},
    {{"from", "FORMAT", "the file's format, where its content does not tell"},
     OPTIONS_SHARED | OPTIONS_INPUT,
     set_from},
    {{"show-hidden", NULL, "import the runtime's wrapper functions too"},
     OPTIONS_SHARED | OPTIONS_INPUT,
     set_show_hidden},
};
const size_t query_option_count = COUNT_OF(query_options);

int query_set(struct query *query, const char *option, const char *value)
{
    for (const struct query_option *known = query_options; known < query_options + query_option_count;
         known++) {
        if (strcmp(known->help.name, option) != 0)
            continue;
        if (known->help.value && !value)
            return fail(-EINVAL, "--%s needs a value: %s", option, known->help.value);
        int rc = known->set(query, value);
        return rc < 0 ? fail(rc, "--%s: %s", option, error_message()) : 0;
    }
    return fail(-EINVAL, "there is no option --%s", option);
}

static void spell_option(FILE *to, const char *option, const char *value)
{
    if (!value)
        return;
    char *word = text_shell_word(value);
    fprintf(to, " --%s %s", option, word);
    free(word);
}

char *query_spell_frame_options(const struct query *query)
{
    char *options;
    size_t length;
    FILE *to = open_memstream(&options, &length);
    if (!to)
        abort();
    spell_option(to, "from", query->from);
    spell_option(to, "frame-zone", query->frame_zone);
    spell_option(to, "frame-name", query->frame_name);
    spell_option(to, "frame-thread", query->frame_thread);
    spell_option(to, "frame-source", query->has_frame_source ? mark_source_names[query->frame_source] : NULL);
    if (query->frame_depth)
        fprintf(to, " --frame-depth %" PRIu64, query->frame_depth);
    fputs(query->lockstep ? " --lockstep" : query->no_lockstep ? " --no-lockstep" : "", to);
    spell_option(to, "frameInfo", query->frames_any_zone && !query->frame_zone ? "NULL" : NULL);
    fclose(to);
    return options;
}

void query_free(struct query *query)
{
    free(query->from);
    free(query->frame_zone);
    free(query->frame_name);
    free(query->frame_thread);
    free(query->series);
    free(query->label);
    free(query->path);
    free(query->sort);
    free(query->compare);
    strings_free(&query->hidden);
    strings_free(&query->names);
    strings_free(&query->columns);
    strings_free(&query->threads);
    strings_free(&query->categories);
}

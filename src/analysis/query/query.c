#include "analysis/query/query.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/model/model.h"
#include "capture/model/series_model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

const char *const mark_source_names[] = {[MARK_PROBE] = "probe",
                                         [MARK_PRESENT] = "present",
                                         [MARK_FUNCTION] = "function",
                                         [MARK_CALL] = "call",
                                         [MARK_TURN] = "loop",
                                         [MARK_REQUEST] = "request",
                                         NULL};
const char *const log_kind_names[] = {"zone", "value", "message", "annotation", NULL};
const char *const view_names[] = {"flat", "tree", "bottom-up", "callers", "lines", "stacks", "objects", NULL};
const char *const grouping_names[] = {"",     "thread", "zone",   "category", "frame",
                                      "type", "lock",   "holder", "object",   NULL};
const char *const unit_names[] = {"auto", "percent", "ns", "us", "ms", "s", NULL};
static const char *const format_names[] = {"text", "csv", "json", NULL};
static const char *const usual_series[] = {"zones", "samples",   "waits", "faults",        "allocs",   "peak",
                                           "leaks", "temporary", "locks", GRAPHICS_SERIES, GPU_SERIES, NULL};

static void strings_free(string_array *strings)
{
    array_each (string, strings)
        free(*string);
    array_free(strings);
}

static int set_despiker_name(void *target, const char *value)
{
    struct query *query = target;
    free(query->frame_zone);
    query->frame_zone = strcmp(value, "NULL") ? string_copy(value) : NULL;
    query->frames_any_zone = !query->frame_zone;
    return 0;
}

static int set_no_lockstep(void *target, const char *value)
{
    struct query *query = target;
    (void)value;
    query->lockstep = false;
    query->no_lockstep = true;
    return 0;
}

static int set_frame_source(void *target, const char *value)
{
    struct query *query = target;
    int rc = parse_choice(value, mark_source_names, &query->frame_source);
    query->has_frame_source |= rc >= 0;
    return rc;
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

static int set_frames(void *target, const char *value)
{
    struct query *query = target;
    struct frame_choice choice = {query->has_frame_range, query->first_frame, query->last_frame};
    int rc = parse_frames(value, &choice);
    query->has_frame_range = choice.is_given;
    query->first_frame = choice.first;
    query->last_frame = choice.last;
    return rc;
}

static int set_old_frames(void *target, const char *value)
{
    struct query *query = target;
    return parse_frames(value, &query->side_frames[0]);
}

static int set_new_frames(void *target, const char *value)
{
    struct query *query = target;
    return parse_frames(value, &query->side_frames[1]);
}

static int set_skip(void *target, const char *value)
{
    struct query *query = target;
    return parse_duration(value, &query->skip_ns);
}

static int set_time(void *target, const char *value)
{
    struct query *query = target;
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

static int set_frame(void *target, const char *value)
{
    struct query *query = target;
    int rc = parse_whole_number(value, 0, UINT64_MAX, &query->frame);
    query->has_frame |= rc >= 0;
    return rc;
}

static int set_kind(void *target, const char *value)
{
    struct query *query = target;
    char *list = string_copy(value), *rest = list;
    int rc = 0, kind = 0;
    while (rest && (rc = parse_choice(strsep(&rest, ","), log_kind_names, &kind)) >= 0)
        query->log_kinds |= 1u << kind;
    free(list);
    return rc;
}

static int set_lock(void *target, const char *value)
{
    struct query *query = target;
    query->label_is_lock = true;
    free(query->label);
    query->label = string_copy(value);
    return 0;
}

static int set_by(void *target, const char *value)
{
    struct query *query = target;
    int choice = (int)query->by - BY_THREAD;
    int rc = parse_choice(value, grouping_names + BY_THREAD, &choice);
    query->by = (enum stats_grouping)(choice + BY_THREAD);
    return rc;
}

static int set_columns(void *target, const char *value)
{
    struct query *query = target;
    const char *at = value + strspn(value, "+, ");
    if (!*at)
        return fail(-EINVAL, "name some, as in count,p99 or +p99; `judder columns` lists them");
    query->keeps_default_columns = *value == '+' && (query->keeps_default_columns || !query->columns.count);
    if (*value != '+')
        strings_free(&query->columns);
    for (size_t length; (length = strcspn(at, ",")); at += length + strspn(at + length, "+, ")) {
        size_t kept = length;
        while (at[kept - 1] == ' ')
            kept--;
        array_push(&query->columns, string_format("%.*s", (int)kept, at));
    }
    return 0;
}

static int set_unit(void *target, const char *value)
{
    struct query *query = target;
    int choice = (int)query->unit;
    int rc = parse_choice(strcmp(value, "%") ? value : "percent", unit_names, &choice);
    query->unit = (enum value_unit)choice;
    return rc;
}

const struct option_spec query_options[] = {
    {"follow", NULL, "go on listing while the capture grows", OPTIONS_LOG, STORE_FLAG(query, follows)},
    {"kind", "A,B", "only these of zone, value, message and annotation", OPTIONS_LOG, .set = set_kind,
     .choices = log_kind_names},
    {"of", "SERIES", "zones, samples, waits, faults, allocs, peak, leaks, temporary, locks, graphics or gpu",
     OPTIONS_STATS, STORE_TEXT(query, series), .choices = usual_series},
    {"type", "NAME", "only the blocks of this type or pool", OPTIONS_STATS | OPTIONS_HEAP,
     STORE_TEXT(query, label)},
    {"lock", "NAME", "only the waits for this lock", OPTIONS_STATS, .set = set_lock},
    {"view", "VIEW", "flat, tree, bottom-up, callers (with --name), lines, stacks or objects",
     OPTIONS_STATS | OPTIONS_LAYOUT, STORE_CHOICE(query, view, view_names)},
    {"by", "GROUP", "split the rows by thread, frame, zone, category, type, lock, holder or object",
     OPTIONS_STATS, .set = set_by, .choices = grouping_names + BY_THREAD},
    {"depth", "N", "follow stacks this many levels deep", OPTIONS_STATS | OPTIONS_LOG,
     STORE_NUMBER(query, depth, 1, DEPTH_LIMIT)},
    {"hide", "PATTERN", "hand what these functions or zones take to their callers; may be repeated",
     OPTIONS_STATS | OPTIONS_LOG, STORE_LIST(query, hidden)},
    {"fold-system", NULL, "hide the calls that system libraries make among themselves", OPTIONS_STATS,
     STORE_FLAG(query, folds_system)},
    {"name", "PATTERN", "only the rows with such a name; may be repeated",
     OPTIONS_STATS | OPTIONS_LOG | OPTIONS_LAYOUT, STORE_LIST(query, names)},
    {"columns", "[+]A,B", "show or add these columns or categories; `judder columns` lists them",
     OPTIONS_STATS | OPTIONS_LAYOUT, .set = set_columns},
    {"sort", "COLUMN", "put the largest first, or sort by name", OPTIONS_STATS | OPTIONS_LAYOUT,
     STORE_TEXT(query, sort)},
    {"reverse", NULL, "turn the order around", OPTIONS_STATS | OPTIONS_LAYOUT,
     STORE_FLAG(query, is_reversed)},
    {"unit", "UNIT", "show amounts in ns, us, ms or s, or in percent of the selection",
     OPTIONS_STATS | OPTIONS_LAYOUT, .set = set_unit, .choices = unit_names},
    {"compare", "COLUMN", "what old and new are of; total by default", OPTIONS_DIFF | OPTIONS_LAYOUT,
     STORE_TEXT(query, compare)},
    {"old-frames", "A-B", "only these frames of the old side", OPTIONS_DIFF, .set = set_old_frames},
    {"new-frames", "A-B", "only these frames of the new side", OPTIONS_DIFF, .set = set_new_frames},
    {"frame", "N", "explain this frame, spike or not", OPTIONS_WHY, .set = set_frame},
    {"budget", "D", "call every frame longer than this a spike", OPTIONS_WHY | OPTIONS_SETTING,
     STORE_POSITIVE_DURATION(query, budget_ns)},
    {"limit", "N", "show at most this many rows", OPTIONS_LIMIT, STORE_NUMBER(query, limit, 1, UINT32_MAX)},
    {"format", "text|csv|json", "how to write the result", OPTIONS_SHARED | OPTIONS_LAYOUT | OPTIONS_FORMAT,
     STORE_CHOICE(query, format, format_names)},
    {"frames", "A-B", "only these frames, both included", OPTIONS_SHARED, .set = set_frames},
    {"skip", "D", "leave out a warm-up, such as 2s", OPTIONS_SHARED, .set = set_skip},
    {"time", "A-B", "only this stretch of the capture, such as 2s-2.5s", OPTIONS_SHARED, .set = set_time},
    {"slow", NULL, "only the frames that are spikes", OPTIONS_SHARED, STORE_FLAG(query, only_spikes)},
    {"slower-than", "D", "only the frames that are longer than this", OPTIONS_SHARED,
     STORE_POSITIVE_DURATION(query, slower_than_ns)},
    {"category", "NAME", "only the zones of this category; may be repeated", OPTIONS_FILTER,
     STORE_LIST(query, categories)},
    {"path", "A/B", "only this path from the root, and what lies below it", OPTIONS_FILTER,
     STORE_TEXT(query, path)},
    {"thread", "NAME|TID", "only this thread or track; may be repeated", OPTIONS_SHARED,
     STORE_LIST(query, threads)},
    {"frame-zone", "PATTERN", "each zone with such a name is a frame", OPTIONS_SHARED | OPTIONS_SETTING,
     STORE_TEXT(query, frame_zone)},
    {"frame-depth", "N", "each zone at this depth is a frame; the outermost is 1",
     OPTIONS_SHARED | OPTIONS_SETTING, STORE_NUMBER(query, frame_depth, 1, DEPTH_LIMIT)},
    {"lockstep", NULL, "frame i spans the i-th such zone of every thread", OPTIONS_SHARED | OPTIONS_SETTING,
     STORE_FLAG(query, lockstep)},
    {"no-lockstep", NULL, "do without that for Tharsis, where it is the default",
     OPTIONS_SHARED | OPTIONS_SETTING, .set = set_no_lockstep},
    {"frame-name", "NAME", "take frames from the marks with this name", OPTIONS_SHARED | OPTIONS_SETTING,
     STORE_TEXT(query, frame_name)},
    {"frame-source", "SOURCE", "take frames from function, call, probe, present, loop or request",
     OPTIONS_SHARED | OPTIONS_SETTING, .set = set_frame_source, .choices = mark_source_names},
    {"frame-thread", "NAME|TID|all", "take frames from this thread, not the busiest",
     OPTIONS_SHARED | OPTIONS_SETTING, STORE_TEXT(query, frame_thread)},
    {"frameInfo", "NAME", "Despiker's name for --frame-zone; NULL is any", OPTIONS_SHARED | OPTIONS_SETTING,
     .set = set_despiker_name},
    {"frameNestLevel", "N", "Despiker's name for --frame-depth; 0 is any", OPTIONS_SHARED | OPTIONS_SETTING,
     STORE_NUMBER(query, frame_depth, 0, DEPTH_LIMIT)},
    {"from", "FORMAT", "the file's format, where its content does not tell", OPTIONS_SHARED | OPTIONS_INPUT,
     STORE_TEXT(query, from)},
    {"show-hidden", NULL, "import the runtime's wrapper functions too", OPTIONS_SHARED | OPTIONS_INPUT,
     STORE_FLAG(query, shows_hidden)},
    {0},
};

int query_set(struct query *query, const char *name, const char *value)
{
    const struct option_spec *option = option_find(query_options, name);
    return option ? option_set(option, query, value) : fail(-EINVAL, "there is no option --%s", name);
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
    FILE *to = memory_stream(&options, &length);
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

#include "report/why_causes.h"

#include "analysis/tracks.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

enum {
    SHOWN_PATH_NAMES = 4,
    PATH_NAME_COLUMNS = 40,
};

const char *const cause_kind_names[CAUSE_KINDS] = {
    [CAUSE_UNKNOWN] = "unknown", [CAUSE_CPU] = "cpu",
    [CAUSE_KERNEL] = "kernel",   [CAUSE_FAULTS] = "faults",
    [CAUSE_ALLOC] = "alloc",     [CAUSE_BLOCKED] = "blocked",
    [CAUSE_LOCK] = "lock",       [CAUSE_PREEMPTED] = "preempted",
    [CAUSE_GPU] = "gpu",         [CAUSE_GC] = "gc",
};

static const struct paths *tree_of(const struct why *why, const struct culprit *culprit, uint32_t *path)
{
    *path = culprit->function.path ? culprit->function.path : culprit->zone.path;
    return culprit->function.path ? &why->paths.functions : &why->paths.zones;
}

static bool is_outside_zones(const struct why *why, const struct culprit *culprit)
{
    return !culprit->kind && why->paths.zones.all.count > 1;
}

static bool is_tracer(const struct why *why, const struct culprit *culprit)
{
    return !strcmp(paths_name(&why->paths.functions, culprit->leaf), LABEL_TRACED);
}

const char *culprit_name(const struct why *why, const struct culprit *culprit)
{
    uint32_t path;
    const struct paths *tree = tree_of(why, culprit, &path);
    if (is_tracer(why, culprit))
        return "(tracer)";
    return path                             ? paths_name(tree, path)
           : is_outside_zones(why, culprit) ? "(outside any zone)"
                                            : "(unknown)";
}

void culprit_path(const struct why *why, const struct culprit *culprit, name_array *names)
{
    uint32_t path;
    const struct paths *tree = tree_of(why, culprit, &path);
    paths_names(tree, path, names);
}

char *name_fit(const char *name, size_t columns)
{
    char *shorter = string_copy(name), *end = shorter;
    bool is_long = strlen(name) > columns;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        size_t operator_length = strncmp(at, "operator", strlen("operator"))
                                     ? 0
                                     : strlen("operator") + strspn(at + strlen("operator"), "<>=-");
        if (operator_length) {
            end = mempcpy(end, at, depth ? 0 : operator_length);
            at += operator_length - 1;
            continue;
        }
        /* A Rust name may start with the type that it belongs to. */
        bool opens = is_long && (*at == '(' || (*at == '<' && at > name));
        depth -= depth && (*at == ')' || (*at == '>' && at[-1] != '-'));
        if (!depth)
            *end++ = *at;
        depth += opens;
    }
    *end = 0;
    char *fitted = text_fit(shorter, columns);
    free(shorter);
    return fitted;
}

static void put_name(FILE *to, const char *name, size_t columns)
{
    char *fitted = name_fit(name, columns);
    fputs(fitted, to);
    free(fitted);
}

char *site_spell(const struct capture *capture, struct site site)
{
    char *name = name_fit(capture_text(capture, site.name), NAME_COLUMNS);
    if (!site.line)
        return name;
    char *spelled = string_format("%s (%s:%u)", name, basename(capture_text(capture, site.file)), site.line);
    free(name);
    return spelled;
}

static struct spelled spell_times(double count)
{
    struct spelled times = {"once"};
    if (count < 0.95 || count >= 1.05)
        snprintf(times.text, sizeof times.text, "%.*f times", count < 10 && fabs(count - round(count)) > 0.05,
                 count);
    return times;
}

static void put_zone_manner(FILE *to, const struct finding *zone)
{
    struct spelled total = spell_duration(zone->total_ns), typical = spell_duration(zone->typical_ns);
    struct spelled times = spell_times((double)zone->count), usually = spell_times(zone->typical_count);
    if (zone->manner == MANNER_NEW)
        fprintf(to, " ran %s for %s; typical frames do not run it", times.text, total.text);
    else if (zone->manner == MANNER_MORE_OFTEN)
        fprintf(to, " ran more often: %s, not %s, for %s in all", times.text, usually.text, total.text);
    else if (zone->manner == MANNER_BOTH)
        fprintf(to, " ran more often and more slowly: %s for %s, not %s for %s", times.text, total.text,
                usually.text, typical.text);
    else
        fprintf(to, " ran more slowly: %s, not %s", total.text, typical.text);
}

static bool is_real_name(const char *name)
{
    return *name != '[' && !strstr(name, "+0x");
}

/* Names the deepest function of the program's own below the culprit, and the first of the system's below
 * that. */
static void put_callees(FILE *to, const struct paths *functions, const struct culprit *culprit)
{
    uint32_t own = 0, system = 0;
    for (uint32_t path = culprit->leaf; path > culprit->function.path && !own;
         path = functions->all.items[path].parent) {
        if (!functions->all.items[path].is_system)
            own = path;
        else if (!system || is_real_name(paths_name(functions, path)))
            system = path;
    }
    /* A label only says again what the kind does, unless it names a system call. */
    bool is_telling =
        system && !culprit->lock && (*paths_name(functions, system) != '[' || culprit->kind == CAUSE_BLOCKED);
    uint32_t shown = culprit->kind == CAUSE_CPU && own ? own : is_telling ? system : own;
    if (!shown || culprit->kind == CAUSE_PREEMPTED)
        return;
    if (!strcmp(paths_name(functions, shown), LABEL_NO_STACK)) {
        fputs(", and no stack was caught of that", to);
        return;
    }
    fputs(culprit->kind == CAUSE_CPU || culprit->kind == CAUSE_FAULTS ? ", mostly in " : ", in ", to);
    put_name(to, paths_name(functions, shown), PATH_NAME_COLUMNS);
}

static void put_activity(FILE *to, const struct why *why, const struct culprit *culprit, bool is_behind)
{
    static const char *const phrases[CAUSE_KINDS][2] =
        {
            [CAUSE_UNKNOWN] = {"took", ""},
            [CAUSE_CPU] = {"computed for", ""},
            [CAUSE_KERNEL] = {"spent", " in the kernel"},
            [CAUSE_FAULTS] = {"spent", " on page faults"},
            [CAUSE_ALLOC] = {"spent", " in the allocator"},
            [CAUSE_BLOCKED] = {"was blocked for", ""},
            [CAUSE_LOCK] = {"waited", " for a lock"},
            [CAUSE_PREEMPTED] = {"was ready for", " while other threads had the processor"},
            [CAUSE_GPU] = {"waited", " for the GPU or the display"},
            [CAUSE_GC] = {"waited", " for the garbage collector"},
        },
                             *const pause[2] = {"stopped the program for", ""};
    const char *const *phrase =
        culprit->kind == CAUSE_GC && !culprit->function.path ? pause : phrases[culprit->kind];
    const struct finding *function = &culprit->function;
    int64_t typical_ns = is_behind || culprit->kind == CAUSE_PREEMPTED ? 0 : function->typical_ns;
    /* The typical time is of all kinds of running or of waiting together, and without a function of all that
     * the thread did. */
    bool is_part = !function->path || (culprit->kind != CAUSE_CPU && culprit->kind != CAUSE_BLOCKED &&
                                       culprit->kind != CAUSE_PREEMPTED && culprit->kind != CAUSE_UNKNOWN);
    bool has_typical = typical_ns * 50 > culprit->excess_ns,
         is_storm = culprit->kind == CAUSE_ALLOC && culprit->allocations.count;
    /* Its other children may be causes of their own, so the total is only what it answers for. */
    fprintf(to, " %s %s%s%s", phrase[0], spell_duration(culprit->excess_ns + (is_part ? 0 : typical_ns)).text,
            is_part && has_typical ? " more" : "",
            culprit->lock ? " for the lock "
            : is_storm    ? " on a storm of allocations"
                          : phrase[1]);
    if (culprit->lock)
        put_name(to, capture_text(why->paths.functions.capture, culprit->lock), NAME_COLUMNS);
    if (is_storm)
        return;
    if (has_typical && !is_part)
        fprintf(to, ", not %s", spell_duration(typical_ns).text);
    put_callees(to, &why->paths.functions, culprit);
    if (culprit->is_caller_guessed)
        fputs("; no system call was seen, so interrupts or a hypervisor may have taken the time", to);
    else if (function->manner == MANNER_NEW && !is_behind)
        fputs("; typical frames show no time in it", to);
}

static const char *lacking_evidence(const struct ledger_paths *paths)
{
    if (paths->period_ns)
        return paths->has_waits ? "too few samples tell where"
                                : "no sample tells where; waits were not recorded";
    return paths->has_waits ? "no wait tells where; there are no CPU samples"
                            : "nothing recorded tells where";
}

static void put_what_happened(FILE *to, const struct why *why, const struct culprit *culprit, bool is_behind)
{
    bool has_name = culprit->function.path || culprit->zone.path;
    if (is_tracer(why, culprit)) {
        fprintf(to,
                "A tracer held the thread for %s. judder's own does so for --frame-on and --frame-call; "
                "`judder doctor` tells more.",
                spell_duration(culprit->excess_ns).text);
        return;
    }
    if (has_name || culprit->kind)
        put_name(to, has_name ? culprit_name(why, culprit) : "the thread", NAME_COLUMNS);
    if (culprit->kind)
        put_activity(to, why, culprit, is_behind);
    else if (is_behind && culprit->function.path)
        fputs(" released it", to);
    else if (has_name)
        put_zone_manner(to, &culprit->zone);
    else if (is_behind)
        fputs("nothing was recorded of what it did", to);
    else if (is_outside_zones(why, culprit))
        fprintf(to, "%s more went by outside any zone", spell_duration(culprit->excess_ns).text);
    else
        fprintf(to, "%s more went by, and %s", spell_duration(culprit->excess_ns).text,
                lacking_evidence(&why->paths));
    fputc('.', to);
}

static void put_place(FILE *to, const struct why *why, const struct culprit *culprit)
{
    uint32_t leaf, shown[SHOWN_PATH_NAMES], count = 0;
    const struct paths *tree = tree_of(why, culprit, &leaf);
    uint32_t path = leaf;
    for (; path && (count < SHOWN_PATH_NAMES || tree->all.items[path].is_system);
         path = tree->all.items[path].parent)
        if (count < SHOWN_PATH_NAMES && (!tree->all.items[path].is_system || path == leaf))
            shown[count++] = path;
    fprintf(to, "on %s%s%s", track_name(tree->capture, culprit->track), count ? ", in " : "",
            path ? "... > " : "");
    while (count--) {
        put_name(to, paths_name(tree, shown[count]), PATH_NAME_COLUMNS);
        fputs(count ? " > " : "", to);
    }
    struct site site = capture_site(tree->capture, tree->all.items[leaf].site);
    if (leaf && site.line)
        fprintf(to, " (%s:%u)", basename(capture_text(tree->capture, site.file)), site.line);
}

static void put_zone(FILE *to, const struct why *why, const struct finding *zone)
{
    fputs(zone->manner ? "the zone " : "in the zone ", to);
    put_name(to, paths_name(&why->paths.zones, zone->path), NAME_COLUMNS);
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

static void write_culprit(struct report *report, const struct why *why, const char *lead,
                          const struct culprit *culprit, bool is_behind)
{
    /* Each line goes through a buffer, to be escaped as a whole. */
    for (int part = 0; part < 4; part++) {
        char *line;
        size_t length;
        FILE *to = open_memstream(&line, &length);
        if (!to)
            abort();
        if (part == 0)
            put_what_happened(to, why, culprit, is_behind);
        else if (part == 1 && culprit->track && (culprit->kind || culprit->zone.path || is_behind))
            put_place(to, why, culprit);
        else if (part == 2 && culprit->function.path && culprit->zone.path &&
                 culprit->kind != CAUSE_PREEMPTED)
            put_zone(to, why, &culprit->zone);
        else if (part == 3 && culprit->allocations.count)
            put_allocations(to, why->paths.functions.capture, &culprit->allocations);
        fclose(to);
        if (length)
            report_line(report, "   %s%s", part ? "  " : lead, line);
        free(line);
    }
}

static const char *lead_of_behind(const struct cause *cause)
{
    if (cause->is_behind_inferred)
        return "Inferred from the timing: it waited while ";
    if (cause->culprit.kind == CAUSE_PREEMPTED)
        return "In the thread that took it, ";
    return cause->culprit.kind == CAUSE_LOCK ? "In the thread that held it, "
                                             : "In the thread that it joined, ";
}

void write_causes(struct report *report, const struct why *why, const struct spike *spike, size_t limit)
{
    array_each (cause, &spike->causes) {
        if (!limit--)
            break;
        write_culprit(report, why, cause == spike->causes.items ? "" : "Besides, ", &cause->culprit, false);
        if (cause->behind.track)
            write_culprit(report, why, lead_of_behind(cause), &cause->behind, true);
    }
    if (spike->lacks_detail)
        report_line(report, "   Its detail was left out, so no cause can be named.");
    else if (spike->seen.duration_ns < spike->duration_ns - spike->duration_ns / 16)
        report_line(report, "   That is in the %s of it that the capture has in detail.",
                    spell_duration(spike->seen.duration_ns).text);
    if (spike->pacing_ns)
        report_line(report, "   So it missed its beat, and waited %s more than usual for the next.",
                    spell_duration(spike->pacing_ns).text);
    if (spike->lacks_events)
        report_line(report, "   Events of this frame were lost, so the cause may be another.");
    if (spike->has_stall)
        report_line(report, "   During this frame a thread waited for the lossless recorder.");
}

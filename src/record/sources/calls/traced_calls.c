#include "record/sources/calls/traced_calls.h"

#include "base/units.h"
#include "native/names/name_query.h"
#include "record/stacks/reported_stacks.h"
#include "record/stacks/write_facts.h"
#include "record/timebase.h"

#include <fnmatch.h>

#define PATIENCE_NS (2 * SECOND_NS)

struct pattern {
    struct name_query query;
    bool excludes, has_matched;
};

struct traced_calls {
    const struct judder_record_options *options;
    struct writer *writer;
    struct reported_stacks reported;
    ARRAY(struct pattern) patterns;
    bool has_includes, has_calls, has_warned;
};

static bool has_any(const char *const *patterns)
{
    return patterns && *patterns;
}

bool traced_calls_are_wanted(const struct judder_record_options *options)
{
    return options->flags & JUDDER_RECORD_CALLS || has_any(options->call_includes) ||
           has_any(options->call_excludes) || options->call_depth || options->call_min_ns;
}

static void add_patterns(struct traced_calls *calls, const char *const *texts, bool excludes)
{
    for (; has_any(texts); texts++)
        array_push(&calls->patterns, (struct pattern){name_query_parse(*texts), .excludes = excludes});
}

struct traced_calls *traced_calls_open(const struct judder_record_options *options, struct sampler *sampler,
                                       struct writer *writer)
{
    struct traced_calls *calls = memory_zeroed(1, sizeof *calls);
    *calls = (struct traced_calls){options, writer, .reported.sampler = sampler,
                                   .has_includes = has_any(options->call_includes)};
    add_patterns(calls, options->call_includes, false);
    add_patterns(calls, options->call_excludes, true);
    return calls;
}

static bool is_wanted(struct traced_calls *calls, const char *function)
{
    bool is_included = !calls->has_includes, is_excluded = false;
    array_each (pattern, &calls->patterns) {
        if (fnmatch(pattern->query.text, function, 0) &&
            name_query_match_name(&pattern->query, function) == MATCH_NONE)
            continue;
        pattern->has_matched = true;
        *(pattern->excludes ? &is_excluded : &is_included) = true;
    }
    return is_included && !is_excluded;
}

/* The name comes at once from the symbol table, since the filters need it. The rest takes debug information.
 */
void traced_calls_meet(struct traced_calls *calls, struct arena_names *names, const struct process *process,
                       uint32_t name)
{
    if (!calls || name < WIRE_FIRST_NAME || name >= WIRE_NAMES || names->operations[name])
        return;
    if (arena_names_get(names, name).category != WIRE_PLACE) {
        writer_start_sifting(calls->writer);
        return;
    }
    calls->has_calls = true;
    calls->reported.names = names;
    struct module_location place = reported_location(&calls->reported, process, name);
    char *function = sampler_symbol_at(calls->reported.sampler, place);
    bool is_kept = is_wanted(calls, function);
    uint32_t site = writer_call_site(calls->writer, writer_text(calls->writer, function),
                                     is_kept ? calls->options->call_min_ns : INT64_MAX);
    names->operations[name] = site + 1;
    if (is_kept)
        sampler_ask_for_source(calls->reported.sampler, site, place);
    else
        atomic_store_explicit(&names->arena->is_unwanted[name], 1, memory_order_relaxed);
    free(function);
}

static void warn(const struct traced_calls *calls, char *message)
{
    if (calls->options->on_warning)
        calls->options->on_warning(calls->options->context, message);
    free(message);
}

void traced_calls_round(struct traced_calls *calls, int64_t time_ns)
{
    if (!calls)
        return;
    struct writer *writer = calls->writer;
    for (struct found_source found; sampler_take_source(calls->reported.sampler, &found);) {
        /* A stub, "name@plt", stands for the function itself here. */
        const char *name = found.function.name;
        struct code_facts facts = write_code_facts(writer, found.function.unnamed);
        writer_redefine_site(writer, found.tag,
                             (struct site){writer_string(writer, name, strcspn(name, "@")),
                                           writer_text(writer, found.function.file),
                                           writer_text(writer, found.module), found.function.line},
                             &facts);
    }
    if (calls->has_calls || calls->has_warned || time_ns < PATIENCE_NS)
        return;
    calls->has_warned = true;
    warn(calls, string_format("--calls has seen no call%s: the program must be built with "
                              "-finstrument-functions, and without -static",
                              time_ns == INT64_MAX ? "" : " so far"));
}

void traced_calls_close(struct traced_calls *calls)
{
    if (!calls)
        return;
    traced_calls_round(calls, INT64_MAX);
    array_each (pattern, &calls->patterns) {
        if (calls->has_calls && !pattern->has_matched)
            warn(calls, string_format("--call-%s %s matched no function that was called",
                                      pattern->excludes ? "exclude" : "include", pattern->query.text));
        name_query_free(&pattern->query);
    }
    array_free(&calls->patterns);
    reported_stacks_free(&calls->reported);
    free(calls);
}

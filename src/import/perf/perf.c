/* The text of `perf script`: a line for each sample, and under it the call chain, leaf first. */
#include "base/map.h"
#include "import/core/importers.h"
#include "import/core/native.h"
#include "import/core/numbers.h"
#include "import/perf/perf_line.h"

enum {
    CHAIN_COLUMNS = 18 /* an address in a chain ends further right than any other */
};

struct chain_link {
    struct site site;
    bool is_system;
};

struct script {
    struct input *input;
    struct builder *builder;
    struct map tracks_by_name;
    bool has_main_series, has_samples;
    bool has_times, has_modules, has_chains; /* as the samples so far do; modules are the default */

    /* The sample that is being read. */
    bool is_open, has_header, has_own_code, may_be_whole;
    struct series series;
    struct entry entry;
    ARRAY(struct chain_link) chain;
};

static bool contains(struct chars text, const char *part)
{
    return text.length && memmem(text.at, text.length, part, strlen(part));
}

/* A thread's name may start with # too. */
static bool is_comment(struct chars line)
{
    if (!chars_start_with(line, "#"))
        return false;
    struct perf_line parsed = perf_line_parse(line);
    return !parsed.has_time || !parsed.has_tid || parsed.comm.length > PERF_COMM_BYTES;
}

static bool is_link(struct chars line)
{
    struct chars rest = line, word = perf_take_word(&rest);
    return word.at > line.at && native_parse_address(word, &(uint64_t){0}) &&
           (*line.at == '\t' || rest.at - line.at >= CHAIN_COLUMNS || native_take_parenthesis(&rest).at) &&
           (*line.at == '\t' || !perf_line_parse(line).event.length);
}

static bool recognises(struct chars head)
{
    if (chars_start_with(head, "PERFILE2"))
        return true;
    for (size_t seen = 0; head.length && seen < 2;) {
        struct chars line = chars_split(&head, '\n');
        if (!chars_trim(line).length || is_comment(line))
            continue;
        struct perf_line parsed = perf_line_parse(line);
        if (!parsed.has_time && !is_blank(*line.at) && contains(line, ";")) /* a folded stack */
            return false;
        if (parsed.has_time || parsed.code.length || (*line.at == '\t' && is_link(line)) ||
            (parsed.event.length && (parsed.has_tid || parsed.has_period)))
            return true;
        seen++;
    }
    return false;
}

static void finish_sample(struct script *script)
{
    struct builder *builder = script->builder;
    for (size_t at = script->chain.count; script->is_open && at--;) {
        const struct chain_link *link = &script->chain.items[at];
        struct located_function function = {builder_site(builder, link->site), .is_system = link->is_system};
        script->entry.stack =
            builder_stack(builder, script->entry.stack, builder_location(builder, &function, 1));
    }
    if (script->is_open)
        builder_entry(builder, builder_series(builder, script->series), script->entry);
    script->has_samples |= script->is_open;
    script->is_open = script->has_header = script->has_own_code = false;
    script->chain.count = 0;
}

static uint32_t find_track(struct script *script, const struct perf_line *line)
{
    struct builder *builder = script->builder;
    uint32_t name = builder_string(builder, line->comm), track;
    if (line->tid != NO_NUMBER || !name)
        track = builder_thread(builder, line->pid, line->tid);
    else if (!(track = map_get(&script->tracks_by_name, name)))
        map_put(&script->tracks_by_name, name,
                track = builder_add_track(builder, (struct track){.pid = NO_NUMBER, .tid = NO_NUMBER}));
    builder_track(builder, track)->name = name;
    return track;
}

static void start_sample(struct script *script, const struct perf_line *line)
{
    struct builder *builder = script->builder;
    bool is_clock = chars_start_with(line->event, "cpu-clock") || chars_start_with(line->event, "task-clock");
    script->series =
        (struct series){builder_string(builder, line->event.length ? line->event : chars_of("samples")),
                        builder_string(builder, chars_of(is_clock && line->has_period ? "ns" : "count")),
                        .is_timeless = !line->has_time};
    if (!script->has_main_series && (is_clock || contains(line->event, "cycles"))) {
        script->has_main_series = true;
        builder_choose_series(builder, builder_series(builder, script->series));
    }
    if (line->has_period && (line->period < 0 || line->period >= TIME_LIMIT_NS))
        input_fail(script->input, "the period is out of range");
    script->entry = (struct entry){line->time_ns, line->has_period ? line->period : 1,
                                   find_track(script, line), .count = 1};
    script->is_open = true;
}

/* Takes "ADDRESS SYMBOL+OFFSET (MODULE)". */
static void add_link(struct script *script, struct chars text)
{
    uint64_t address;
    native_parse_address(perf_take_word(&text), &address);
    text = chars_trim(text);
    struct chars module = native_take_parenthesis(&text);
    if (script->input->is_last_line && script->has_modules && !module.at) {
        input_cut_short(script->input);
        script->may_be_whole = false;
        return;
    }
    script->has_modules = module.at;
    const char *plus = text.length ? memrchr(text.at, '+', text.length) : NULL;
    if (plus && chars_start_with((struct chars){plus, (size_t)(text.at + text.length - plus)}, "+0x"))
        text.length = (size_t)(plus - text.at);
    if (chars_are(module, "inlined") || chars_are(module, "[unknown]"))
        module.length = 0;
    if (!script->chain.count && chars_start_with(module, "[kernel"))
        script->entry.state = STATE_KERNEL;
    struct chain_link link = {.site.name = text.length ? builder_string(script->builder, text)
                                                       : native_address_name(script->builder, address)};
    link.is_system = native_set_module(script->builder, &link.site, module);
    if (script->chain.count <= DEPTH_LIMIT)
        array_push(&script->chain, link);
}

static void take_link(struct script *script, struct chars line)
{
    if (!script->is_open)
        start_sample(script, &(struct perf_line){.pid = NO_NUMBER, .tid = NO_NUMBER});
    script->chain.count *= !script->has_own_code;
    script->has_own_code = false;
    script->has_chains = true;
    add_link(script, line);
}

/* The field srcline puts "  FILE:LINE" or "  MODULE[ADDRESS]" under each address. */
static bool take_position(struct script *script, struct chars line)
{
    if (!script->chain.count || !chars_start_with(line, "  ") || perf_line_parse(line).has_time)
        return false;
    line = chars_trim(line);
    native_take_parenthesis(&line);
    return native_parse_position(script->builder, line, &array_last(&script->chain)->site) ||
           (line.length && (line.at[line.length - 1] == ']' || line.at[line.length - 1] == '?'));
}

/* Mappings, forks and the like, which options such as --show-mmap-events add. */
static void take_side_record(struct script *script, struct chars text, const struct perf_line *line)
{
    const char *lost = "PERF_RECORD_LOST lost ", *at = memmem(text.at, text.length, lost, strlen(lost));
    int64_t count;
    if (at && line->has_time &&
        number_whole(chars_trim((struct chars){at + strlen(lost),
                                               (size_t)(text.at + text.length - at) - strlen(lost)}),
                     &count) &&
        count > 0)
        builder_event(script->builder, &(struct event){EVENT_MISSED_SAMPLES, find_track(script, line),
                                                       line->time_ns, .value = (uint64_t)count});
}

static void take_header(struct script *script, struct chars text)
{
    struct input *input = script->input;
    struct perf_line line = perf_line_parse(text);
    /* What is left of the last line may be of the chain above. */
    if (input->is_last_line && !script->may_be_whole && script->has_chains && is_blank(*text.at))
        script->is_open = false;
    finish_sample(script);
    if (contains(text, "PERF_RECORD_")) {
        take_side_record(script, text, &line);
    } else if (input->is_last_line && (script->has_chains || (script->has_modules && !line.code.length))) {
        input_cut_short(input);
    } else if (line.has_time ? script->has_samples && !script->has_times
                             : script->has_times || line.comm.length > PERF_COMM_BYTES) {
        input_reject_line(input, "'%.*s' is neither a sample like those before nor part of a call chain",
                          QUOTED(chars_trim(text)));
    } else {
        start_sample(script, &line);
        script->has_times = line.has_time;
        script->has_header = true;
        script->has_own_code = line.code.length;
        script->has_modules &= line.code.length || !script->has_samples || script->has_chains;
        if (line.code.length)
            add_link(script, line.code);
    }
}

static int read_perf(struct input *input, struct builder *builder)
{
    if (chars_start_with(input_peek(input, 8), "PERFILE2"))
        return input_fail(input, "this is perf's binary file; give judder the output of `perf script`");
    struct script script = {.input = input, .builder = builder, .has_modules = true};
    for (struct chars line; input_line(input, &line);) {
        bool is_empty = !chars_trim(line).length;
        if (contains(chars_trim(line), "\r")) {
            input_fail(input, "lines end in CR alone; save the file with LF or CRLF");
        } else if (is_empty && input->is_last_line && !script.may_be_whole) {
            input_cut_short(input);
        } else if (is_empty) {
            script.may_be_whole = true;
            if (!script.has_header) /* nothing else parts such samples */
                finish_sample(&script);
        } else if (is_link(line) && (*line.at == '\t' || (script.has_header && !script.has_own_code))) {
            script.may_be_whole = false;
            take_link(&script, line);
        } else if (*line.at == '\t' && !is_comment(chars_trim(line))) {
            input_reject_line(input, "a line of a call chain must start with an address, not '%.*s'",
                              QUOTED(chars_trim(line)));
        } else if (!is_comment(chars_trim(line)) && *line.at != '|' && !take_position(&script, line)) {
            take_header(&script, line);
            script.may_be_whole = script.has_own_code && !input->is_cut;
        }
    }
    script.is_open &= script.may_be_whole || !input->is_cut;
    finish_sample(&script);
    map_free(&script.tracks_by_name);
    array_free(&script.chain);
    return input->error;
}

const struct importer perf_importer = {"perf", recognises, .read = read_perf};

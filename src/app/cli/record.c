/* `judder record`: its options, and what it tells the user meanwhile. */
#include "record/record.h"

#include "analysis/loop_guess.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "sampling/sampler.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRESS_PERIOD_NS (250 * MILLISECOND_NS)
#define ERASE_LINE "\r\033[K"

enum record_option {
    OUTPUT,
    PROCESS,
    FRAME_ON,
    FRAME_CALL,
    DURATION,
    KEEP_SLOW,
    MAX_SIZE,
    SAVE_LAST,
    RATE,
    STATE,
    NO_SAMPLE,
    ALLOC,
    ALLOC_INTERVAL,
    LOCKS,
    JVM,
    CALLS,
    CALL_INCLUDE,
    CALL_EXCLUDE,
    CALL_DEPTH,
    CALL_MIN,
    LOSSLESS,
    CLOCK,
    DEBUG_FOLDER,
    DEBUGINFOD,
    LIVE,
    PORT,
    NO_OPEN,
};

static const struct command_option options[] = {
    [OUTPUT] = {{"output", "FILE", "where to write; the default is capture.judder"}, 'o'},
    [PROCESS] = {{"pid", "PID|NAME", "attach to a running program, until Ctrl-C"}, 'p'},
    [FRAME_ON] = {{"frame-on", "FUNCTION", "mark a frame at each call of this function"}, 0},
    [FRAME_CALL] = {{"frame-call", "FUNCTION", "make each call a frame, from entry to return"}, 0},
    [DURATION] = {{"duration", "D", "stop after this long, such as 30s; the program runs on"}, 0},
    [KEEP_SLOW] = {{"keep-slow", "D|auto", "keep detail only around longer frames, such as 20ms"}, 0},
    [MAX_SIZE] = {{"max-size", "BYTES", "cap the file, such as 64M; the worst spikes stay longest"}, 0},
    [SAVE_LAST] = {{"save-last", "D", "what SIGUSR1 or JUDDER_SAVE() keeps; the default is 10s"}, 0},
    [RATE] = {{"hz", "N", "stack samples a second, from 1 to 10000; the default is 1000"}, 0},
    [STATE] = {{"state", "running|blocked|any",
                "the default is any; with --jvm also BLOCKED, WAITING or TIMED_WAITING"},
               0},
    [NO_SAMPLE] = {{"no-sample", NULL, "take no samples, waits or faults"}, 0},
    [ALLOC] = {{"alloc", NULL, "record every allocation and free"}, 0},
    [ALLOC_INTERVAL] = {{"alloc-interval", "BYTES",
                         "or only one in this many bytes on average, such as 512K"},
                        0},
    [LOCKS] = {{"locks", NULL, "record waits for contended mutexes and read-write locks"}, 0},
    [JVM] = {{"jvm", NULL, "load an agent into each JVM, for Java's stacks, objects and locks"}, 0},
    [CALLS] = {{"calls", NULL, "make a zone of each call; build with -finstrument-functions"}, 0},
    [CALL_INCLUDE] = {{"call-include", "PATTERN", "only of these functions, such as 'World::*'; repeatable"},
                      0},
    [CALL_EXCLUDE] = {{"call-exclude", "PATTERN", "not of these functions, such as 'std::*'; repeatable"}, 0},
    [CALL_DEPTH] = {{"call-depth", "N", "only of calls up to this deep; main is at 1"}, 0},
    [CALL_MIN] = {{"call-min", "D", "only of calls that last at least this long, such as 10us"}, 0},
    [LOSSLESS] = {{"lossless", NULL, "make threads wait for the recorder rather than drop events"}, 0},
    [CLOCK] = {{"clock", "auto|monotonic", "monotonic never uses the time-stamp counter"}, 0},
    [DEBUG_FOLDER] = {{"debug-folder", "DIR", "look here first for separate debug files"}, 0},
    [DEBUGINFOD] = {{"debuginfod", NULL, "fetch missing debug files from DEBUGINFOD_URLS"}, 0},
    [LIVE] = {{"live", NULL, "watch the frames in the browser meanwhile"}, 0},
    [PORT] = {PORT_HELP, 0},
    [NO_OPEN] = {NO_OPEN_HELP, 0},
};

struct display {
    bool is_terminal, shows_line;
    int64_t next_line_ns;
    struct judder_progress progress;
    struct live *live;
};

typedef ARRAY(const char *) pattern_list;

struct request {
    struct judder_record_options record;
    pattern_list includes, excludes;
    struct live live;
};

/* Returns the whole list, which ends with NULL. */
static const char *const *add_pattern(pattern_list *list, const char *pattern)
{
    array_extend(list, MAX(list->count, 1) + 1);
    list->items[list->count - 2] = pattern;
    return list->items;
}

static int set_value(struct request *request, enum record_option option, const char *value)
{
    struct judder_record_options *record = &request->record;
    int choice = 0, rc = 0;
    uint64_t hz = 0;
    struct live *live = &request->live;
    switch (option) {
    case PROCESS:
        record->process = value;
        break;
    case FRAME_ON:
        record->frame_on = value;
        break;
    case FRAME_CALL:
        record->frame_call = value;
        break;
    case RATE:
        rc = parse_whole_number(value, 1, HIGHEST_HZ, &hz);
        record->hz = (uint32_t)hz;
        break;
    case STATE:
        rc = parse_choice(
            value,
            (const char *const[]){"any", "running", "blocked", "BLOCKED", "WAITING", "TIMED_WAITING", NULL},
            &choice);
        record->states = strcmp(value, "BLOCKED") ? (uint32_t)choice : JUDDER_STATE_JAVA_BLOCKED;
        break;
    case DEBUG_FOLDER:
        record->debug_folder = value;
        break;
    case DEBUGINFOD:
        record->flags |= JUDDER_RECORD_DEBUGINFOD;
        break;
    case LIVE:
        live->is_wanted = true;
        break;
    case PORT:
        return viewer_set_port(&live->viewer, value);
    case NO_OPEN:
        live->viewer.opens_no_browser = true;
        break;
    case OUTPUT:
        record->output = value;
        break;
    case DURATION:
        return parse_positive_duration(value, &record->duration_ns);
    case KEEP_SLOW:
        record->keep_slow_ns = JUDDER_KEEP_SLOW_AUTO;
        rc = strcmp(value, "auto") ? parse_positive_duration(value, &record->keep_slow_ns) : 0;
        return rc < 0 ? fail(rc, "%s; or give auto", error_message()) : 0;
    case MAX_SIZE:
        rc = parse_size(value, &record->max_bytes);
        record->max_bytes = MAX(record->max_bytes, 1); /* 0 would be no cap */
        break;
    case SAVE_LAST:
        return parse_positive_duration(value, &record->save_last_ns);
    case LOSSLESS:
        record->flags |= JUDDER_RECORD_LOSSLESS;
        break;
    case NO_SAMPLE:
        record->flags |= JUDDER_RECORD_NO_SAMPLING;
        break;
    case ALLOC:
        record->flags |= JUDDER_RECORD_ALLOCATIONS;
        break;
    case ALLOC_INTERVAL:
        record->flags |= JUDDER_RECORD_ALLOCATIONS;
        return parse_size(value, &record->alloc_interval_bytes);
    case LOCKS:
        record->flags |= JUDDER_RECORD_LOCKS;
        break;
    case JVM:
        record->flags |= JUDDER_RECORD_JVM;
        break;
    case CALLS:
        record->flags |= JUDDER_RECORD_CALLS;
        break;
    case CALL_INCLUDE:
        record->call_includes = add_pattern(&request->includes, value);
        break;
    case CALL_EXCLUDE:
        record->call_excludes = add_pattern(&request->excludes, value);
        break;
    case CALL_DEPTH:
        return parse_whole_number(value, 1, DEPTH_LIMIT, &record->call_depth);
    case CALL_MIN:
        record->flags |= JUDDER_RECORD_CALLS;
        return parse_duration(value, &record->call_min_ns);
    case CLOCK:
        rc = parse_choice(value, (const char *const[]){"auto", "monotonic", NULL}, &choice);
        record->flags &= ~(uint64_t)JUDDER_RECORD_MONOTONIC_CLOCK;
        record->flags |= choice ? JUDDER_RECORD_MONOTONIC_CLOCK : 0;
        break;
    }
    return rc;
}

static int set_option(void *context, size_t option, const char *value)
{
    int rc = set_value(context, (enum record_option)option, value);
    return rc < 0 ? fail(rc, "--%s: %s", options[option].help.name, error_message()) : 0;
}

static void erase_line(struct display *display)
{
    if (display->shows_line)
        fputs(ERASE_LINE, stderr);
    display->shows_line = false;
}

static void show_progress(void *context, const struct judder_progress *progress)
{
    struct display *display = context;
    display->progress = *progress;
    live_show(display->live);
    /* A background job that writes to its terminal may be stopped for it. */
    if (!display->is_terminal || progress->elapsed_ns < display->next_line_ns ||
        tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    display->next_line_ns = progress->elapsed_ns + PROGRESS_PERIOD_NS;
    display->shows_line = true;
    /* The cursor goes back to the margin, so that the program's own output replaces the line. */
    fprintf(stderr, ERASE_LINE "judder: %.1f s, %s marks, %s zones, %s samples, %s%s\r",
            (double)progress->elapsed_ns / SECOND_NS, spell_count(progress->marks).text,
            spell_count(progress->zones).text, spell_count(progress->samples).text,
            spell_size(progress->file_bytes).text, progress->dropped_events ? ", dropping" : "");
}

static int wants_pause(void *context)
{
    return live_wants_pause(((const struct display *)context)->live);
}

static void show_warning(void *context, const char *message)
{
    char *escaped = text_escape(message);
    erase_line(context);
    fprintf(stderr, "judder: warning: %s\n", escaped);
    free(escaped);
}

static void tell_how_to_get_frames(struct capture *capture)
{
    char *functions = loop_guess(capture), *escaped = text_escape(functions ? functions : "");
    fprintf(stderr,
            "judder: no frames: the program marked and presented none; name its loop with --frame-on "
            "FUNCTION%s%s\n",
            functions ? ", such as " : "", escaped);
    free(escaped);
    free(functions);
}

/* Returns how many frames there are. */
static size_t describe_frames(const char *path)
{
    struct capture *capture;
    struct selection selection;
    size_t count = 0;
    if (capture_open(&capture, path) < 0)
        return 0;
    if (selection_make(&selection, capture, &(struct query){0}, true) >= 0) {
        size_t worst = selection_worst(&selection);
        count = selection.numbers.count;
        if (count)
            fprintf(stderr, "judder: %s frame%s; the worst is frame %zu, at %s\n", spell_count(count).text,
                    plural(count), worst,
                    spell_duration(selected_frame(&selection, worst)->duration_ns).text);
        else
            tell_how_to_get_frames(capture);
        selection_free(&selection);
    }
    capture_close(capture);
    return count;
}

static void show_summary(const char *path, const struct judder_progress *progress)
{
    char *unambiguous = string_format("%s%s", path[0] == '-' ? "./" : "", path);
    char *word = text_shell_word(unambiguous), *file = text_escape(word);
    fprintf(stderr, "judder: recorded %s, %s zone%s and %s sample%s (%s missed) to %s (%s)\n",
            spell_duration(progress->elapsed_ns).text, spell_count(progress->zones).text,
            plural(progress->zones), spell_count(progress->samples).text, plural(progress->samples),
            spell_count(progress->missed_samples).text, file, spell_size(progress->file_bytes).text);
    /* A pipe cannot be read back. */
    struct stat output;
    if (!stat(unambiguous, &output) && S_ISREG(output.st_mode)) {
        bool has_frames = describe_frames(unambiguous), has_paths = progress->zones || progress->samples;
        fprintf(stderr, "judder: next, try: judder %s %s\n",
                has_frames ? (has_paths ? "why" : "frames") : (has_paths ? "stats" : "info"), file);
    }
    free(file);
    free(word);
    free(unambiguous);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* A recording that keeps everything has nothing to save. Unlike SIG_IGN, a handler is not handed down. */
static void survive_wishes_to_save(void)
{
    if (signal(SIGUSR1, do_nothing) == SIG_IGN)
        signal(SIGUSR1, SIG_IGN);
}

static int run(struct judder_record_options record, struct live *live)
{
    struct display display = {
        .is_terminal = isatty(STDERR_FILENO), .next_line_ns = PROGRESS_PERIOD_NS, .live = live};
    record.on_progress = show_progress;
    record.on_warning = show_warning;
    record.wants_pause = wants_pause;
    record.context = &display;
    /* Attaching takes three descriptors for each thread and processor. No program inherits this limit. */
    struct rlimit files;
    if (record.process && !getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    survive_wishes_to_save();
    int status = 0, rc = live_prepare(live, record.output);
    rc = rc < 0 ? rc : record_run(&record, &status);
    erase_line(&display);
    if (rc < 0)
        status = complain();
    else if (display.is_terminal)
        show_summary(record.output, &display.progress);
    live_finish(live, display.is_terminal);
    return status;
}

static int run_record(const struct command *command, int argc, char **argv)
{
    struct request request = {.record = {.size = sizeof request.record, .output = "capture.judder"}};
    int first_operand = arguments_parse(command, argc, argv, set_option, &request);
    if (first_operand == argc && !request.record.process)
        first_operand = fail(-EINVAL, "name a program to record: judder record -- ./game");
    request.record.command = (const char *const *)argv + MAX(first_operand, 0);
    int status = first_operand > 0 ? run(request.record, &request.live) : first_operand ? complain() : 0;
    array_free(&request.includes);
    array_free(&request.excludes);
    return status;
}

struct command command_record(void)
{
    struct command command = {.name = "record",
                              .operands = "(-- COMMAND... | -p PID|NAME)",
                              .purpose = "record a program",
                              .operand_ends_options = true,
                              .run = run_record};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        array_push(&command.options, options[i]);
    return command;
}

/* `judder record`: its options, and what it tells the user meanwhile. */
#include "record/record.h"

#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "app/cli/live.h"
#include "app/cli/progress_line.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "output/report/report.h"
#include "record/sources/sampler/sampler.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHOWN_CAUSES = 3
};

struct display {
    struct progress_line line;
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

static int set_keep_slow(void *target, const char *value)
{
    struct request *request = target;
    request->record.keep_slow_ns = JUDDER_KEEP_SLOW_AUTO;
    int rc = strcmp(value, "auto") ? parse_positive_duration(value, &request->record.keep_slow_ns) : 0;
    return rc < 0 ? fail(rc, "%s; or give auto", error_message()) : 0;
}

static int set_max_size(void *target, const char *value)
{
    struct request *request = target;
    int rc = parse_size(value, &request->record.max_bytes);
    request->record.max_bytes = MAX(request->record.max_bytes, 1); /* 0 would be no cap */
    return rc;
}

static int set_hz(void *target, const char *value)
{
    struct request *request = target;
    uint64_t hz = 0;
    int rc = parse_whole_number(value, 1, HIGHEST_HZ, &hz);
    request->record.hz = (uint32_t)hz;
    return rc;
}

static const char *const state_names[] = {"any",     "running",       "blocked", "BLOCKED",
                                          "WAITING", "TIMED_WAITING", NULL};

static int set_state(void *target, const char *value)
{
    struct request *request = target;
    int choice = 0, rc = parse_choice(value, state_names, &choice);
    request->record.states = strcmp(value, "BLOCKED") ? (uint32_t)choice : JUDDER_STATE_JAVA_BLOCKED;
    return rc;
}

static int set_alloc_interval(void *target, const char *value)
{
    struct request *request = target;
    request->record.flags |= JUDDER_RECORD_ALLOCATIONS;
    return parse_size(value, &request->record.alloc_interval_bytes);
}

static int set_call_include(void *target, const char *value)
{
    struct request *request = target;
    request->record.call_includes = add_pattern(&request->includes, value);
    return 0;
}

static int set_call_exclude(void *target, const char *value)
{
    struct request *request = target;
    request->record.call_excludes = add_pattern(&request->excludes, value);
    return 0;
}

static int set_call_min(void *target, const char *value)
{
    struct request *request = target;
    request->record.flags |= JUDDER_RECORD_CALLS;
    return parse_duration(value, &request->record.call_min_ns);
}

static const char *const clock_names[] = {"auto", "monotonic", NULL};

static int set_clock(void *target, const char *value)
{
    struct request *request = target;
    int choice = 0, rc = parse_choice(value, clock_names, &choice);
    request->record.flags &= ~(uint64_t)JUDDER_RECORD_MONOTONIC_CLOCK;
    request->record.flags |= choice ? JUDDER_RECORD_MONOTONIC_CLOCK : 0;
    return rc;
}

static const struct option_spec options[] = {
    {"output", "FILE", "where to write; the default is capture.judder", .letter = 'o',
     STORE_BORROWED_TEXT(request, record.output)},
    {"pid", "PID|NAME", "attach to a running program, until Ctrl-C", .letter = 'p',
     STORE_BORROWED_TEXT(request, record.process)},
    {"frame-on", "FUNCTION", "mark a frame at each call of this function",
     STORE_BORROWED_TEXT(request, record.frame_on)},
    {"frame-call", "FUNCTION", "make each call a frame, from entry to return",
     STORE_BORROWED_TEXT(request, record.frame_call)},
    {"duration", "D", "stop after this long, such as 30s; the program runs on",
     STORE_POSITIVE_DURATION(request, record.duration_ns)},
    {"keep-slow", "D|auto", "keep detail only around longer frames, such as 20ms", .set = set_keep_slow},
    {"max-size", "BYTES", "cap the file, such as 64M; the worst spikes stay longest", .set = set_max_size},
    {"save-last", "D", "what SIGUSR1 or JUDDER_SAVE() keeps; the default is 10s",
     STORE_POSITIVE_DURATION(request, record.save_last_ns)},
    {"hz", "N", "stack samples a second, from 1 to 10000; the default is 1000, or less with --jvm",
     .set = set_hz},
    {"state", "running|blocked|any", "the default is any; with --jvm also BLOCKED, WAITING or TIMED_WAITING",
     .set = set_state, .choices = state_names},
    {"no-sample", NULL, "take no samples, waits or faults",
     STORE_BITS(request, record.flags, JUDDER_RECORD_NO_SAMPLING)},
    {"keep-interpreter", NULL, "leave an interpreter's own functions in the stacks of its scripts",
     STORE_BITS(request, record.flags, JUDDER_RECORD_INTERPRETER_STACKS)},
    {"no-scripts", NULL, "give stacks only native functions, and read none of a script's",
     STORE_BITS(request, record.flags, JUDDER_RECORD_NO_SCRIPTS)},
    {"alloc", NULL, "record every allocation and free",
     STORE_BITS(request, record.flags, JUDDER_RECORD_ALLOCATIONS)},
    {"alloc-interval", "BYTES", "or only one in this many bytes on average, such as 512K",
     .set = set_alloc_interval},
    {"locks", NULL, "record waits for contended mutexes and read-write locks",
     STORE_BITS(request, record.flags, JUDDER_RECORD_LOCKS)},
    {"gpu", NULL, "measure the GPU's time for each frame and pass, in OpenGL and Vulkan",
     STORE_BITS(request, record.flags, JUDDER_RECORD_GPU_TIME)},
    {"jvm", NULL, "load an agent into each JVM, for Java's stacks, objects and locks",
     STORE_BITS(request, record.flags, JUDDER_RECORD_JVM)},
    {"calls", NULL, "make a zone of each call; build with -finstrument-functions",
     STORE_BITS(request, record.flags, JUDDER_RECORD_CALLS)},
    {"call-include", "PATTERN", "only of these functions, such as 'World::*'; repeatable",
     .set = set_call_include},
    {"call-exclude", "PATTERN", "not of these functions, such as 'std::*'; repeatable",
     .set = set_call_exclude},
    {"call-depth", "N", "only of calls up to this deep; main is at 1",
     STORE_NUMBER(request, record.call_depth, 1, DEPTH_LIMIT)},
    {"call-min", "D", "only of calls that last at least this long, such as 10us", .set = set_call_min},
    {"lossless", NULL, "make threads wait for the recorder rather than drop events",
     STORE_BITS(request, record.flags, JUDDER_RECORD_LOSSLESS)},
    {"clock", "auto|monotonic", "monotonic never uses the time-stamp counter", .set = set_clock,
     .choices = clock_names},
    {"debug-folder", "DIR", "look here first for separate debug files",
     STORE_BORROWED_TEXT(request, record.debug_folder)},
    {"debuginfod", NULL, "fetch missing debug files from DEBUGINFOD_URLS",
     STORE_BITS(request, record.flags, JUDDER_RECORD_DEBUGINFOD)},
    {"live", NULL, "watch the frames in the browser meanwhile", STORE_FLAG(request, live.is_wanted)},
    {0},
};

static void show_progress(void *context, const struct judder_progress *progress)
{
    struct display *display = context;
    display->progress = *progress;
    live_show(display->live);
    progress_line_show(&display->line, progress);
}

static int wants_pause(void *context)
{
    return live_wants_pause(((const struct display *)context)->live);
}

static void show_warning(void *context, const char *message)
{
    char *escaped = text_escape(message);
    progress_line_erase(&((struct display *)context)->line);
    fprintf(stderr, "judder: warning: %s\n", escaped);
    free(escaped);
}

/* What `why` says, cut short. Its warnings have been given while recording. */
static void show_causes(const char *path, const char *file)
{
    struct capture *capture;
    if (capture_open(&capture, path) < 0)
        return;
    fputc('\n', stderr);
    report_run(&why_report, capture, &(struct query){.limit = SHOWN_CAUSES}, stderr, NULL);
    fprintf(stderr, "For more: judder why %s, or in the browser: judder view %s\n", file, file);
    capture_close(capture);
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
    if (!stat(unambiguous, &output) && S_ISREG(output.st_mode))
        show_causes(unambiguous, file);
    free(file);
    free(word);
    free(unambiguous);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* A recording that keeps everything has nothing to save. Unlike SIG_IGN, a handler is not handed down. */
static void survive_requests_to_save(void)
{
    if (signal(SIGUSR1, do_nothing) == SIG_IGN)
        signal(SIGUSR1, SIG_IGN);
}

/* A shell tells a death from an exit: only the first ends its loop after Ctrl-C. Process 1 survives this. */
static void die_of(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's, and a crash reporter ignores limits */
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
}

static int run(struct judder_record_options record, struct live *live)
{
    struct display display = {progress_line_for(&record), .live = live};
    bool is_terminal = isatty(STDERR_FILENO);
    record.on_progress = show_progress;
    record.on_warning = show_warning;
    record.wants_pause = live->is_wanted ? wants_pause : NULL;
    record.context = &display;
    /* Attaching takes three descriptors for each thread and processor. No program inherits this limit. */
    struct rlimit files;
    if (record.process && !getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    survive_requests_to_save();
    int status = 0, deadly_signal = 0, rc = live_prepare(live, record.output);
    rc = rc < 0 ? rc : record_run(&record, &status, &deadly_signal);
    progress_line_erase(&display.line);
    if (rc < 0)
        status = complain();
    else if (is_terminal)
        show_summary(record.output, &display.progress);
    live_finish(live, is_terminal);
    if (rc >= 0 && deadly_signal)
        die_of(deadly_signal);
    return status;
}

static int run_record(const struct command *command, int argc, char **argv)
{
    struct request request = {.record = {.size = sizeof request.record, .output = "capture.judder"}};
    int first_operand = arguments_parse(command, argc, argv, &request, NULL);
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
    command_add_options(&command, options, 0);
    command_add_options(&command, viewer_options, offsetof(struct request, live.viewer));
    return command;
}

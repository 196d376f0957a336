/* The present calls of processes that lack the hooks, as a source of marks. */
#include "os/procfs.h"
#include "record/launch/code_lookout.h"
#include "record/sources/presents/sweeps.h"
#include "record/sources/source.h"

struct presents {
    struct recording *recording;
    struct code_lookout lookout;
    struct module_set *modules;
    ARRAY(struct swept_process) processes;
    bool has_advised, has_told_of_rest;
};

static int open_presents(struct recording *recording, void **self)
{
#ifndef __x86_64__
    return 0;
#endif
    /* A named function outranks present calls, and may need the debug registers. */
    if (watched_function(recording->options) || recording->options->flags & JUDDER_RECORD_NO_SAMPLING)
        return 0;
    struct presents *presents = *self = memory_zeroed(1, sizeof *presents);
    presents->recording = recording;
    presents->modules = module_set_new();
    return 0;
}

static void begin_presents(void *self)
{
    struct recording *recording = ((struct presents *)self)->recording;
    recording->can_watch_presents = !recording->reach.perf_errno;
}

static void write_event(struct recording *recording, pid_t tid, struct event event)
{
    event.time_ns -= recording->timebase.origin_ns;
    event.track = sampled_track(recording->pipeline.sampled, tid, event.time_ns);
    if (event.track)
        writer_event(recording->pipeline.writer, &event);
}

static void write_mark(void *context, pid_t tid, int64_t time_ns)
{
    struct recording *recording = context;
    recording->has_watched_presents = true;
    write_event(recording, tid, (struct event){EVENT_MARK, .time_ns = time_ns, .value = MARK_PRESENT});
}

/* Just inside the marks on either side, whose other frames are sound. */
static void write_loss(void *context, pid_t tid, int64_t start_ns, int64_t end_ns, uint64_t marks)
{
    const int64_t margin_ns = MIN(2 * (int64_t)STEP_NS, (end_ns - start_ns) / 2);
    write_event(context, tid,
                (struct event){EVENT_DROPPED_MARKS, .time_ns = start_ns + margin_ns,
                               .duration_ns = end_ns - start_ns - 2 * margin_ns, .value = marks});
}

/* What is left is ptrace, which a program can notice and die of. So it takes an option. */
static void advise(struct presents *presents, const struct swept_process *process, const char *obstacle)
{
    const char *function =
        presents->has_advised ? NULL
                              : present_functions_guess(&process->functions, presents->modules, process->pid);
    if (!function)
        return;
    presents->has_advised = true;
    recording_warn(
        presents->recording,
        string_format("the present calls of %s mark no frames, since %s; `--frame-on %s` watches them "
                      "with ptrace",
                      procfs_name(process->pid, process->pid).text, obstacle, function));
}

static void tell_of_rest(struct presents *presents, const struct swept_process *process)
{
    array_each (thread, &process->threads) {
        if (!thread->presenter.rest_until_ns || presents->has_told_of_rest)
            continue;
        presents->has_told_of_rest = true;
        recording_warn(
            presents->recording,
            string_format("%s presents over %d times a second, so only some of its frames are marked; "
                          "`--frame-on %s` marks all, and slows it down",
                          procfs_name(process->pid, process->pid).text, HIGHEST_PRESENT_HZ,
                          thread->presenter.call.function.name));
    }
}

static int64_t limit_of(const struct recording *recording)
{
    return recording->timebase.origin_ns + timebase_limit_ns(&recording->timebase);
}

static void drop_process(struct presents *presents, struct swept_process *process)
{
    swept_process_close(process);
    *process = presents->processes.items[--presents->processes.count];
}

static void examine_process(void *self, pid_t pid)
{
    struct presents *presents = self;
    uint64_t image = procfs_image_signature(pid);
    if (!image || image == IMAGE_IN_EXEC)
        return;
    struct swept_process *process = NULL;
    array_each (known, &presents->processes)
        process = known->pid == pid ? known : process;
    if (process && process->image != image) {
        drop_process(presents, process);
        process = NULL;
    }
    if (!process) {
        array_push(&presents->processes,
                   (struct swept_process){pid, image, .is_attached = presents->recording->running_pid});
        process = array_last(&presents->processes);
    }
    bool may_present = swept_process_refresh(process, presents->modules);
    if (may_present && !presents->recording->can_watch_presents)
        advise(presents, process, "perf events are denied");
    if (!may_present || !presents->recording->can_watch_presents)
        drop_process(presents, process);
}

static void take_hits(struct presents *presents)
{
    const struct present_output output = {write_mark, write_loss, presents->recording};
    array_each (process, &presents->processes)
        swept_process_take_hits(process, limit_of(presents->recording), &output);
}

static int64_t take_presents(void *self)
{
    struct presents *presents = self;
    struct recording *recording = presents->recording;
    int64_t rest_ns = LONGEST_REST_NS;
    take_hits(presents); /* before an exec is noticed */
    if (recording->can_watch_presents || !presents->has_advised)
        code_lookout_look(&presents->lookout, &recording->launch, examine_process, presents);
    for (size_t i = presents->processes.count; i--;) {
        struct swept_process *process = &presents->processes.items[i];
        bool goes_on = swept_process_advance(process, presents->modules);
        if (process->error && !process->has_failed)
            advise(presents, process, "no perf breakpoint can be set");
        process->has_failed = process->error;
        tell_of_rest(presents, process);
        if (process->threads.count || process->next_step_ns < limit_of(recording) + QUIET_REST_NS)
            rest_ns = QUIET_REST_NS;
        if (!goes_on)
            drop_process(presents, process);
    }
    return rest_ns;
}

static int finish_presents(void *self)
{
    struct presents *presents = self;
    const struct present_output output = {write_mark, write_loss, presents->recording};
    take_hits(presents);
    array_each (process, &presents->processes)
        array_each (thread, &process->threads)
            presenter_end_rest(&thread->presenter, limit_of(presents->recording), &output);
    return 0;
}

static void close_presents(void *self)
{
    struct presents *presents = self;
    while (presents->processes.count)
        drop_process(presents, presents->processes.items);
    array_free(&presents->processes);
    code_lookout_free(&presents->lookout);
    module_set_free(presents->modules);
    free(presents);
}

const struct record_source presents_source = {
    .open = open_presents,
    .begin = begin_presents,
    .round = take_presents,
    .finish = finish_presents,
    .close = close_presents,
};

#include "record/sources/presents/sweeps.h"

#include "base/units.h"
#include "os/procfs.h"

#include <errno.h>

/* The steps of the first sweeps double in length, which finds fast loops soon and slow ones at all. */
#define FIRST_STEP_NS (40 * MILLISECOND_NS)
#define LATER_STEP_NS (120 * MILLISECOND_NS)
/* After this long, a program may have changed its function or thread. */
#define SILENCE_NS (250 * MILLISECOND_NS)
#define REST_NS SECOND_NS

enum {
    FIRST_SWEEPS = 4,
    THREADS_PER_SWEEP = 64, /* each takes five descriptors and two pages of locked memory */
};

static bool find_functions(struct swept_process *process, struct module_set *modules)
{
    present_functions_find(&process->functions, modules, process->pid, process->is_attached);
    return process->functions.all.count;
}

/* Threads come and go, and those of another user are not ours to watch. */
static void note_error(struct swept_process *process, int rc)
{
    if (rc && rc != -ESRCH && rc != -EACCES && rc != -EPERM)
        process->error = rc;
}

static bool has_thread(const struct swept_process *process, pid_t tid)
{
    array_each (thread, &process->threads)
        if (thread->presenter.breakpoints.tid == tid)
            return true;
    return false;
}

static void begin_sweep(struct swept_process *process)
{
    present_functions_find_devices(&process->functions, process->pid);
    pid_array tids = {0};
    procfs_list_threads(process->pid, &tids);
    for (size_t i = 0; i < MIN(tids.count, THREADS_PER_SWEEP); i++) {
        pid_t tid = tids.items[process->next_thread++ % tids.count];
        struct swept_thread thread = {0};
        if (has_thread(process, tid))
            continue;
        int rc = presenter_open(&thread.presenter, tid);
        note_error(process, rc);
        if (!rc)
            array_push(&process->threads, thread);
    }
    array_free(&tids);
    array_each (thread, &process->threads)
        thread->is_sweeping = true;
    process->is_sweeping = true;
}

static void drop_threads(struct swept_process *process)
{
    size_t kept = 0;
    array_each (thread, &process->threads) {
        struct presenter *presenter = &thread->presenter;
        note_error(process, presenter->error);
        if ((!thread->is_sweeping && presenter->stage == PRESENTER_UNKNOWN) ||
            (!presenter->rest_until_ns && thread_breakpoints_are_spent(&presenter->breakpoints)))
            presenter_close(presenter);
        else
            process->threads.items[kept++] = *thread;
    }
    process->threads.count = kept;
}

static bool is_presenting(const struct swept_process *process, int64_t now_ns)
{
    array_each (thread, &process->threads)
        if (thread->presenter.marked_ns > now_ns - SILENCE_NS || thread->presenter.rest_until_ns)
            return true;
    return false;
}

bool swept_process_refresh(struct swept_process *process, struct module_set *modules)
{
    /* A program loads its driver just before it first presents. */
    if (!is_presenting(process, monotonic_ns())) {
        process->sweeps = 0;
        process->next_step_ns =
            MIN(process->next_step_ns, monotonic_ns() + (process->is_sweeping ? FIRST_STEP_NS : 0));
    }
    return find_functions(process, modules);
}

static void step(struct swept_process *process, struct module_set *modules, int64_t now_ns)
{
    if (!process->is_sweeping && process->sweeps >= FIRST_SWEEPS) {
        process->next_step_ns = now_ns + LATER_STEP_NS;
        if (is_presenting(process, now_ns))
            return;
        /* A library that is loaded again elsewhere leaves the size of the code as it was. */
        if (process->threads.count)
            find_functions(process, modules);
    }
    if (!process->is_sweeping)
        begin_sweep(process);
    bool goes_on = false;
    array_each (thread, &process->threads) {
        thread->is_sweeping = thread->is_sweeping && presenter_sweep(&thread->presenter, &process->functions);
        goes_on |= thread->is_sweeping;
    }
    drop_threads(process);
    process->sweeps += process->is_sweeping && !goes_on;
    process->is_sweeping = goes_on;
    bool is_early = process->sweeps < FIRST_SWEEPS;
    process->next_step_ns =
        monotonic_ns() +
        (goes_on ? (is_early ? FIRST_STEP_NS << process->sweeps : LATER_STEP_NS) : (is_early ? 0 : REST_NS));
}

void swept_process_take_hits(struct swept_process *process, int64_t until_ns,
                             const struct present_output *output)
{
    array_each (thread, &process->threads)
        presenter_take_hits(&thread->presenter, &process->functions, until_ns, output);
}

bool swept_process_advance(struct swept_process *process, struct module_set *modules)
{
    array_each (thread, &process->threads) {
        if (thread->presenter.stage != PRESENTER_CHECKED)
            continue;
        /* The Vulkan layer may have brought the hooks since the last look. */
        if (!find_functions(process, modules))
            return false;
        presenter_start_marking(&thread->presenter);
    }
    int64_t now_ns = monotonic_ns();
    if (now_ns < process->next_step_ns)
        return true;
    step(process, modules, now_ns);
    return process->threads.count || procfs_image_signature(process->pid) == process->image;
}

void swept_process_close(struct swept_process *process)
{
    array_each (thread, &process->threads)
        presenter_close(&thread->presenter);
    array_free(&process->threads);
    array_free(&process->functions.all);
}

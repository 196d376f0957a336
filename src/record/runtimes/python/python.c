/* CPython's row. It reads a thread's frames as soon as it can after each sample, and judges how much they
 * tell of that. */
#include "base/units.h"
#include "os/procfs.h"
#include "record/runtimes/python/frames.h"
#include "record/runtimes/python/threads.h"
#include "record/runtimes/python/weave.h"
#include "record/runtimes/runtimes.h"
#include "record/scripts/memory_blocks.h"

#include <sys/syscall.h>

/* Frames that are read this near to a sample show its callers. */
#define NEAR_NS (1500 * MICROSECOND_NS)
/* So do frames that were there both before and after it, within this. */
#define AROUND_NS (12 * MILLISECOND_NS)
#define NAMING_NS SECOND_NS

enum {
    SEARCH_SHARE_DIVISOR = 50,
    INSTRUCTION_BYTES = 32, /* at most, with its inline cache */
};

#define SEARCH_BURST_NS (20 * MILLISECOND_NS)

struct sighting {
    ARRAY(struct read_frame) frames;
    int64_t time_ns;
};

struct python_thread {
    struct sighting latest, earlier; /* the latter is from before the latest sample */
    int64_t named_ns;
    uint64_t name_object;
};

struct python {
    const struct script_host *host;
    struct python_threads states;
    struct python_frames frames;
    struct ordered_map threads;  /* by serial */
    struct python_weaver weaver; /* the unwinder's */
};

static void *open_python(const struct script_host *host)
{
    const struct python_layout *layout = host->layout;
    struct python *python = memory_zeroed(1, sizeof *python);
    *python = (struct python){
        host,
        {layout->runtime + host->bias, .searches = {SEARCH_BURST_NS, .share_divisor = SEARCH_SHARE_DIVISOR}},
        {.codes.places = host->places},
        .weaver = python_weaver_of(host)};
    return python;
}

static void remove_thread(struct python *python, struct python_thread *thread)
{
    array_free(&thread->latest.frames);
    array_free(&thread->earlier.frames);
    ordered_map_remove(&python->threads, thread);
}

static void forget_thread(void *self, uint32_t serial)
{
    struct python *python = self;
    struct python_thread *thread = ordered_map_find(&python->threads, 0, serial);
    if (thread)
        remove_thread(python, thread);
}

static void close_python(void *self)
{
    struct python *python = self;
    ordered_map_each (struct python_thread, thread, &python->threads)
        remove_thread(python, thread);
    ordered_map_free(&python->threads);
    python_threads_free(&python->states);
    python_frames_free(&python->frames);
    python_weaver_free(&python->weaver);
    free(python);
}

/* The `threading` module starts each of its threads in a method of the object that has the name. */
static char *read_new_name(struct python_memory memory, struct python_thread *thread,
                           const struct python_frame *root)
{
    const char *dot = strrchr(root->code->name, '.');
    if (strcmp(dot ? dot + 1 : root->code->name, "_bootstrap") != 0 || !strstr(root->code->file, "threading"))
        return NULL;
    uint64_t self =
        python_untagged(remote_word(memory.tid, root->address + memory.layout->offsets.frame.locals));
    uint64_t name = python_attribute(memory, self, "_name");
    if (name == thread->name_object)
        return NULL;
    thread->name_object = name;
    return python_string(memory, name, &(struct remote_extent){0});
}

static struct read_frame summary_of(struct python *python, const struct python_frame *frame)
{
    const struct python_layout *layout = python->host->layout;
    struct python_code *code = frame->code;
    return (struct read_frame){python_code_place(&python->frames.codes, code, layout->minor, frame->offset),
                               code->serial,
                               frame->is_entry,
                               code->is_hidden,
                               frame->is_mentioned,
                               {frame->bytecode, code->bytecode.bytes},
                               {frame->address, frame->object_bytes}};
}

static struct python_thread *look(struct python *python, struct script_moment *moment)
{
    struct python_memory memory = {python->host->layout, moment->tid};
    struct python_thread *thread =
        ordered_map_find(&python->threads, 0, moment->thread)
            ?: ordered_map_add(&python->threads, 0, moment->thread, sizeof *thread);
    if (thread->latest.time_ns <= moment->time_ns)
        array_swap(&thread->latest, &thread->earlier);
    uint64_t state = python_threads_find(&python->states, memory, moment->inner_tid);
    python_frame_array *frames = &python->frames.frames;
    frames->count = thread->latest.frames.count = 0;
    int64_t now_ns = thread->latest.time_ns = monotonic_ns();
    if (state)
        python_frames_read(&python->frames, memory, state);
    array_each (frame, frames)
        array_push(&thread->latest.frames, summary_of(python, frame));
    if (frames->count && now_ns - thread->named_ns >= NAMING_NS) {
        thread->named_ns = now_ns;
        moment->thread_name = read_new_name(memory, thread, frames->items);
    }
    return thread;
}

static size_t count_lasting(const struct python_thread *thread, int64_t sample_ns)
{
    const struct sighting *after = &thread->latest, *before = &thread->earlier;
    if (after->time_ns - sample_ns > AROUND_NS || sample_ns - before->time_ns > AROUND_NS)
        return 0;
    size_t count = 0;
    while (count < MIN(after->frames.count, before->frames.count) &&
           after->frames.items[count].code == before->frames.items[count].code)
        count++;
    return count;
}

static struct read_stack copy_sighting(const struct sighting *sighting, struct read_frame *into,
                                       int64_t sample_ns, size_t lasting_count)
{
    size_t count = sighting->frames.count;
    for (size_t i = 0; i < count; i++)
        into[i] = sighting->frames.items[i];
    return (struct read_stack){into, count,
                               llabs(sighting->time_ns - sample_ns) <= NEAR_NS ? count : lasting_count};
}

/* Of a thread in the kernel no register is known, but the calls on the way there have saved them. */
static bool is_saved_in(const struct python_frame *frame, struct stack_copy stack)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= stack.length; at += sizeof(uint64_t))
        if (word_at(stack.bytes, at) - (frame->bytecode + frame->offset) <= INSTRUCTION_BYTES)
            return true;
    return false;
}

/* The frames of a wait would charge CPU time to a function that only sleeps. */
static bool is_running(const struct script_moment *moment)
{
    return !procfs_system_call(moment->pid, moment->tid, &(struct system_call){0});
}

static void *read_python(void *self, struct script_moment *moment)
{
    struct python *python = self;
    struct python_thread *thread = look(python, moment);
    const python_frame_array *frames = &python->frames.frames;
    struct python_reading *reading = memory_zeroed(
        1, sizeof *reading + (frames->count + thread->earlier.frames.count) * sizeof *reading->frames);
    size_t lasting_count = count_lasting(thread, moment->time_ns);
    reading->after = copy_sighting(&thread->latest, reading->frames, moment->time_ns, lasting_count);
    reading->before = copy_sighting(&thread->earlier, reading->frames + frames->count, moment->time_ns, 0);
    reading->is_exact = moment->kind == STACK_BLOCKED || (moment->kind == STACK_IN_KERNEL && frames->count &&
                                                          is_saved_in(array_last(frames), moment->stack));
    reading->waits_for_gil = moment->kind == STACK_BLOCKED && moment->registers.ax == SYS_futex &&
                             python_threads_gil_at(&python->states, moment->registers.di);
    reading->may_move = moment->may_move && frames->count &&
                        thread->latest.time_ns - moment->time_ns <= NEAR_NS && is_running(moment);
    if (moment->kind == STACK_BLOCKED || (moment->kind == STACK_NONE && !reading->may_move))
        thread->latest.frames.count = 0;
    return reading;
}

static void glance(void *self, struct script_moment *moment)
{
    struct python_thread *thread = look(self, moment);
    if (!is_running(moment))
        thread->latest.frames.count = 0;
}

static struct script_lock find_gil(void *self, pid_t tid, uint64_t futex)
{
    const struct python *python = self;
    uint64_t gil = python_threads_gil_at(&python->states, futex);
    return gil ? (struct script_lock){"GIL", python_gil_holder(
                                                 (struct python_memory){python->host->layout, tid}, gil)}
               : (struct script_lock){0};
}

static enum weave_result weave_python(void *self, const void *reading, struct weaving *weaving)
{
    return python_weave(&((struct python *)self)->weaver, reading, weaving);
}

static const struct script_runtime python_scripts = {
    .name = "Python",
    .needs_no_registers = true,
    .detect = python_layout_read,
    .free_layout = python_layout_free,
    .open = open_python,
    .close = close_python,
    .read = read_python,
    .find_lock = find_gil,
    .forget_thread = forget_thread,
    .glance = glance,
    .weave = weave_python,
};

const struct runtime python_runtime = {.script = &python_scripts};

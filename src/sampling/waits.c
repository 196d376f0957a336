#include "sampling/waits.h"

#include "base/units.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#define OLD_WAIT_NS (LEAST_FIRST_PART_NS * 5 / 4)

static const char *label_of_call(long number)
{
    static const char *const labels[] = {
#include "system_call_labels.h"
    };
    if (number < 0)
        return "[page fault]";
    return (size_t)number < COUNT_OF(labels) && labels[number] ? labels[number] : "[system call]";
}

static uint32_t sibling_serial(const struct scene *scene, const struct seen_thread *thread, uint64_t tid)
{
    const struct seen_thread *other = tid <= INT32_MAX ? scene_thread(scene, (pid_t)tid) : NULL;
    bool are_ids_ours = thread->process->pid_namespace == scene->own_pid_namespace;
    return other && are_ids_ours && other != thread && other->process == thread->process ? other->serial : 0;
}

/* A futex is only a word, so these rest on how glibc lays out what is around it. A word that is no lock has
 * next to it, almost surely, no id of a live thread of this very process. */
static void find_futex_partner(const struct scene *scene, const struct seen_thread *thread,
                               const struct system_call *call, struct wait_look *look)
{
    uint64_t address = call->arguments[0], expected = (uint32_t)call->arguments[2];
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    pthread_mutex_t mutex = {0};
    memory_read(thread->tid, address, &mutex, sizeof mutex);
    uint32_t owner = sibling_serial(scene, thread, (uint32_t)mutex.__data.__owner);
    bool is_word_the_owner =
        operation == FUTEX_LOCK_PI || expected & FUTEX_WAITERS; /* inheriting or robust */
    uint32_t holder = is_word_the_owner
                          ? sibling_serial(scene, thread, (uint32_t)mutex.__data.__lock & FUTEX_TID_MASK)
                      : expected == 2 ? owner
                                      : 0;
    /* Readers wait on one word of a write-locked rwlock and writers on the next. */
    for (size_t word = 0; !holder && expected == 3 && word < 2; word++) {
        pthread_rwlock_t rwlock = {0};
        memory_read(thread->tid,
                    address - offsetof(pthread_rwlock_t, __data.__wrphase_futex) - word * sizeof(int),
                    &rwlock, sizeof rwlock);
        holder = sibling_serial(scene, thread, (uint32_t)rwlock.__data.__cur_writer);
    }
    look->state = holder ? STATE_LOCK : STATE_BLOCKED;
    /* A join waits for the word to stop being the thread's id. */
    look->other_thread =
        holder || call->arguments[1] & FUTEX_PRIVATE_FLAG ? holder : sibling_serial(scene, thread, expected);
}

int wait_take_look(struct scene *scene, struct seen_thread *thread)
{
    struct system_call call;
    int rc = procfs_system_call(thread->process->pid, thread->tid, &call);
    if (rc <= 0)
        return rc;
    struct wait_look look = {.state = call.number < 0 ? STATE_FAULT : STATE_BLOCKED};
    look.ends_by_itself = call.number == SYS_clock_nanosleep || call.number == SYS_nanosleep;
    if (call.number == SYS_futex)
        find_futex_partner(scene, thread, &call, &look);
    struct stack_copy copy = {scene->stack_copy,
                              memory_read(thread->tid, call.sp, scene->stack_copy, STACK_COPY_BYTES)};
    look.time_ns = monotonic_ns();
    struct unwind_result result = unwind_blocked(scene->unwinder, thread->process->space, call.sp, call.ip,
                                                 copy, scene->stacks.unwound, MOST_FRAMES);
    thread->stack = stack_of_unwound(&scene->stacks, result);
    thread->sp = call.sp;
    thread->was_at_system_call = false;
    /* A stop shows the call that it came after, if any. */
    char state =
        call.number < 0 || scene->options.is_traced ? procfs_state(thread->process->pid, thread->tid) : 'S';
    bool is_stopped = state == 't' || state == 'T' || (call.number < 0 && state != 'D');
    if (is_stopped)
        look = (struct wait_look){.time_ns = look.time_ns, .state = STATE_BLOCKED};
    /* Where a tracer stopped the thread says nothing about the program. */
    look.stack = state == 't' ? stack_with_label(&scene->stacks, 0, LABEL_TRACED)
                              : stack_with_label(&scene->stacks, thread->stack,
                                                 is_stopped ? "[stopped]" : label_of_call(call.number));
    thread->look = look;
    return 1;
}

void wait_hand_over(struct scene *scene, struct seen_thread *thread, int64_t until_ns)
{
    if (until_ns <= thread->since_ns || thread->state == THREAD_RUNNING)
        return;
    struct entry entry = {.time_ns = thread->since_ns,
                          .weight = until_ns - thread->since_ns,
                          .count = !thread->is_wait_counted};
    if (thread->state == THREAD_READY) {
        entry.state = STATE_PREEMPTED;
        entry.other_track = thread->displaced_by;
        bool has_look = thread->look.state == STATE_PREEMPTED && thread->look.stack;
        entry.stack =
            stack_with_label(&scene->stacks, has_look ? thread->look.stack : thread->stack, LABEL_PREEMPTED);
    } else if (thread->look.stack) {
        entry.state = thread->look.state;
        entry.stack = thread->look.stack;
        entry.other_track = thread->look.other_thread;
    } else {
        entry.state = STATE_BLOCKED;
        entry.stack = stack_with_label(&scene->stacks, 0, LABEL_NO_STACK);
    }
    scene_add_entry(scene, SERIES_WAITS, thread, entry);
    thread->since_ns = until_ns;
    thread->is_wait_counted = true;
}

void wait_hand_over_if_old(struct scene *scene, struct seen_thread *thread, int64_t now_ns)
{
    /* The end is held back: it may turn out that the thread was ready by then. */
    if (now_ns - thread->since_ns > OLD_WAIT_NS && thread->state != THREAD_UNKNOWN)
        wait_hand_over(scene, thread, now_ns - OLD_WAIT_NS / 10);
}

void wait_end(struct scene *scene, struct seen_thread *thread, int64_t end_ns, int64_t ready_ns)
{
    wait_hand_over(scene, thread, end_ns - ready_ns);
    if (ready_ns) {
        thread->state = THREAD_READY;
        thread->is_wait_counted = false;
        wait_hand_over(scene, thread, end_ns);
    }
    thread->state = THREAD_RUNNING;
    thread->since_ns = MAX(thread->since_ns, end_ns);
    thread->is_wait_counted = false;
    thread->look = (struct wait_look){0};
    thread->displaced_by = 0;
    thread->may_have_woken_it = false;
}

#include "record/runtimes/go/guests.h"

#include "capture/model/model.h"
#include "record/runtimes/go/goroutines.h"
#include "record/runtimes/go/peek.h"

#define SIGHT_REACH_NS MILLISECOND_NS

enum {
    LOOKS_FOR_CLOCK = 8
};

void guests_list_threads(struct go_program *program, const struct seen_process *process)
{
    array_each (seen, &process->moving) {
        struct go_thread *thread = ordered_map_find(&program->threads, 0, (*seen)->serial);
        if (!thread) {
            thread = ordered_map_add(&program->threads, 0, (*seen)->serial, sizeof *thread);
            *thread = (struct go_thread){(*seen)->serial, (*seen)->tid, .inner_tid = (*seen)->inner_tid};
        }
        thread->poll = program->poll;
    }
    if (program->threads.count <= process_thread_count(process))
        return;
    ordered_map_each (struct go_thread, thread, &program->threads) {
        const struct seen_thread *seen = thread_table_thread(program->table, thread->tid);
        if (!seen || seen->serial != thread->serial)
            ordered_map_remove(&program->threads, thread);
    }
}

void guests_meet_m(struct go_program *program, uint64_t m)
{
    ordered_map_each (const struct go_thread, thread, &program->threads)
        if (thread->m == m)
            return;
    uint64_t tid = m ? peek_word(program, m + program->layout->m.procid) : 0;
    ordered_map_each (struct go_thread, thread, &program->threads) {
        if (tid && (uint64_t)thread->inner_tid == tid) {
            thread->m = m;
            thread->polled_g = peek_word(program, m + program->layout->m.curg);
            return;
        }
    }
}

static void announce(struct go_program *program, struct go_thread *thread, uint32_t guest, int64_t time_ns)
{
    const struct sampler_options *options = &program->table->options;
    if (options->wants_running || options->wants_blocked)
        array_push(&program->table->observed.all,
                   (struct observation){OBSERVED_FIBER, thread->serial, time_ns, .other_thread = guest});
    thread->guest_since_ns = guest == thread->guest ? thread->guest_since_ns : time_ns;
    thread->guest = guest;
    thread->announced_ns = time_ns;
}

void guests_note(struct go_program *program, struct go_thread *thread, struct goroutine *goroutine,
                 int64_t time_ns)
{
    if (time_ns <= thread->seen_ns)
        return;
    uint32_t guest = goroutine ? goroutine_track(program, goroutine) : 0;
    int64_t gap_ns = time_ns - thread->seen_ns;
    if (guest != thread->guest && thread->guest && gap_ns > 2 * SIGHT_REACH_NS)
        announce(program, thread, 0, thread->seen_ns + SIGHT_REACH_NS);
    if (guest != thread->guest)
        announce(program, thread, guest, time_ns - MIN(gap_ns / 2, SIGHT_REACH_NS));
    else if (guest && time_ns - thread->announced_ns > SEEN_FIBER_NS / 4)
        announce(program, thread, guest, time_ns);
    thread->seen_ns = time_ns;
}

uint32_t guests_longest_running(const struct go_program *program)
{
    const struct go_thread *longest = NULL;
    ordered_map_each (const struct go_thread, thread, &program->threads) {
        const struct goroutine *goroutine = goroutine_at(program, thread->polled_g);
        if (goroutine && goroutine->state.status != GO_SYSCALL &&
            (!longest || thread->guest_since_ns < longest->guest_since_ns))
            longest = thread;
    }
    return longest ? longest->guest : 0;
}

/* The goroutine has not stood still, but a moment at which it reads the clock again is as good a sample. */
static uint32_t copy_callers_of_clock(struct go_program *program, const struct go_thread *thread,
                                      const struct goroutine *goroutine)
{
    struct m_state m = {0};
    for (int look = 0; look < LOOKS_FOR_CLOCK && !m.clock_sp; look++)
        if (!peek_ms(program, &thread->m, 1, &m) || m.g != goroutine->address)
            return 0;
    const uint8_t *bytes;
    size_t length = peek_stack(program, &goroutine->state, m.clock_sp, &bytes);
    return length ? peek_keep_stack(program, m.clock_sp, m.clock_pc, length) : 0;
}

static uint32_t copy_callers(struct go_program *program, const struct go_thread *thread,
                             const struct goroutine *goroutine, bool is_blocked)
{
    const struct g_state *state = &goroutine->state, *before = &thread->before;
    const struct go_function *cgocall = &program->layout->cgocall;
    bool has_left = state->status == GO_SYSCALL
                        ? state->pc - program->bias - cgocall->start < cgocall->end - cgocall->start
                        : state->status == GO_WAITING;
    /* A thread that runs may have been in another call when it was sampled. */
    bool was_there =
        before->status == state->status && before->runs == state->runs && before->sp == state->sp;
    const uint8_t *bytes;
    size_t length = has_left && (is_blocked || was_there) ? peek_stack(program, state, state->sp, &bytes) : 0;
    return length ? peek_keep_stack(program, state->sp, state->pc, length) : 0;
}

void guests_add_callers(struct go_program *program, const struct go_thread *thread, size_t place)
{
    struct observations *observed = &program->table->observed;
    const struct goroutine *goroutine = goroutine_at(program, thread->polled_g);
    struct copied_stack copy = observed->stacks.items[observed->all.items[place].stack - 1];
    const struct g_state *state = goroutine ? &goroutine->state : NULL;
    if (!state || copy.kind == STACK_IN_KERNEL ||
        (copy.registers.sp >= state->stack_low && copy.registers.sp < state->stack_high))
        return;
    const struct code_region *region = address_space_region_at(copy.space, copy.registers.ip);
    struct go_function function;
    bool reads_clock =
        region && (!strcmp(region->module->path, "[vdso]") ||
                   (go_function_at(region->module, copy.registers.ip - region->bias, &function) &&
                    (!strcmp(function.name, "runtime.nanotime1") || !strcmp(function.name, "time.now"))));
    observed->all.items[place].callers =
        reads_clock && state->status == GO_RUNNING
            ? copy_callers_of_clock(program, thread, goroutine)
            : copy_callers(program, thread, goroutine, copy.kind == STACK_BLOCKED);
}

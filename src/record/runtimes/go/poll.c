#include "record/runtimes/go/poll.h"

#include "os/remote_memory.h"
#include "record/runtimes/go/goroutines.h"
#include "record/runtimes/go/guests.h"
#include "record/runtimes/go/peek.h"

#define SWEEP_NS (100 * MILLISECOND_NS)
#define HOT_NS SECOND_NS
#define LATE_RECORD_NS (200 * MICROSECOND_NS)

/* These bound a poll's work, however many goroutines there are. */
enum {
    COLD_LOOKS = 32,
    MAX_HOT = MAX_PEEKS - COLD_LOOKS,
    STACK_COPIES = 16,
    NEW_GOROUTINES = 512,
    MAX_GOROUTINES = 1 << 20,
};

/* The lowest gives way first. Servers have many goroutines that wait for a client, and that is never a cause.
 */
static int64_t worth_of(const struct goroutine *goroutine)
{
    bool is_idle = goroutine->wait.is_for_input || goroutine->state.status == GO_DEAD ||
                   goroutine->purpose != PURPOSE_PROGRAMS;
    return goroutine->changed_ns + (is_idle ? 0 : HOT_NS) + (goroutine->makes_frames ? HOT_NS : 0);
}

void go_poll_favour(struct go_program *program, struct goroutine *goroutine)
{
    if (goroutine->is_hot)
        return;
    struct goroutine *all = program->goroutines.items;
    goroutine->is_hot = true;
    if (program->hot.count < MAX_HOT) {
        array_push(&program->hot, (uint32_t)(goroutine - all));
        return;
    }
    uint32_t *least = program->hot.items;
    array_each (position, &program->hot)
        least = worth_of(&all[*position]) < worth_of(&all[*least]) ? position : least;
    all[*least].is_hot = false;
    *least = (uint32_t)(goroutine - all);
}

/* The runtime only ever appends to its list, and stores the length last. */
static void read_globals(struct go_program *program)
{
    const struct go_layout *layout = program->layout;
    const uint64_t addresses[] = {program->bias + layout->allglen, program->bias + layout->allgptr,
                                  program->bias + layout->gcwaiting};
    uint64_t words[COUNT_OF(addresses)], gs[NEW_GOROUTINES];
    if (remote_memory_read_each(program->live_tid, addresses, COUNT_OF(words), words, sizeof *words) !=
        COUNT_OF(words))
        return;
    program->is_world_stopped = (uint8_t)words[2];
    uint64_t length = MIN(words[0], MAX_GOROUTINES);
    size_t count = MIN(length - MIN(program->listed, length), NEW_GOROUTINES);
    if (count)
        count = remote_memory_read(program->live_tid, words[1] + program->listed * sizeof *gs, gs,
                                   count * sizeof *gs) /
                sizeof *gs;
    for (size_t i = 0; i < count && gs[i]; i++, program->listed++) {
        struct goroutine *goroutine = goroutine_at(program, gs[i]) ?: goroutine_add(program, gs[i]);
        if (count <= COLD_LOOKS)
            go_poll_favour(program, goroutine);
    }
}

static void take_samples(struct go_program *program, size_t first, size_t end)
{
    const struct observations *observed = &program->table->observed;
    for (size_t place = first; place < end; place++) {
        const struct observation *seen = &observed->all.items[place];
        const struct copied_stack *copy = seen->stack ? &observed->stacks.items[seen->stack - 1] : NULL;
        struct go_thread *thread = ordered_map_find(&program->threads, 0, seen->thread);
        if (!thread || !copy || copy->kind != STACK_RUNNING)
            continue;
        /* Go code keeps its g in this register. */
        uint64_t g = copy->registers.r14;
        struct goroutine *goroutine = goroutine_at(program, g);
        if (goroutine) {
            guests_note(program, thread, goroutine, copy->time_ns);
            goroutine->first_sight_ns = goroutine->first_sight_ns ?: copy->time_ns;
            goroutine->last_sight_ns = copy->time_ns;
            go_poll_favour(program, goroutine);
        }
        if (!thread->m && program->layout)
            guests_meet_m(program, peek_word(program, g + program->layout->g.m));
    }
}

static void look_at_threads(struct go_program *program)
{
    struct go_thread *threads[MAX_PEEKS];
    uint64_t ms[MAX_PEEKS];
    struct m_state states[MAX_PEEKS];
    size_t count = 0;
    ordered_map_each (struct go_thread, thread, &program->threads) {
        /* One that is still has the goroutine that it had, as in a long system call. */
        if (thread->m && thread->poll == program->poll && count < MAX_PEEKS) {
            threads[count] = thread;
            ms[count++] = thread->m;
        }
    }
    size_t read = count ? peek_ms(program, ms, count, states) : 0;
    for (size_t i = 0; i < count && i <= read; i++) {
        struct go_thread *thread = threads[i];
        /* A thread of C's gives its m back. */
        bool is_own = i < read && states[i].tid == (uint64_t)thread->inner_tid;
        struct goroutine *goroutine = is_own ? goroutine_at(program, states[i].g) : NULL;
        thread->m = is_own ? thread->m : 0;
        thread->before =
            goroutine && goroutine->address == thread->polled_g ? goroutine->state : (struct g_state){0};
        thread->polled_g = goroutine ? goroutine->address : 0;
        if (goroutine)
            go_poll_favour(program, goroutine);
    }
}

static size_t choose_goroutines(struct go_program *program, uint32_t *positions)
{
    struct goroutine *all = program->goroutines.items;
    size_t count = 0, total = program->goroutines.count;
    array_each (position, &program->hot) {
        all[*position].is_hot = worth_of(&all[*position]) + HOT_NS > program->polled_ns ||
                                !all[*position].poll || all[*position].makes_frames || all[*position].state.m;
        if (all[*position].is_hot)
            positions[count++] = *position;
    }
    if ((program->hot.count = count))
        memcpy(program->hot.items, positions, count * sizeof *positions);
    for (size_t turn = 0, end = count + COLD_LOOKS; turn < total && count < end; turn++)
        if (!all[program->next_cold = (program->next_cold + 1) % total].is_hot)
            positions[count++] = (uint32_t)program->next_cold;
    return count;
}

static void look_at_goroutines(struct go_program *program)
{
    uint32_t positions[MAX_PEEKS] = {0};
    uint64_t gs[MAX_PEEKS];
    struct g_state states[MAX_PEEKS];
    struct goroutine *all = program->goroutines.items;
    size_t count = choose_goroutines(program, positions);
    for (size_t i = 0; i < count; i++)
        gs[i] = all[positions[i]].address;
    count = peek_gs(program, gs, count, states);
    uint32_t rival = guests_longest_running(program);
    /* Stacks are copied for those first whose frames need them. */
    for (int makes_frames = 1; makes_frames >= 0; makes_frames--) {
        for (size_t i = 0; i < count; i++) {
            struct goroutine *goroutine = &all[positions[i]];
            if (goroutine->makes_frames != makes_frames)
                continue;
            if (states[i].m)
                guests_meet_m(program, states[i].m);
            if (goroutine_take_look(program, goroutine, &states[i], rival == goroutine->serial ? 0 : rival))
                go_poll_favour(program, goroutine);
        }
    }
}

static void add_callers(struct go_program *program, size_t first, size_t end)
{
    for (size_t place = first; place < end; place++) {
        struct observation *seen = &program->table->observed.all.items[place];
        const struct go_thread *thread = ordered_map_find(&program->threads, 0, seen->thread);
        const struct goroutine *goroutine = thread ? goroutine_at(program, thread->polled_g) : NULL;
        if (goroutine && seen->stack)
            guests_add_callers(program, thread, place);
        /* A static program has no timers, so without perf events this is all that is known of its work. */
        else if (goroutine && seen->kind == OBSERVED_STACKLESS && program->table->is_polled &&
                 goroutine->state.start)
            seen->start =
                (struct module_location){goroutine->state.start - program->bias, program->module->id};
    }
}

/* Only a thread that runs can change anything. */
static bool has_moved(const struct go_program *program, const struct seen_process *process)
{
    array_each (thread, &process->moving)
        if ((*thread)->state != THREAD_BLOCKED || (*thread)->moved_ns > program->polled_ns - LATE_RECORD_NS)
            return true;
    return false;
}

static bool has_new_stacks(const struct go_program *program, size_t first)
{
    const struct observations *observed = &program->table->observed;
    for (size_t place = first; place < observed->all.count; place++)
        if (observed->all.items[place].stack &&
            ordered_map_find(&program->threads, 0, observed->all.items[place].thread))
            return true;
    return false;
}

/* As after attaching, when a sleeping program has more goroutines than one poll can deal with. */
static bool has_work_left(const struct go_program *program)
{
    return program->stacks_left <= 0 || program->poll <= program->goroutines.count / COLD_LOOKS + 1;
}

static void take_poll(struct go_program *program, const struct seen_process *process, size_t first)
{
    size_t end = program->table->observed.all.count;
    program->poll++;
    program->polled_ns = monotonic_ns();
    program->stacks_left = STACK_COPIES;
    program->live_tid = abs(process_thread(process, 0)->tid);
    guests_list_threads(program, process);
    if (program->layout)
        read_globals(program);
    take_samples(program, first, end);
    if (!program->listed)
        return;
    look_at_threads(program);
    look_at_goroutines(program);
    add_callers(program, first, end);
}

void go_poll(struct go_program *program, const struct seen_process *process, size_t first)
{
    program->unchanged_ns = MAX(program->unchanged_ns, program->table->rested_until_ns);
    bool is_polled = has_moved(program, process) || has_new_stacks(program, first) || has_work_left(program);
    if (is_polled)
        take_poll(program, process, first);
    program->unchanged_ns = is_polled ? program->polled_ns : monotonic_ns();
    ordered_map_each (struct go_thread, thread, &program->threads)
        if (thread->m || program->unchanged_ns - thread->seen_ns > 2 * program->table->period_ns)
            guests_note(program, thread, goroutine_at(program, thread->polled_g), program->unchanged_ns);
    if (program->unchanged_ns - program->swept_ns >= SWEEP_NS) {
        program->swept_ns = program->unchanged_ns;
        goroutines_sweep(program, false);
    }
}

#include "record/runtimes/go/goroutines.h"

#include "record/runtimes/go/park_objects.h"
#include "record/runtimes/go/peek.h"

#define LOOK_REACH_NS MILLISECOND_NS          /* what a look shows is taken to hold for no longer than this */
#define LONGEST_ROUND_NS (5 * MILLISECOND_NS) /* of a reader that is not kept waiting */
#define RUN_NS MICROSECOND_NS                 /* keeps two waits apart, between which it ran */
#define OLD_WAIT_NS (MIN_FIRST_PART_NS * 5 / 4)
/* A server gives a g to one request after another, and a track for each would be too many. */
#define REUSE_NS (250 * MILLISECOND_NS)
#define LONGEST_WAIT_IN_CROWD_NS (2 * SECOND_NS)

enum {
    CROWD = 1000
};

struct goroutine *goroutine_add(struct go_program *program, uint64_t address)
{
    array_push(&program->goroutines, (struct goroutine){address, .untracked_ns = program->began_ns});
    map_put(&program->numbers, address, (uint32_t)program->goroutines.count);
    return array_last(&program->goroutines);
}

static void announce(const struct go_program *program, const struct goroutine *goroutine,
                     enum thread_change change, bool has_successors)
{
    thread_table_announce_fiber(program->table, process_of(program),
                                (struct thread_news){change, goroutine->untracked_ns, goroutine->serial,
                                                     .fiber = {goroutine->address, "goroutine",
                                                               goroutine->named_id, has_successors}});
}

uint32_t goroutine_track(struct go_program *program, struct goroutine *goroutine)
{
    if (!goroutine->serial) {
        goroutine->serial = ++program->table->thread_count;
        goroutine->named_id = goroutine->state.id;
        announce(program, goroutine, THREAD_BEGAN, false);
    }
    return goroutine->serial;
}

static void observe(struct go_program *program, struct goroutine *goroutine, struct observation observation)
{
    observation.thread = goroutine_track(program, goroutine);
    array_push(&program->table->observed.all, observation);
}

static void hand_over(struct go_program *program, struct goroutine *goroutine, int64_t until_ns)
{
    struct go_wait *wait = &goroutine->wait;
    if (!wait->absence || until_ns <= wait->since_ns)
        return;
    bool is_ready = wait->absence == ABSENCE_RUNNABLE;
    struct observation seen = {OBSERVED_WAIT,
                               goroutine->serial,
                               wait->since_ns,
                               until_ns - wait->since_ns,
                               .count = wait->since_ns == wait->began_ns,
                               .state = is_ready            ? STATE_PREEMPTED
                                        : wait->is_for_lock ? STATE_LOCK
                                                            : STATE_BLOCKED,
                               .other_thread = is_ready ? wait->rival : 0,
                               .object = wait->object,
                               .has_timed_out = wait->is_for_tick,
                               .look = LOOK_SNAPSHOT};
    array_push(&program->table->observed.all, seen);
    wait->since_ns = until_ns;
}

static bool is_in(const struct go_program *program, const struct go_function *function, uint64_t pc)
{
    return pc - program->bias - function->start < function->end - function->start;
}

static enum absence absence_of(const struct go_program *program, const struct g_state *state)
{
    if (state->status == GO_DEAD)
        return ABSENCE_ENDED;
    /* One that works on its thread's own stack calls itself waiting, so that its stack may be scanned. */
    if (state->m && state->status != GO_RUNNABLE)
        return ABSENCE_NONE;
    if (state->status == GO_RUNNABLE)
        return program->is_world_stopped ? ABSENCE_WORLD_STOPPED : ABSENCE_RUNNABLE;
    if (state->status == GO_WAITING && is_in(program, &program->layout->gopark, state->pc))
        return ABSENCE_PARKED;
    return state->status == GO_WAITING || state->status == GO_PREEMPTED ? ABSENCE_SCANNED : ABSENCE_NONE;
}

/* It may have run meanwhile, or the collector may have moved its stack. */
static bool has_stayed(const struct go_program *program, const struct goroutine *goroutine)
{
    struct g_state now;
    return peek_gs(program, &goroutine->address, 1, &now) && !now.m && now.runs == goroutine->state.runs &&
           now.sp == goroutine->state.sp && now.id == goroutine->state.id;
}

static void begin_wait(struct go_program *program, struct goroutine *goroutine, enum absence absence,
                       int64_t start_ns)
{
    static const char *const labels[] = {[ABSENCE_PARKED] = "[parked]",
                                         [ABSENCE_RUNNABLE] = "[runnable]",
                                         [ABSENCE_WORLD_STOPPED] = "[world stopped]",
                                         [ABSENCE_SCANNED] = "[stack scan]",
                                         [ABSENCE_ENDED] = LABEL_ENDED};
    const struct g_state *state = &goroutine->state;
    goroutine->wait = (struct go_wait){absence, start_ns, .since_ns = start_ns};
    struct observation seen = {OBSERVED_WAITING, .look = LOOK_SNAPSHOT, .label = labels[absence]};
    const uint8_t *bytes = NULL;
    size_t length = absence == ABSENCE_ENDED ? 0 : peek_stack(program, state, state->sp, &bytes);
    bool is_final = absence == ABSENCE_ENDED;
    if (length && has_stayed(program, goroutine)) {
        is_final = absence != ABSENCE_PARKED ||
                   park_find_object(program, goroutine, (struct stack_copy){bytes, length});
        seen.stack = peek_keep_stack(program, state->sp, state->pc, length);
    } else if (absence == ABSENCE_PARKED) {
        seen.label = LABEL_NO_STACK;
    }
    /* Each try after one that failed waits twice as long. */
    goroutine->wait.retry_ns =
        is_final ? 0 : program->polled_ns + (length ? program->polled_ns - start_ns : 0);
    observe(program, goroutine, seen);
}

static enum go_purpose purpose_of(const struct go_program *program, uint64_t start)
{
    static const char lookout[] = "net/http.(*connReader).startBackgroundRead.";
    struct go_function function;
    if (!go_function_at(program->module, start - program->bias, &function) ||
        !strcmp(function.name, "runtime.main"))
        return PURPOSE_PROGRAMS;
    return !strncmp(function.name, "runtime.", strlen("runtime.")) ? PURPOSE_RUNTIMES
           : !strncmp(function.name, lookout, strlen(lookout))     ? PURPOSE_LOOKOUT
                                                                   : PURPOSE_PROGRAMS;
}

static void take_new_identity(struct go_program *program, struct goroutine *goroutine)
{
    if (!goroutine->serial || (!goroutine->named_id && goroutine->poll))
        return;
    bool was_named = goroutine->named_id;
    goroutine->named_id = goroutine->named_id ?: goroutine->state.id;
    announce(program, goroutine, THREAD_RENAMED, was_named);
    goroutine->named_id = was_named ? 0 : goroutine->named_id;
}

/* Until when it is known to have been as in its last look. */
static int64_t known_ns(const struct go_program *program, const struct goroutine *goroutine, uint64_t poll)
{
    return goroutine->poll == poll ? MAX(program->unchanged_ns, goroutine->looked_ns) : goroutine->looked_ns;
}

static bool is_in_crowd(const struct go_program *program, const struct goroutine *goroutine)
{
    return program->goroutines.count > CROWD && !goroutine->makes_frames;
}

/* Left empty, such a time would pass for work. */
static void tell_unseen(struct go_program *program, struct goroutine *goroutine, int64_t start_ns,
                        int64_t end_ns)
{
    if (end_ns - start_ns < LOOK_REACH_NS / 2 || !goroutine->serial)
        return;
    observe(program, goroutine,
            (struct observation){OBSERVED_WAITING, .look = LOOK_SNAPSHOT, .label = LABEL_NOT_SEEN});
    observe(program, goroutine,
            (struct observation){OBSERVED_WAIT, .time_ns = start_ns, .weight = end_ns - start_ns,
                                 .state = STATE_BLOCKED, .look = LOOK_SNAPSHOT});
}

/* Between two looks that lay far apart, only its samples tell when it ran. */
static void tell_gap(struct go_program *program, struct goroutine *goroutine, int64_t start_ns,
                     int64_t end_ns)
{
    int64_t reach_ns = program->table->period_ns;
    start_ns = goroutine->untold_ns ?: start_ns;
    goroutine->untold_ns = 0;
    if (goroutine->first_sight_ns) {
        tell_unseen(program, goroutine, start_ns, MIN(goroutine->first_sight_ns - reach_ns, end_ns));
        start_ns = MAX(goroutine->last_sight_ns + reach_ns, start_ns);
    }
    tell_unseen(program, goroutine, start_ns, end_ns);
}

/* Shows where its work began, as the wait that comes before any other life on its track does. */
static void tell_birth(struct go_program *program, struct goroutine *goroutine, int64_t time_ns)
{
    begin_wait(program, goroutine, ABSENCE_ENDED, time_ns - 2 * RUN_NS);
    hand_over(program, goroutine, time_ns - RUN_NS);
    goroutine->wait = (struct go_wait){0};
}

/* Finds the one that most looks have seen, if there is such a one. */
static void vote_for_rival(struct go_wait *wait, uint32_t rival)
{
    wait->rival = wait->rival_votes ? wait->rival : rival;
    wait->rival_votes = wait->rival == rival ? wait->rival_votes + 1 : wait->rival_votes - 1;
}

bool goroutine_take_look(struct go_program *program, struct goroutine *goroutine, const struct g_state *state,
                         uint32_t rival)
{
    struct g_state before = goroutine->state;
    struct go_wait *wait = &goroutine->wait;
    bool is_first = !goroutine->poll, has_run = state->runs != before.runs || state->id != before.id;
    bool has_changed = has_run || state->status != before.status || state->m != before.m;
    int64_t now_ns = program->polled_ns;
    int64_t earlier_ns = is_first ? now_ns : known_ns(program, goroutine, program->poll - 1);
    int64_t reach_ns = MIN((now_ns - earlier_ns) / 2, LOOK_REACH_NS);
    goroutine->state = *state;
    if (state->start != before.start)
        goroutine->purpose = purpose_of(program, state->start);
    if (state->id != before.id)
        take_new_identity(program, goroutine);

    bool is_told = program->table->options.wants_blocked && goroutine->purpose != PURPOSE_RUNTIMES;
    enum absence absence = is_told ? absence_of(program, state) : ABSENCE_NONE;
    /* Its wait would pass for a second slow request beside each real one. */
    if (is_told && goroutine->purpose == PURPOSE_LOOKOUT) {
        absence = ABSENCE_ENDED;
        has_run &= wait->absence != ABSENCE_ENDED;
    }
    bool is_untold =
        (is_in_crowd(program, goroutine) || absence == ABSENCE_ENDED) && !wait->absence &&
        (is_first || !has_changed || (goroutine->purpose == PURPOSE_LOOKOUT && !goroutine->serial));
    bool is_born = is_first ? program->poll > 1 && !is_in_crowd(program, goroutine)
                            : before.status == GO_DEAD && !wait->absence;
    if (is_born && is_told && absence != ABSENCE_ENDED)
        tell_birth(program, goroutine, now_ns - reach_ns);
    if (wait->retry_ns && now_ns >= wait->retry_ns && !has_run && absence == wait->absence &&
        program->stacks_left > 0 && wait->since_ns == wait->began_ns) {
        begin_wait(program, goroutine, absence, wait->began_ns);
    } else if ((has_run || absence != wait->absence) && !(absence && is_untold)) {
        hand_over(program, goroutine, earlier_ns + reach_ns - (has_run ? RUN_NS : 0));
        if (is_told && !is_born && !(before.m && state->m && now_ns - earlier_ns <= LONGEST_ROUND_NS))
            tell_gap(program, goroutine, earlier_ns + reach_ns, now_ns - reach_ns);
        *wait = (struct go_wait){0};
        if (absence)
            begin_wait(program, goroutine, absence, now_ns - reach_ns);
    }
    goroutine->first_sight_ns = 0;
    if (wait->absence == ABSENCE_RUNNABLE)
        vote_for_rival(wait, rival);
    goroutine->poll = program->poll;
    goroutine->looked_ns = now_ns;
    goroutine->changed_ns = has_changed ? now_ns : goroutine->changed_ns;
    return has_changed && !is_first;
}

static void end_track(struct go_program *program, struct goroutine *goroutine, int64_t time_ns)
{
    hand_over(program, goroutine, time_ns);
    goroutine->wait = (struct go_wait){0};
    goroutine->untold_ns = 0;
    observe(program, goroutine, (struct observation){OBSERVED_END, .time_ns = time_ns});
    goroutine->serial = 0;
    goroutine->makes_frames = false;
    goroutine->untracked_ns = time_ns;
}

void goroutines_sweep(struct go_program *program, bool wants_all)
{
    array_each (goroutine, &program->goroutines) {
        struct go_wait *wait = &goroutine->wait;
        int64_t until_ns = known_ns(program, goroutine, program->poll);
        if (wait->absence && wait->absence != ABSENCE_ENDED &&
            (wants_all || until_ns - wait->since_ns > OLD_WAIT_NS)) {
            hand_over(program, goroutine, until_ns);
            if (is_in_crowd(program, goroutine) && until_ns - wait->began_ns > LONGEST_WAIT_IN_CROWD_NS) {
                *wait = (struct go_wait){0};
                goroutine->untold_ns = until_ns;
            }
        }
        if (goroutine->serial && goroutine->state.status == GO_DEAD &&
            until_ns - goroutine->changed_ns > REUSE_NS)
            end_track(program, goroutine, goroutine->changed_ns);
    }
}

void goroutines_end(struct go_program *program, int64_t time_ns)
{
    array_each (goroutine, &program->goroutines) {
        if (goroutine->state.status != GO_DEAD) {
            hand_over(program, goroutine, known_ns(program, goroutine, program->poll));
            goroutine->wait = (struct go_wait){0};
        }
        if (goroutine->serial)
            end_track(program, goroutine,
                      goroutine->state.status == GO_DEAD ? goroutine->changed_ns : time_ns);
    }
}

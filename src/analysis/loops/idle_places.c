#include "analysis/loops/idle_places.h"

#include "base/units.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

#define PROMPT_NS MILLISECOND_NS
#define SLOT_NS (50 * MILLISECOND_NS)

enum {
    MIN_WAITS = 4,
    MIN_TASKS = 8,
    MIN_WAITS_OF_TASK = 3,
    MIN_WAITS_OF_PHASE = 32,
    MAX_OWN_USES = 256,
    MAX_DEPTH_LEAD = 3,
};

static uint32_t name_without_digits(struct idle_places *idle, uint32_t text)
{
    char name[64];
    size_t length = 0;
    for (const char *at = capture_text(idle->places.capture, text); *at && length < sizeof name; at++)
        if (!isdigit((unsigned char)*at))
            name[length++] = *at;
    return intern_bytes(&idle->names, name, length);
}

static struct program *program_of(struct idle_places *idle, uint32_t group)
{
    array_extend(&idle->programs, intern_count(&idle->names));
    return &idle->programs.items[idle->groups.items[group].process];
}

static uint32_t group_of(struct idle_places *idle, const struct track *track)
{
    /* Goroutines differ only in their numbers, and in whether others followed them. */
    uint32_t name = track->kind == TRACK_FIBER ? 0 : track->name;
    /* Python's default name is read only of threads that last, and their quick fellows have none. */
    if (!fnmatch("Thread-[0-9]*", capture_text(idle->places.capture, name), 0))
        name = track->process_name;
    struct thread_group group = {name_without_digits(idle, name),
                                 .process = name_without_digits(idle, track->process_name)};
    uint32_t number = map_get(&idle->group_numbers, map_key(group.name, group.process));
    if (!number) {
        array_extend(&idle->groups, 1);
        map_put(&idle->group_numbers, map_key(group.name, group.process),
                number = (uint32_t)idle->groups.count);
        array_push(&idle->groups, group);
    }
    return number;
}

struct waiting_thread *idle_places_meet(struct idle_places *idle, uint32_t track)
{
    const struct track *is = &idle->places.capture->tracks.items[track].is;
    array_extend(&idle->threads, track + 1);
    struct waiting_thread *thread = &idle->threads.items[track];
    if (thread->group && thread->name == is->name)
        return thread;
    thread->name = is->name;
    thread->group = group_of(idle, is);
    thread->uses.count = 0;
    const struct program *program = program_of(idle, thread->group);
    /* Where a goroutine waits for the clients, threads start for other reasons. */
    thread->is_task = program->serving_since_ns && is->start_ns > program->serving_since_ns &&
                      is->kind == TRACK_THREAD &&
                      idle->places.capture->tracks.items[program->acceptor].is.kind != TRACK_FIBER;
    idle->groups.items[thread->group].tasks += thread->is_task;
    return thread;
}

static uint32_t use_of(struct idle_places *idle, uint32_t group, uint32_t place)
{
    uint32_t number = map_get(&idle->use_numbers, map_key(group, place));
    if (!number) {
        array_extend(&idle->uses, 1);
        map_put(&idle->use_numbers, map_key(group, place), number = (uint32_t)idle->uses.count);
        array_push(&idle->uses, (struct place_use){group, place, .last_slot = -1});
    }
    return number;
}

static struct own_use *own_use_of(struct idle_places *idle, struct waiting_thread *thread, uint32_t place)
{
    uint32_t number = use_of(idle, thread->group, place);
    array_each (own, &thread->uses)
        if (own->use == number)
            return own;
    if (thread->uses.count == MAX_OWN_USES) {
        struct own_use *rarest = thread->uses.items;
        array_each (own, &thread->uses)
            rarest = own->count < rarest->count ? own : rarest;
        *rarest = thread->uses.items[--thread->uses.count];
    }
    idle->uses.items[number].threads++;
    array_push(&thread->uses, (struct own_use){.use = number});
    return array_last(&thread->uses);
}

static size_t length_class(int64_t ns)
{
    return MIN((size_t)(63 - __builtin_clzll((uint64_t)ns | 1)), WAIT_LENGTHS - 1);
}

static void note_order(struct idle_places *idle, const struct waiting_thread *thread, uint32_t use,
                       int64_t time_ns)
{
    struct place_use *last = &idle->uses.items[thread->last_use];
    uint32_t next = time_ns - thread->woken_ns < PROMPT_NS ? use : 0;
    if (thread->last_use == use) {
        last->repeats++;
        return;
    }
    last->next = last->next_lead ? last->next : next;
    last->next_lead += last->next == next ? 1 : -1;
}

static void learn(struct idle_places *idle, const struct entry *wait, uint32_t place)
{
    struct waiting_thread *thread = idle_places_meet(idle, wait->track);
    struct own_use *own = own_use_of(idle, thread, place);
    struct place_use *use = &idle->uses.items[own->use];
    bool is_first_part = wait->count;
    own->count += is_first_part;
    own->ns = MIN(own->ns + wait->weight, TIME_LIMIT_NS);
    use->count += is_first_part;
    use->ns = MIN(use->ns + wait->weight, TIME_LIMIT_NS);
    use->of_length[length_class(wait->weight)] += is_first_part;
    int64_t last_slot = (wait->time_ns + wait->weight) / SLOT_NS;
    use->slots += (uint64_t)MAX(last_slot - MAX(use->last_slot, wait->time_ns / SLOT_NS - 1), 0);
    use->last_slot = MAX(use->last_slot, last_slot);
    if (place == PLACE_UNSEEN)
        return;
    if (is_first_part)
        note_order(idle, thread, own->use, wait->time_ns);
    thread->last_use = own->use;
    thread->woken_ns = wait->time_ns + wait->weight;

    enum wait_kind kind = place_of_use(idle, use)->kind;
    struct thread_group *group = &idle->groups.items[thread->group];
    struct program *program = program_of(idle, thread->group);
    if ((kind == WAIT_CLIENT || kind == WAIT_EVENTS) && !program->serving_since_ns)
        program->serving_since_ns = wait->time_ns + 1;
    if (kind == WAIT_CLIENT && !thread->is_task && !program->accept_use)
        *program = (struct program){program->serving_since_ns, own->use, wait->track, wait->time_ns};
    if (kind == WAIT_CLIENT && thread->is_task && use->count > idle->uses.items[group->client_use].count)
        group->client_use = own->use;
}

void idle_places_learn(struct idle_places *idle, const entry_array *waits)
{
    array_each (wait, waits) {
        uint32_t place = wait_place_of(&idle->places, wait);
        if (place != PLACE_WORK)
            learn(idle, wait, place);
    }
}

/* A thread that was started for one request may wait for a database once, like all the others. */
static bool is_eligible(const struct idle_places *idle, const struct place_use *use, bool is_task)
{
    return place_of_use(idle, use)->kind >= WAIT_EVENTS && use->count >= MIN_WAITS &&
           (!is_task || place_of_use(idle, use)->kind == WAIT_CLIENT ||
            use->count >= MIN_WAITS_OF_TASK * use->threads);
}

static double score_of(const struct idle_places *idle, const struct place_use *use, uint32_t least_depth)
{
    static const double priors[WAIT_KINDS] = {[WAIT_EVENTS] = 4,  [WAIT_CLIENT] = 64, [WAIT_INPUT] = 1,
                                              [WAIT_WAKE_UP] = 1, [WAIT_SLEEP] = 2,   [WAIT_HARDWARE] = 8};
    const struct wait_place *place = place_of_use(idle, use);
    int lead = place->is_cut ? 1 : (int)MIN(place->depth - least_depth, MAX_DEPTH_LEAD);
    return ldexp(priors[place->kind] * (double)use->slots * sqrt((double)use->ns * (double)use->count),
                 -lead);
}

/* Without the right to look into a program, none of its waits has a place. */
static const struct own_use *use_if_blind(const struct idle_places *idle, const struct waiting_thread *thread)
{
    const struct own_use *own = thread->uses.count == 1 ? thread->uses.items : NULL;
    const struct place_use *use = own ? &idle->uses.items[own->use] : NULL;
    return use && use->place == PLACE_UNSEEN && own->count >= MIN_WAITS && own->ns >= 2 * SLOT_NS &&
                   idle->places.all.count == PLACE_WORK + 1
               ? own
               : NULL;
}

struct idling idle_places_choose(struct idle_places *idle, uint32_t track)
{
    const struct waiting_thread *thread = idle_places_meet(idle, track);
    const struct thread_group *group = &idle->groups.items[thread->group];
    struct program *program = program_of(idle, thread->group);
    array_extend(&idle->uses, 1);
    /* What starts before the first client can come is a helper, such as a pool's. */
    const struct track *is = &idle->places.capture->tracks.items[track].is;
    bool may_be_task = thread->is_task && is->start_ns >= program->accepting_since_ns;
    bool is_task = may_be_task && group->tasks >= MIN_TASKS;
    uint32_t least_depth = UINT32_MAX;
    array_each (own, &thread->uses) {
        const struct place_use *use = &idle->uses.items[own->use];
        if (is_eligible(idle, use, is_task) && !place_of_use(idle, use)->is_cut)
            least_depth = MIN(least_depth, place_of_use(idle, use)->depth);
    }
    const struct own_use *best = use_if_blind(idle, thread);
    double best_score = 0;
    array_each (own, &thread->uses) {
        const struct place_use *use = &idle->uses.items[own->use];
        double score = is_eligible(idle, use, is_task) ? score_of(idle, use, least_depth) : 0;
        best = score > best_score ? own : best;
        best_score = MAX(best_score, score);
    }
    struct idling idling = {best ? best->use : 0, best ? best->ns / (int64_t)MAX(best->count, 1) : 0, is_task,
                            program->acceptor};
    const struct place_use *use = &idle->uses.items[idling.use];
    if (track == program->acceptor && place_of_use(idle, use)->kind == WAIT_CLIENT)
        program->accept_use = idling.use;
    if (best && (!thread->is_task || use->count >= MIN_WAITS_OF_TASK * use->threads))
        return idling;
    /* Where few tasks are seen, they may be just the slow ones. The turns that started the others stand for
     * those. */
    if (may_be_task && program->accept_use && (is_task ? idle->is_polled : is->has_ended))
        return (struct idling){program->accept_use, .is_task = true, .acceptor = program->acceptor};
    if (!best && is_task)
        idling.use = group->client_use ?: use_of(idle, thread->group, PLACE_WORK);
    return idling;
}

/* Another loop that the thread runs for a while, such as that of a menu or a pause. */
static bool is_phase(const struct wait_place *own, const struct wait_place *other,
                     const struct place_use *use)
{
    bool is_long = use->count >= MIN_WAITS_OF_PHASE && 20 * use->repeats >= 19 * use->count;
    bool is_beside = use->count >= MIN_WAITS && 3 * use->repeats >= 2 * use->count && own->function &&
                     other->function == own->function;
    return (is_long || is_beside) && other->kind == own->kind && other->depth <= own->depth + is_beside;
}

/* Without lines, a call that the compiler has repeated looks like another one in the same function. */
static bool is_copy(const struct idle_places *idle, const struct place_use *use,
                    const struct place_use *of_other, const struct wait_place *other)
{
    const struct wait_place *own = place_of_use(idle, use);
    if (!own->names || own->names != other->names || own->call != other->call || own->kind != other->kind)
        return false;
    double ratio =
        (double)of_other->ns / (double)MAX(of_other->count, 1) * (double)use->count / (double)MAX(use->ns, 1);
    return own->kind == WAIT_SLEEP ? ratio > 0.5 && ratio < 1.5
                                   : own->name == other->name && own->peer == other->peer;
}

/* In many pools one thread waits for work while it holds a lock, and the other idle ones wait for that lock.
 */
static bool is_gate(const struct idle_places *idle, const struct place_use *gate, const struct place_use *use)
{
    double waiters = (double)use->ns / (double)MAX(use->slots, 1) / SLOT_NS;
    return gate->next == (uint32_t)(use - idle->uses.items) &&
           gate->next_lead >= (int64_t)(gate->count / 4) && gate->count >= MIN_WAITS && gate->threads > 1 &&
           gate->ns >= use->ns / 2 && waiters > 0.5 && waiters < 1.1;
}

enum idleness idle_places_judge(const struct idle_places *idle, const struct place_use *use, uint32_t place)
{
    const struct wait_place *own = place_of_use(idle, use), *other = &idle->places.all.items[place];
    if (place == PLACE_WORK)
        return NOT_IDLE;
    if (place == use->place)
        return is_gate(idle, use, &idle->uses.items[use->next]) ? IDLE_AT_GATE : IDLE;
    if (other->is_filler)
        return IDLE;
    if (other->kind == WAIT_CLIENT &&
        (own->kind == WAIT_CLIENT || own->is_filler || use->place == PLACE_WORK))
        return IDLE;
    const struct place_use *its = &idle->uses.items[map_get(&idle->use_numbers, map_key(use->group, place))];
    if (is_gate(idle, its, use))
        return IDLE_AT_GATE;
    if (use->place <= PLACE_WORK || other->kind == WAIT_LOCK)
        return NOT_IDLE;
    /* A descriptor may have been closed before it got its name. */
    bool is_other_object =
        other->kind == WAIT_INPUT && (other->name || other->peer) &&
        (own->kind != WAIT_INPUT || own->name || own->peer || own->is_socket != other->is_socket) &&
        (other->name != own->name || other->peer != own->peer);
    return (wait_places_share_call(&idle->places, own, other) && !is_other_object) ||
                   is_copy(idle, use, its, other) || is_phase(own, other, its) || is_gate(idle, use, its)
               ? IDLE
               : NOT_IDLE;
}

bool place_use_is_ever_as_short(const struct place_use *use, int64_t ns)
{
    uint64_t count = 0;
    for (size_t length = 0; length <= MIN(length_class(ns) + 1, WAIT_LENGTHS - 1); length++)
        count += use->of_length[length];
    return count >= 2 && count >= use->count / 100;
}

void idle_places_free(struct idle_places *idle)
{
    wait_places_free(&idle->places);
    intern_free(&idle->names);
    array_free(&idle->groups);
    array_free(&idle->uses);
    array_each (thread, &idle->threads)
        array_free(&thread->uses);
    array_free(&idle->threads);
    map_free(&idle->group_numbers);
    map_free(&idle->use_numbers);
    array_free(&idle->programs);
}

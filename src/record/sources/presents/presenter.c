#include "record/sources/presents/presenter.h"

#include "base/units.h"

#define STALE_NS (250 * MILLISECOND_NS)
#define REST_NS SECOND_NS

enum {
    SWEEPING_RING_PAGES = 1,
    MARKING_RING_PAGES = 64, /* for 1,600 frames */
    CALLS_PER_CHECK = 2,     /* the first may have begun inside a call that was not watched yet */

    BURST_CALLS = 500,

    FULL_CREDIT = 64,
    CREDIT_PER_CALL = 2,
    COST_OF_STRAY_HIT = 1, /* other code may pass a return address far more often than presents do */
    COST_OF_NEW_RETURN = 16,
};

static void set_slot(struct presenter *presenter, struct present_slot *slot, enum slot_use use,
                     uint64_t address)
{
    if (slot->address != address) {
        size_t index = (size_t)(slot - presenter->slots);
        int rc = thread_breakpoints_set(&presenter->breakpoints, index, address);
        presenter->error = rc ? rc : presenter->error;
        int64_t now_ns = monotonic_ns();
        *slot = (struct present_slot){.address = rc ? 0 : address, .armed_ns = now_ns, .hit_ns = now_ns};
    }
    slot->use = slot->address ? use : SLOT_FREE;
}

#define each_slot(slot, presenter)                                                                       \
    for (struct present_slot *slot = (presenter)->slots; slot < (presenter)->slots + THREAD_BREAKPOINTS; \
         slot++) /* NOLINT(bugprone-macro-parentheses): it declares `slot` */

static void free_slots(struct presenter *presenter, enum slot_use use)
{
    each_slot (slot, presenter)
        if (slot->use == use)
            set_slot(presenter, slot, SLOT_FREE, 0);
}

static struct present_slot *slot_at(struct presenter *presenter, uint64_t address)
{
    each_slot (slot, presenter)
        if (slot->use != SLOT_FREE && slot->address == address)
            return slot;
    return NULL;
}

static bool is_held(const struct present_slot *slot)
{
    return slot && slot->use >= SLOT_ENTRY;
}

/* A spare one, or else the one that was hit longest ago. It is none that the latest call needs. */
static struct present_slot *least_needed_slot(struct presenter *presenter)
{
    struct present_slot *least = NULL;
    each_slot (slot, presenter) {
        if (is_held(slot) && (slot->address == presenter->call.function.address ||
                              slot->address == presenter->call.return_address))
            continue;
        if (!least ||
            (is_held(least) && is_held(slot) ? slot->hit_ns < least->hit_ns : slot->use < least->use))
            least = slot;
    }
    return least;
}

static void hold(struct presenter *presenter, enum slot_use use, uint64_t address)
{
    struct present_slot *slot = slot_at(presenter, address);
    set_slot(presenter, slot ? slot : least_needed_slot(presenter), use, address);
}

int presenter_open(struct presenter *presenter, pid_t tid)
{
    *presenter = (struct presenter){.credit = FULL_CREDIT};
    return thread_breakpoints_open(&presenter->breakpoints, tid, SWEEPING_RING_PAGES);
}

void presenter_close(struct presenter *presenter)
{
    thread_breakpoints_close(&presenter->breakpoints);
}

/* Returns false if no function below `end_layer` is left. */
static bool try_next_functions(struct presenter *presenter, const struct present_functions *functions,
                               unsigned end_layer)
{
    bool has_any = false;
    each_slot (slot, presenter) {
        if (is_held(slot))
            continue;
        uint64_t address = 0;
        while (!address && presenter->next_function < functions->all.count) {
            const struct present_function *function = &functions->all.items[presenter->next_function++];
            if (function->layer < end_layer && !is_held(slot_at(presenter, function->address)))
                address = function->address;
        }
        struct present_slot *earlier = address ? slot_at(presenter, address) : NULL;
        if (earlier && earlier != slot)
            set_slot(presenter, earlier, SLOT_FREE, 0);
        set_slot(presenter, slot, SLOT_SWEEPING, address);
        has_any |= address != 0;
    }
    presenter->next_function = has_any ? presenter->next_function : 0;
    return has_any;
}

bool presenter_sweep(struct presenter *presenter, const struct present_functions *functions)
{
    if (presenter->rest_until_ns)
        return false;
    if (presenter->stage == PRESENTER_CHECKING || presenter->stage == PRESENTER_CHECKED) {
        const struct present_slot *entry = slot_at(presenter, presenter->call.function.address);
        if (entry && monotonic_ns() - entry->hit_ns < 8 * STALE_NS)
            return false;
        /* It has presented once or twice, and no more. */
        free_slots(presenter, SLOT_ENTRY);
        presenter->stage = PRESENTER_UNKNOWN;
        presenter->next_function = 0;
    }
    struct present_slot *least = least_needed_slot(presenter);
    if (is_held(least) && monotonic_ns() - least->hit_ns > STALE_NS)
        set_slot(presenter, least, SLOT_FREE, 0);
    return try_next_functions(presenter, functions, UINT32_MAX);
}

static void check_next_functions(struct presenter *presenter, const struct present_functions *functions)
{
    presenter->checked_calls = 0;
    bool has_more = try_next_functions(presenter, functions, presenter->call.function.layer);
    presenter->stage = has_more ? PRESENTER_CHECKING : PRESENTER_CHECKED;
}

static struct present_call call_of(const struct present_function *function, const struct breakpoint_hit *hit)
{
    return (struct present_call){
        *function, hit->stack_pointer, hit->stack_top,
        .window = function->window_argument ? hit->arguments[function->window_argument - 1] : 0};
}

/* Settles on the lowest layer that is called. */
static void take_early_hit(struct presenter *presenter, const struct present_functions *functions,
                           const struct breakpoint_hit *hit)
{
    const struct present_function *function = present_function_at(functions, hit->address);
    if (!function)
        return;
    if (presenter->stage == PRESENTER_UNKNOWN || function->layer < presenter->call.function.layer) {
        free_slots(presenter, SLOT_ENTRY);
        presenter->call = call_of(function, hit);
        hold(presenter, SLOT_ENTRY, function->address);
        presenter->next_function = 0;
        check_next_functions(presenter, functions);
    } else if (function->address == presenter->call.function.address) {
        presenter->call = call_of(function, hit);
        bool counts = presenter->stage == PRESENTER_CHECKING;
        each_slot (slot, presenter) {
            counts &= slot->use != SLOT_SWEEPING || slot->armed_ns < hit->time_ns;
            slot->hit_ns = slot->address == hit->address ? hit->time_ns : slot->hit_ns;
        }
        if (counts && ++presenter->checked_calls == CALLS_PER_CHECK)
            check_next_functions(presenter, functions);
    }
}

void presenter_start_marking(struct presenter *presenter)
{
    thread_breakpoints_close(&presenter->breakpoints);
    memset(presenter->slots, 0, sizeof presenter->slots);
    presenter->stage = PRESENTER_MARKING;
    presenter->error =
        thread_breakpoints_open(&presenter->breakpoints, presenter->breakpoints.tid, MARKING_RING_PAGES);
    if (presenter->error)
        return;
    hold(presenter, SLOT_RETURN, presenter->call.return_address);
    hold(presenter, SLOT_ENTRY, presenter->call.function.address);
}

static void change_credit(struct presenter *presenter, int change)
{
    presenter->credit = MIN(presenter->credit + change, FULL_CREDIT);
    if (presenter->credit >= 0)
        return;
    presenter->marks_only_entries = true;
    presenter->credit = 0;
    free_slots(presenter, SLOT_RETURN);
}

/* No frame is to span the time since the last mark. */
static void lose_marks(struct presenter *presenter, int64_t time_ns, uint64_t count,
                       const struct present_output *output)
{
    if (presenter->marked_ns)
        output->lose(output->context, presenter->breakpoints.tid, presenter->marked_ns, time_ns, count);
    presenter->marked_ns = 0;
}

static void mark(struct presenter *presenter, int64_t time_ns, bool is_entry,
                 const struct present_output *output)
{
    if (presenter->call.window && !turns_take_present(&presenter->turns, presenter->call.window))
        return;
    /* From an entry to the next call's return would hold two presents, and could pass for a spike. */
    if (presenter->has_marked_entry && !is_entry)
        lose_marks(presenter, time_ns, 1, output);
    output->mark(output->context, presenter->breakpoints.tid, time_ns);
    presenter->marked_ns = time_ns;
    presenter->has_marked_entry = is_entry;
}

static void count_call(struct presenter *presenter, int64_t time_ns)
{
    if (++presenter->burst_calls < BURST_CALLS)
        return;
    if (time_ns - presenter->burst_ns < BURST_CALLS * SECOND_NS / HIGHEST_PRESENT_HZ) {
        presenter->rest_until_ns = monotonic_ns() + REST_NS;
        free_slots(presenter, SLOT_SWEEPING);
    }
    presenter->burst_calls = 0;
    presenter->burst_ns = time_ns;
}

void presenter_end_rest(struct presenter *presenter, int64_t time_ns, const struct present_output *output)
{
    if (!presenter->rest_until_ns)
        return;
    lose_marks(presenter, time_ns, 1, output); /* nobody has counted them */
    presenter->rest_until_ns = 0;
    presenter->call.is_open = false;
    thread_breakpoints_enable(&presenter->breakpoints, true);
}

static bool is_nested(const struct presenter *presenter, const struct present_function *function,
                      const struct breakpoint_hit *hit)
{
    const struct present_call *outer = &presenter->call;
    if (hit->stack_pointer > outer->stack_pointer)
        return false;
    if (outer->is_open)
        return hit->stack_pointer < outer->stack_pointer || function->address != outer->function.address;
    /* Whether that call has returned is not known. */
    return outer->stack_pointer && function->layer > outer->function.layer;
}

static void take_entry(struct presenter *presenter, const struct present_function *function,
                       const struct breakpoint_hit *hit, const struct present_output *output)
{
    if (is_nested(presenter, function, hit))
        return;
    presenter->call = call_of(function, hit);
    if (!is_held(slot_at(presenter, function->address))) {
        lose_marks(presenter, hit->time_ns, 1, output); /* it may have been called unseen */
        hold(presenter, SLOT_ENTRY, function->address);
    }
    count_call(presenter, hit->time_ns);
    change_credit(presenter, CREDIT_PER_CALL);
    struct present_slot *back = slot_at(presenter, hit->stack_top);
    presenter->call.is_open = back && back->armed_ns < hit->time_ns;
    if (presenter->call.is_open)
        return;
    if (!back && !presenter->marks_only_entries) {
        hold(presenter, SLOT_RETURN, hit->stack_top);
        change_credit(presenter, slot_at(presenter, hit->stack_top) ? -COST_OF_NEW_RETURN : -2 * FULL_CREDIT);
    }
    /* The frame that ends here is the one before a new scene, and too likely a spike to be left out. */
    if (presenter->marked_ns || presenter->marks_only_entries)
        mark(presenter, hit->time_ns, true, output);
}

static void take_hit(struct presenter *presenter, const struct present_functions *functions,
                     const struct breakpoint_hit *hit, const struct present_output *output)
{
    struct present_call *call = &presenter->call;
    struct present_slot *slot = slot_at(presenter, hit->address);
    const struct present_function *function = present_function_at(functions, hit->address);
    if (slot)
        slot->hit_ns = hit->time_ns;
    if (hit->lost) {
        call->is_open = false;
        lose_marks(presenter, hit->time_ns, (hit->lost + 1) / 2, output);
    } else if (function) {
        take_entry(presenter, function, hit, output);
    } else if (call->is_open && hit->address == call->return_address &&
               hit->stack_pointer == call->stack_pointer + sizeof(uint64_t)) {
        mark(presenter, hit->time_ns, false, output);
        call->is_open = false;
        call->stack_pointer = 0;
    } else if (!presenter->marks_only_entries) {
        change_credit(presenter, -COST_OF_STRAY_HIT);
    }
}

void presenter_take_hits(struct presenter *presenter, const struct present_functions *functions,
                         int64_t until_ns, const struct present_output *output)
{
    for (struct breakpoint_hit hit; thread_breakpoints_next(&presenter->breakpoints, until_ns, &hit);) {
        struct present_slot *slot = slot_at(presenter, hit.address);
        /* Its library has gone, and what lies there now may be called all the time. */
        if (slot && slot->use != SLOT_RETURN && !present_function_at(functions, hit.address))
            set_slot(presenter, slot, SLOT_FREE, 0);
        else if (presenter->stage == PRESENTER_MARKING)
            take_hit(presenter, functions, &hit, output);
        else
            take_early_hit(presenter, functions, &hit);
    }
    if (until_ns >= presenter->rest_until_ns)
        presenter_end_rest(presenter, until_ns, output);
    else
        thread_breakpoints_enable(&presenter->breakpoints, false);
}

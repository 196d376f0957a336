#include "record/sources/function_watch/watcher/calls.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/units.h"
#include "os/procfs.h"
#include "os/remote_memory.h"

#define LONG_CALL_NS (250 * MILLISECOND_NS)

enum {
    MAX_HELD_CALLS = 1 << 16,
    /* Go's stacks end at multiples of this, so moving one keeps the low bits of its addresses. */
    GO_STACK_STEP = 2048,
    MAX_GO_STACK_STEPS = 64, /* that are searched for a return address */
};

struct ended_call {
    int64_t start_ns, end_ns;
    uint64_t count; /* above 1, it stands for calls that there was no room for */
};

struct caller {
    struct runner is;
    ARRAY(struct open_call) open;  /* outermost first */
    ARRAY(struct ended_call) held; /* nested, unless the calls around them prove to be abandoned */
    int64_t overwritten_start_ns;
};

/* Only threads and goroutines that are in a call. */
static ARRAY(struct caller) callers;
static struct map numbers; /* their positions, plus 1 */

static uint64_t key_of(struct runner runner)
{
    return runner.fiber ? runner.fiber >> 3 ^ (uint64_t)runner.pid << 42 : (uint64_t)runner.tid;
}

static struct caller *find_caller(struct runner runner)
{
    uint32_t number = map_get(&numbers, key_of(runner));
    return number ? &callers.items[number - 1] : NULL;
}

bool calls_are_open(struct runner runner)
{
    return find_caller(runner);
}

static void report_outermost(struct caller *caller)
{
    int64_t limit_ns = caller->open.count ? caller->open.items[0].start_ns : INT64_MAX;
    size_t count = 0;
    for (; count < caller->held.count && caller->held.items[count].start_ns < limit_ns; count++) {
        const struct ended_call *call = &caller->held.items[count];
        if (call->count == 1)
            outbox_fiber_call(WATCH_CALL, caller->is, call->start_ns, call->end_ns);
        else
            outbox_missed(caller->is.pid, caller->is.tid, call->start_ns, call->end_ns, call->count);
    }
    if (count) {
        caller->held.count -= count;
        memmove(caller->held.items, caller->held.items + count,
                caller->held.count * sizeof(struct ended_call));
    }
}

/* It may put the last caller in this one's place. */
static void settle(struct caller *caller)
{
    report_outermost(caller);
    if (caller->open.count)
        return;
    array_free(&caller->open);
    array_free(&caller->held);
    map_put(&numbers, key_of(array_last(&callers)->is), (uint32_t)(caller - callers.items) + 1);
    map_remove(&numbers, key_of(caller->is));
    *caller = callers.items[--callers.count];
}

static void drop_calls_below(struct caller *caller, uint64_t address)
{
    while (caller->open.count && array_last(&caller->open)->slot < address)
        caller->open.count--;
}

static bool may_have_moved_to(uint64_t slot, uint64_t other)
{
    return (slot - other) % GO_STACK_STEP == 0;
}

/* In a goroutine a lower address need not be a deeper one. A call was left by a panic if another has its very
 * place, or comes from the same caller at what may be that place. */
static void drop_replaced_go_calls(struct caller *caller, const struct open_call *call)
{
    const struct open_call *outermost = caller->open.items;
    if (caller->open.count && outermost->return_address == call->return_address &&
        may_have_moved_to(outermost->slot, call->slot))
        caller->open.count = 0;
    else if (caller->open.count && array_last(&caller->open)->slot == call->slot)
        caller->open.count--;
}

static void drop_go_calls_inside(struct caller *caller, uint64_t slot)
{
    size_t count = caller->open.count;
    while (count && !may_have_moved_to(caller->open.items[count - 1].slot, slot))
        count--;
    caller->open.count = count ?: caller->open.count;
}

void calls_enter(struct runner runner, struct open_call call)
{
    struct caller *caller = find_caller(runner);
    if (!caller) {
        array_push(&callers, (struct caller){0});
        map_put(&numbers, key_of(runner), (uint32_t)callers.count);
        caller = array_last(&callers);
    }
    caller->is = runner;
    if (runner.fiber)
        drop_replaced_go_calls(caller, &call);
    else
        drop_calls_below(caller, call.slot + 1);
    array_push(&caller->open, call);
    report_outermost(caller);
}

void calls_leave(struct runner runner, uint64_t slot, int64_t time_ns)
{
    struct caller *caller = find_caller(runner);
    if (!caller)
        return;
    if (runner.fiber)
        drop_go_calls_inside(caller, slot);
    else
        drop_calls_below(caller, slot);
    uint64_t innermost = caller->open.count ? array_last(&caller->open)->slot : 0;
    if (innermost && (runner.fiber ? may_have_moved_to(innermost, slot) : innermost == slot)) {
        int64_t start_ns = caller->open.items[--caller->open.count].start_ns;
        while (caller->held.count && array_last(&caller->held)->start_ns >= start_ns)
            caller->held.count--;
        if (caller->held.count < MAX_HELD_CALLS) {
            array_push(&caller->held, (struct ended_call){start_ns, time_ns, 1});
        } else {
            array_last(&caller->held)->end_ns = time_ns;
            array_last(&caller->held)->count++;
        }
    }
    settle(caller);
}

void calls_abandon(pid_t pid, pid_t tid)
{
    for (size_t i = callers.count; i--;) {
        struct caller *caller = &callers.items[i];
        if ((pid && caller->is.pid != pid) || (tid && (caller->is.tid != tid || caller->is.fiber)))
            continue;
        caller->open.count = 0;
        settle(caller);
    }
}

void calls_abandon_fiber(struct runner runner)
{
    struct caller *caller = find_caller(runner);
    if (!caller)
        return;
    caller->open.count = 0;
    settle(caller);
}

static void report_if_long(struct runner runner, struct open_call *call)
{
    if (!call->slot || call->is_known_as_long || monotonic_ns() - call->start_ns < LONG_CALL_NS)
        return;
    call->is_known_as_long = true;
    /* Without perf events, nothing tells of a thread that has ended in a call. */
    if (procfs_state(runner.pid, runner.tid))
        outbox_fiber_call(WATCH_LONG_CALL, runner, call->start_ns, call->start_ns);
}

void calls_report_if_long(pid_t pid, pid_t tid, struct open_call *call)
{
    report_if_long((struct runner){pid, tid, 0}, call);
}

void calls_report_long(void)
{
    array_each (caller, &callers)
        report_if_long(caller->is, caller->open.items);
}

static bool is_overwritten_at(pid_t tid, uint64_t slot, const struct open_call *call)
{
    uint64_t content;
    return remote_memory_read(tid, slot, &content, sizeof content) == sizeof content &&
           content != call->return_address;
}

/* A g starts with the bounds of its stack. */
static bool is_overwritten_in_go(struct runner runner, const struct open_call *call)
{
    uint64_t bounds[2], later[2];
    if (remote_memory_read(runner.tid, runner.fiber, bounds, sizeof bounds) != sizeof bounds ||
        (bounds[1] - bounds[0]) / GO_STACK_STEP > MAX_GO_STACK_STEPS)
        return false;
    for (uint64_t slot = bounds[0] + call->slot % GO_STACK_STEP; slot < bounds[1]; slot += GO_STACK_STEP)
        if (!is_overwritten_at(runner.tid, slot, call))
            return false;
    return remote_memory_read(runner.tid, runner.fiber, later, sizeof later) == sizeof later &&
           !memcmp(later, bounds, sizeof later);
}

void calls_inspect_stacks(void)
{
    array_each (caller, &callers) {
        const struct open_call *outermost = &caller->open.items[0];
        if (caller->held.count &&
            (caller->is.fiber ? is_overwritten_in_go(caller->is, outermost)
                              : is_overwritten_at(caller->is.tid, outermost->slot, outermost)))
            caller->overwritten_start_ns = outermost->start_ns;
    }
}

void calls_drop_overwritten(void)
{
    for (size_t i = callers.count; i--;) {
        struct caller *caller = &callers.items[i];
        if (caller->overwritten_start_ns != caller->open.items[0].start_ns)
            continue;
        memmove(caller->open.items, caller->open.items + 1, --caller->open.count * sizeof(struct open_call));
        settle(caller);
    }
}

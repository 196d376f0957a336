#include "record/sources/function_watch/watcher/calls.h"

#include "base/memory.h"
#include "base/units.h"
#include "os/procfs.h"
#include "os/remote_memory.h"
#include "record/sources/function_watch/watcher/outbox.h"

#define LONG_CALL_NS (250 * MILLISECOND_NS)

enum {
    MAX_HELD_CALLS = 1 << 16
};

struct ended_call {
    int64_t start_ns, end_ns;
    uint64_t count; /* above 1, it stands for calls that there was no room for */
};

struct caller {
    pid_t pid, tid;
    ARRAY(struct open_call) open;  /* outermost first */
    ARRAY(struct ended_call) held; /* nested, unless the calls around them prove to be abandoned */
    int64_t overwritten_start_ns;
};

/* Only threads that are in a call. */
static ARRAY(struct caller) callers;

static struct caller *find_caller(pid_t tid)
{
    array_each (caller, &callers)
        if (caller->tid == tid)
            return caller;
    return NULL;
}

static void report_outermost(struct caller *caller)
{
    int64_t limit_ns = caller->open.count ? caller->open.items[0].start_ns : INT64_MAX;
    size_t count = 0;
    for (; count < caller->held.count && caller->held.items[count].start_ns < limit_ns; count++) {
        const struct ended_call *call = &caller->held.items[count];
        if (call->count == 1)
            outbox_call(WATCH_CALL, caller->pid, caller->tid, call->start_ns, call->end_ns);
        else
            outbox_missed(caller->pid, caller->tid, call->start_ns, call->end_ns, call->count);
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
    *caller = callers.items[--callers.count];
}

static void drop_calls_below(struct caller *caller, uint64_t address)
{
    while (caller->open.count && array_last(&caller->open)->slot < address)
        caller->open.count--;
}

void calls_enter(pid_t pid, pid_t tid, struct open_call call)
{
    struct caller *caller = find_caller(tid);
    if (!caller) {
        array_push(&callers, (struct caller){.pid = pid, .tid = tid});
        caller = array_last(&callers);
    }
    drop_calls_below(caller, call.slot + 1);
    array_push(&caller->open, call);
    report_outermost(caller);
}

void calls_leave(pid_t tid, uint64_t slot, int64_t time_ns)
{
    struct caller *caller = find_caller(tid);
    if (!caller)
        return;
    drop_calls_below(caller, slot);
    if (caller->open.count && array_last(&caller->open)->slot == slot) {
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
        if ((pid && caller->pid != pid) || (tid && caller->tid != tid))
            continue;
        caller->open.count = 0;
        settle(caller);
    }
}

void calls_report_if_long(pid_t pid, pid_t tid, struct open_call *call)
{
    if (!call->slot || call->is_known_as_long || monotonic_ns() - call->start_ns < LONG_CALL_NS)
        return;
    call->is_known_as_long = true;
    /* Without perf events, nothing tells of a thread that has ended in a call. */
    if (procfs_state(pid, tid))
        outbox_call(WATCH_LONG_CALL, pid, tid, call->start_ns, call->start_ns);
}

void calls_report_long(void)
{
    array_each (caller, &callers)
        calls_report_if_long(caller->pid, caller->tid, caller->open.items);
}

void calls_inspect_stacks(void)
{
    array_each (caller, &callers) {
        const struct open_call *outermost = &caller->open.items[0];
        uint64_t content;
        if (caller->held.count &&
            remote_memory_read(caller->tid, outermost->slot, &content, sizeof content) == sizeof content &&
            content != outermost->return_address)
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

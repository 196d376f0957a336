#include "record/sources/function_watch/watcher/samples.h"

#include "base/units.h"
#include "record/sources/function_watch/watcher/go_calls.h"
#include "record/sources/function_watch/watcher/jump_calls.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/processes.h"

static void take_sample(struct process *process, const struct ring_record *record)
{
    struct runner thread = {record->pid, record->tid, 0};
    if (record->site == SITE_IN_GO && !process)
        return;
    if (record->site == SITE_IN_GO)
        go_calls_take(process, &(struct go_hit){{record->pid, record->tid, record->r14},
                                                record->time_ns,
                                                record->ip,
                                                record->stack_pointer,
                                                record->flags,
                                                record->return_address});
    else if (record->site == SITE_EXIT)
        calls_leave(thread, record->stack_pointer, record->time_ns);
    else if (search_state()->wants_returns)
        calls_enter(thread, (struct open_call){record->stack_pointer, record->return_address,
                                               .start_ns = record->time_ns});
    else
        outbox_call(WATCH_ENTRY, record->pid, record->tid, record->time_ns, record->time_ns);
}

static void take_loss(const struct ring_record *record)
{
    if (record->ring == RING_OF_NEWS) {
        processes_search_untraced();
        return;
    }
    calls_abandon(0, 0);
    outbox_missed(record->pid, 0, record->lost_since_ns, record->time_ns,
                  search_state()->wants_returns ? (record->lost + 1) / 2 : record->lost);
}

static void take_record(const struct ring_record *record)
{
    struct process *process = processes_find(record->pid);
    /* What a traced process does has been dealt with at its stops. */
    bool is_news = !process || (!process->is_traced && record->time_ns > process->known_ns);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(process, record);
        break;
    case PERF_RECORD_LOST:
        take_loss(record);
        break;
    case PERF_RECORD_FORK:
        processes_note_news_of_fork(record->parent, record->pid, record->time_ns);
        break;
    case PERF_RECORD_EXIT:
        calls_abandon(record->pid, record->tid);
        break;
    default:
        if (!is_news)
            break;
        process = processes_note_fork(0, record->pid);
        if (record->type == PERF_RECORD_COMM)
            process_note_exec(process);
        else
            process->needs_search |= !process->has_jumps;
    }
}

void samples_take(void)
{
    /* A thread's last calls go before the news of its end. */
    int64_t now_ns = monotonic_ns();
    jump_calls_take();
    rings_drain(now_ns, take_record);
}

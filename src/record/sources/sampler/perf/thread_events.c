#include "record/sources/sampler/perf/thread_events.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BELL_BYTES = 2 * 4096, /* the smallest ring, after its header */
    MAX_FAULT_EVENTS = 4096,
};

struct thread_events {
    int fd; /* negative if it was refused */
    struct perf_event_mmap_page *bell;
    bool is_armed;
    fd_array faults; /* by processor: 0 until it is asked for, and negative if it was refused */
};

static struct thread_events *own_events(struct sampler_events *events, struct seen_thread *thread)
{
    if (!thread->events) {
        thread->events = memory_zeroed(1, sizeof *thread->events);
        thread->events->fd = sampler_events_open_own(events, thread->tid);
    }
    return thread->events;
}

void thread_events_keep_timers(struct sampler_events *events, struct seen_thread *thread)
{
    own_events(events, thread);
}

void thread_events_sample_faults(struct sampler_events *events, struct seen_thread *thread)
{
    if (events->fault_ids.count >= MAX_FAULT_EVENTS)
        return;
    fd_array *faults = &own_events(events, thread)->faults;
    array_extend(faults, (size_t)thread->cpu + 1);
    if (!faults->items[thread->cpu])
        faults->items[thread->cpu] = sampler_events_open_faults(events, thread->tid, thread->cpu);
}

bool thread_events_arm_bell(struct sampler_events *events, struct seen_thread *thread, int bells)
{
    struct thread_events *own = own_events(events, thread);
    if (own->is_armed)
        return true;
    if (!own->bell && own->fd >= 0) {
        own->bell = mmap(NULL, BELL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, own->fd, 0);
        if (own->bell != MAP_FAILED &&
            epoll_ctl(bells, EPOLL_CTL_ADD, own->fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET})) {
            munmap(own->bell, BELL_BYTES);
            own->bell = MAP_FAILED;
        }
    }
    if (!own->bell || own->bell == MAP_FAILED)
        return false;
    /* A full ring takes no record, and so would not ring. */
    __atomic_store_n(&own->bell->data_tail, __atomic_load_n(&own->bell->data_head, __ATOMIC_RELAXED),
                     __ATOMIC_RELAXED);
    return own->is_armed = !ioctl(own->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}

void thread_events_silence_bell(struct seen_thread *thread)
{
    struct thread_events *own = thread->events;
    if (own && own->is_armed)
        own->is_armed = ioctl(own->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
}

void thread_events_close(struct sampler_events *events, struct seen_thread *thread)
{
    struct thread_events *own = thread->events;
    if (!own)
        return;
    array_each (fd, &own->faults)
        if (*fd > 0)
            sampler_events_close_faults(events, *fd);
    if (own->bell && own->bell != MAP_FAILED)
        munmap(own->bell, BELL_BYTES);
    if (own->fd >= 0)
        close(own->fd);
    array_free(&own->faults);
    free(own);
    thread->events = NULL;
}

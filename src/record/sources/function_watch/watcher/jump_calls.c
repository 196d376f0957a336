#include "record/sources/function_watch/watcher/jump_calls.h"

#include "base/map.h"
#include "base/units.h"
#include "os/procfs.h"
#include "record/sources/function_watch/watcher/calls.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/search.h"
#include "wire/call_ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ID_MASK = (1 << CALL_ID_BITS) - 1,
    MAX_NAMESPACES = 1 << (32 - CALL_ID_BITS),
    PRESSING_NS_PER_EVENT = 20000,
};

struct call_event {
    uint32_t state_and_pid, namespace_and_tid;
    struct open_call call;
    size_t position;
};

static struct call_ring *ring;
static int ring_fd = -1;
static uint64_t emptied, dropped;
static int64_t taken_ns;
static bool is_pressing;
static ARRAY(struct call_event) events;
static ARRAY(uint64_t) namespaces; /* number 0 is our own */
static struct map outer_ids;       /* by a namespace's number and an id in it */

int jump_calls_fd(void)
{
    if (ring)
        return ring_fd;
    int fd = memfd_create("judder-calls", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapped = fd < 0 || ftruncate(fd, sizeof *ring) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK)
                       ? MAP_FAILED
                       : mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) {
        close(fd);
        return -1;
    }
    ring = mapped;
    taken_ns = monotonic_ns();
    return ring_fd = fd;
}

uint16_t jump_calls_namespace(pid_t pid)
{
    uint64_t own = procfs_namespace(pid, "pid");
    if (!own || own == procfs_namespace(PROCFS_SELF, "pid"))
        return 0;
    size_t index = 0;
    while (index < namespaces.count && namespaces.items[index] != own)
        index++;
    if (index == MAX_NAMESPACES - 1)
        return 0;
    if (index == namespaces.count)
        array_push(&namespaces, own);
    /* It may end before its first calls are taken. */
    map_put(&outer_ids, map_key((uint32_t)index + 1, (uint32_t)procfs_inner_tid(pid, pid)), (uint32_t)pid);
    return (uint16_t)(index + 1);
}

static void learn_ids(uint32_t number)
{
    pid_array pids = {0}, tids = {0};
    procfs_list_processes(&pids);
    array_each (pid, &pids) {
        if (procfs_namespace(*pid, "pid") != namespaces.items[number - 1])
            continue;
        procfs_list_threads(*pid, &tids);
        array_each (tid, &tids)
            map_put(&outer_ids, map_key(number, (uint32_t)procfs_inner_tid(*pid, *tid)), (uint32_t)*tid);
    }
    array_free(&pids);
    array_free(&tids);
}

static pid_t outer_id(uint32_t number, uint32_t id)
{
    if (!number || number > namespaces.count)
        return (pid_t)id;
    uint64_t key = map_key(number, id);
    if (!map_get(&outer_ids, key))
        learn_ids(number);
    /* One that has gone gets an id that no thread has. */
    if (!map_get(&outer_ids, key))
        map_put(&outer_ids, key, (uint32_t)(ID_MASK + 1 + outer_ids.count));
    return (pid_t)map_get(&outer_ids, key);
}

static int compare_times(const void *first, const void *second)
{
    const struct call_event *a = first, *b = second;
    return a->call.start_ns == b->call.start_ns ? COMPARE(a->position, b->position)
                                                : COMPARE(a->call.start_ns, b->call.start_ns);
}

/* Whatever a thread wrote before an event from before `now_ns` is complete, so none is taken out of turn. */
static void empty_cells(int64_t now_ns)
{
    uint64_t unused = ring->unused, begun = ring->begun;
    size_t count = begun == emptied + unused ? 0 : MIN(begun, CALL_RING_CELLS);
    for (size_t i = 0; i < count; i++) {
        struct call_cell *cell = &ring->cells[(begun - count + i) % CALL_RING_CELLS];
        /* Pairs with the writer's store of the state. */
        uint32_t state = atomic_load_explicit(&cell->state_and_pid, memory_order_acquire);
        if (state >> CALL_ID_BITS < CELL_ENTRY || cell->time_ns > now_ns)
            continue;
        array_push(&events, (struct call_event){state,
                                                cell->namespace_and_tid,
                                                {cell->slot, cell->return_address, .start_ns = cell->time_ns},
                                                i});
        atomic_store_explicit(&cell->state_and_pid, CELL_EMPTY, memory_order_release);
    }
    emptied += events.count;
}

static void take_event(const struct call_event *event)
{
    uint32_t number = event->namespace_and_tid >> CALL_ID_BITS;
    pid_t pid = outer_id(number, event->state_and_pid & ID_MASK),
          tid = outer_id(number, event->namespace_and_tid & ID_MASK);
    if (event->state_and_pid >> CALL_ID_BITS == CELL_EXIT)
        calls_leave((struct runner){pid, tid, 0}, event->call.slot, event->call.start_ns);
    else if (search_state()->wants_returns)
        calls_enter((struct runner){pid, tid, 0}, event->call);
    else
        outbox_call(WATCH_ENTRY, pid, tid, event->call.start_ns, event->call.start_ns);
}

void jump_calls_take(void)
{
    if (!ring)
        return;
    int64_t now_ns = monotonic_ns();
    uint64_t lost = ring->dropped - dropped;
    empty_cells(now_ns);
    array_sort(&events, compare_times);
    array_each (event, &events)
        if (event->call.start_ns > 0)
            take_event(event);
    if (lost) {
        /* The ring filled up with the events that came first. */
        int64_t full_ns = events.count ? MAX(array_last(&events)->call.start_ns, taken_ns) : taken_ns;
        calls_abandon(0, 0);
        outbox_missed(0, 0, full_ns, monotonic_ns(), search_state()->wants_returns ? (lost + 1) / 2 : lost);
    }
    is_pressing = (int64_t)events.count * PRESSING_NS_PER_EVENT > now_ns - taken_ns;
    dropped += lost;
    taken_ns = now_ns;
    events.count = 0;
}

bool jump_calls_are_pressing(void)
{
    return is_pressing;
}

void jump_calls_close(void)
{
    if (ring)
        ring->is_closed = true;
}

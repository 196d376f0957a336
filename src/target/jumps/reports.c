#include "target/jumps/reports.h"

#include "target/jumps/kernel.h"

#include <sys/mman.h>
#include <time.h>

static struct call_ring *ring;
static int (*read_clock)(clockid_t, struct timespec *); /* the kernel builds it without vector registers */
static uint32_t pid_namespace;
static atomic_bool knows_tid_place, has_no_clock, has_filter;

/* In a page that the kernel zeroes at a fork, however that is made. */
static _Atomic uint32_t *known_pid;

/* The pid above the tid, in one word for the sake of signal handlers. */
static _Thread_local __attribute__((tls_model("initial-exec"))) _Atomic uint64_t known_ids;

void reports_map_ring(const struct watcher_step *step, int fd)
{
    long page = KERNEL(mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page < 0)
        return;
    long shared = KERNEL(madvise, page, PAGE_BYTES, MADV_WIPEONFORK)
                      ? -1
                      : KERNEL(mmap, 0, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared < 0) {
        KERNEL(munmap, page, PAGE_BYTES);
        return;
    }
    known_pid = (_Atomic uint32_t *)page;
    *known_pid = (uint32_t)KERNEL(getpid, 0);
    read_clock = (int (*)(clockid_t, struct timespec *))step->place;
    pid_namespace = step->pid_namespace;
    ring = (struct call_ring *)shared;
}

bool reports_have_ring(void)
{
    return ring;
}

bool reports_are_wanted(void)
{
    return ring && !atomic_load_explicit(&ring->is_closed, memory_order_relaxed);
}

/* Where glibc keeps a thread's id. That is no promise of its, so reports_prepare_thread() checks it. */
static uint32_t tid_in_thread_block(void)
{
    uint32_t tid;
    __asm__ volatile("mov %%fs:0x2d0, %0" : "=r"(tid));
    return tid;
}

/* A new thread makes no system call, which a seccomp filter might kill for. */
static uint64_t own_ids(void)
{
    uint64_t ids = atomic_load_explicit(&known_ids, memory_order_relaxed);
    uint32_t pid = atomic_load_explicit(known_pid, memory_order_relaxed);
    if (pid && ids >> 32 == pid)
        return ids;
    if (pid && !ids && knows_tid_place) {
        ids = (uint64_t)pid << 32 | tid_in_thread_block();
        known_ids = ids;
        return ids;
    }
    uint32_t real_pid = (uint32_t)KERNEL(getpid, 0);
    if (!pid)
        *known_pid = real_pid;
    /* After vfork these differ, so that the parent's thread will ask again. */
    ids = (uint64_t)real_pid << 32 | (uint32_t)KERNEL(gettid, 0);
    known_ids = ids;
    return ids;
}

void reports_prepare_thread(void)
{
    knows_tid_place = tid_in_thread_block() == (uint32_t)KERNEL(gettid, 0);
}

/* libjudder-hooks.so calls this before the program enters a sandbox. */
__attribute__((visibility("default"))) void judder_jumps_note_sandbox(bool is_strict)
{
    has_filter = true;
    if (is_strict) /* that turns the time-stamp counter off */
        has_no_clock = true;
}

bool reports_have_sandbox(void)
{
    return has_filter;
}

static int64_t now_ns(void)
{
    struct timespec now = {0};
    if (read_clock)
        read_clock(CLOCK_MONOTONIC, &now);
    else
        KERNEL(clock_gettime, CLOCK_MONOTONIC, (long)&now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct call_cell *claim_cell(void)
{
    /* The second try gets past a cell whose writer has died. */
    for (int tries = 0; tries < 2; tries++) {
        struct call_cell *cell = &ring->cells[ring->begun++ % CALL_RING_CELLS];
        uint32_t empty = CELL_EMPTY;
        if (atomic_compare_exchange_strong(&cell->state_and_pid, &empty, CELL_CLAIMED << CALL_ID_BITS))
            return cell;
        ring->unused++;
    }
    ring->dropped++;
    return NULL;
}

void reports_add(enum call_cell_state kind, const uintptr_t *slot)
{
    if (has_no_clock) {
        ring->dropped++;
        return;
    }
    /* As little as possible of this work falls inside a call. */
    int64_t exit_ns = kind == CELL_EXIT ? now_ns() : 0;
    uint64_t ids = own_ids();
    struct call_cell *cell = claim_cell();
    if (!cell)
        return;
    cell->namespace_and_tid = pid_namespace << CALL_ID_BITS | (uint32_t)ids;
    cell->slot = (uintptr_t)slot;
    cell->return_address = *slot;
    cell->time_ns = kind == CELL_EXIT ? exit_ns : now_ns();
    /* Pairs with the watcher's load of the state. */
    atomic_store_explicit(&cell->state_and_pid, (uint32_t)kind << CALL_ID_BITS | (uint32_t)(ids >> 32),
                          memory_order_release);
}

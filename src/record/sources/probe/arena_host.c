#include "record/sources/probe/arena_host.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORKERS_SHARE = 16 /* a server may have hundreds of processes, with few threads each */
};

/* Linux lets processes attach a removed segment for as long as it is in use, so none is ever left behind. */
static void *map_new_segment(size_t bytes, int *id)
{
    *id = shmget(IPC_PRIVATE, bytes, S_IRUSR | S_IWUSR | SHM_NORESERVE);
    if (*id < 0)
        return MAP_FAILED;
    void *start = shmat(*id, NULL, 0);
    shmctl(*id, IPC_RMID, NULL);
    return start;
}

static void *create_segment(struct arena_host *host)
{
    int id, page_id;
    void *arena = map_new_segment(sizeof *host->arena, &id);
    if (arena == MAP_FAILED)
        return MAP_FAILED;
    void *page = map_new_segment(sizeof *host->segment_page, &page_id);
    host->segment_page = page == MAP_FAILED ? NULL : page;
    snprintf(host->locator, sizeof host->locator, "shm:%d:%d", id, page_id);
    return arena;
}

/* A thread has one list, whose entries all lie equally far from their futexes. */
static struct robust_list *entry_of(struct arena_host *host)
{
    return host->control.control ? (struct robust_list *)host->arena - 1 : &host->entry;
}

/* glibc's robust mutexes keep their list inside the mutex, where the program could scribble on it.
 * This list is private, and only the futex itself is shared. */
static void hold_futex(struct arena_host *host)
{
    struct robust_list *entry = entry_of(host);
    host->tid = (uint32_t)gettid();
    if (host->first) {
        entry->next = host->first->held.list.next;
        host->first->held.list.next = entry;
        return;
    }
    size_t list_bytes;
    syscall(SYS_get_robust_list, 0, &host->callers_list, &list_bytes);
    entry->next = &host->held.list;
    host->held = (struct robust_list_head){
        .list.next = entry,
        .futex_offset = (long)((uintptr_t)&host->arena->header.recorder - (uintptr_t)entry),
    };
    syscall(SYS_set_robust_list, &host->held, sizeof host->held);
}

static void let_go_of_futex(struct arena_host *host)
{
    if (host->first)
        host->first->held.list.next = entry_of(host)->next;
    else
        syscall(SYS_set_robust_list, host->callers_list, sizeof *host->callers_list);
}

bool arena_host_repair(struct arena_host *host)
{
    struct wire_header *header = &host->arena->header;
    if (header->magic == WIRE_ARENA_MAGIC && header->version == WIRE_VERSION &&
        header->use_counter == host->settings.use_counter && header->lossless == host->settings.lossless &&
        header->recorder == host->tid && header->graphics == host->settings.graphics &&
        !memcmp(&header->wishes, &host->settings.record_flags, sizeof header->wishes))
        return false;
    header->magic = WIRE_ARENA_MAGIC;
    header->version = WIRE_VERSION;
    header->use_counter = host->settings.use_counter;
    header->lossless = host->settings.lossless;
    header->wishes = host->settings.record_flags;
    header->graphics = host->settings.graphics;
    header->recorder = host->tid;
    return true;
}

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Makes the pages of the chunks that are in use while the recorder keeps up, so that no frame has to. */
static void prefault(struct wire_arena *arena, size_t share)
{
    madvise(arena, offsetof(struct wire_arena, small_chunks[WIRE_SMALL_CHUNKS / 8 / share]),
            MADV_POPULATE_WRITE);
    /* The address must start a page, which on aarch64 has up to 64 KiB. */
    size_t before = offsetof(struct wire_arena, large_chunks) % 65536;
    madvise((char *)arena + offsetof(struct wire_arena, large_chunks) - before,
            before + sizeof arena->large_chunks / 4 / share, MADV_POPULATE_WRITE);
}

static void set_up(struct arena_host *host, struct wire_arena *arena)
{
    host->arena = arena;
    prefault(arena, host->first ? WORKERS_SHARE : 1);
    memset(arena->free_slots, 0xff, sizeof arena->free_slots);
    memset(arena->free_chunks, 0xff, sizeof arena->free_chunks);
    hold_futex(host);
    arena_host_repair(host);
}

int arena_host_open(struct arena_host *host, struct arena_settings settings)
{
    *host = (struct arena_host){.fd = -1, .settings = settings};
    int rc = shared_memory_open(&host->memory, "judder-arena", sizeof *host->arena);
    struct wire_arena *arena = host->memory.start;
    if (!rc) {
        host->fd = host->memory.fd;
        memcpy(host->locator, host->memory.locator, sizeof host->locator);
    } else if (rc == -EFBIG) {
        arena = create_segment(host);
        rc = arena == MAP_FAILED ? -errno : 0;
    }
    if (rc)
        return fail(rc, "cannot make memory to share with the program: %s%s", strerror(-rc),
                    rc == -ENOMEM ? "; set `ulimit -v` for the program alone, as in `judder record -- "
                                    "prlimit --as=BYTES PROGRAM`"
                                  : "");
    set_up(host, arena);
    return 0;
}

static int attach(struct arena_host *host, pid_t pid)
{
    struct wire_arena *arena;
    int rc = control_page_open(&host->control, pid, &arena);
    if (rc < 0)
        return rc;
    set_up(host, arena);
    control_page_switch_on(&host->control);
    return 0;
}

int arena_host_attach(struct arena_host *host, pid_t pid, struct arena_settings settings)
{
    *host = (struct arena_host){.fd = -1, .settings = settings};
    return attach(host, pid);
}

int arena_host_attach_another(struct arena_host *host, pid_t pid, struct arena_host *first)
{
    *host = (struct arena_host){.fd = -1, .settings = first->settings, .first = first};
    host->settings.record_flags = (struct wire_wishes){0};
    return attach(host, pid);
}

bool arena_host_take_refusal(struct arena_host *host)
{
    struct wire_control *page = host->segment_page ? host->segment_page : host->control.control;
    return page && atomic_exchange(&page->lacks_memory, 0);
}

void arena_host_close(struct arena_host *host)
{
    if (!host->arena)
        return;
    host->arena->header.recorder = 0;
    let_go_of_futex(host);
    size_t private_bytes = host->control.control ? (size_t)getpagesize() : 0;
    control_page_close(&host->control);
    madvise(host->arena, sizeof *host->arena, MADV_REMOVE);
    if (host->memory.start)
        shared_memory_close(&host->memory);
    else
        munmap((char *)host->arena - private_bytes, private_bytes + sizeof *host->arena);
    if (host->segment_page)
        shmdt(host->segment_page);
    host->segment_page = NULL;
    host->arena = NULL;
}

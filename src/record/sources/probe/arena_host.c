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

/* glibc's robust mutexes keep their list inside the mutex, where the program could scribble on it.
 * This list is private, and only the futex itself is shared. */
static void hold_futex(struct arena_host *host)
{
    size_t list_bytes;
    syscall(SYS_get_robust_list, 0, &host->callers_list, &list_bytes);
    host->entry.next = &host->held.list;
    host->held = (struct robust_list_head){
        .list.next = &host->entry,
        .futex_offset = (long)((uintptr_t)&host->arena->header.recorder - (uintptr_t)&host->entry),
    };
    syscall(SYS_set_robust_list, &host->held, sizeof host->held);
    host->tid = (uint32_t)gettid();
}

bool arena_host_repair(struct arena_host *host)
{
    struct wire_header *header = &host->arena->header;
    if (header->magic == WIRE_ARENA_MAGIC && header->version == WIRE_VERSION &&
        header->use_counter == host->settings.use_counter && header->lossless == host->settings.lossless &&
        header->recorder == host->tid &&
        !memcmp(&header->wishes, &host->settings.record_flags, sizeof header->wishes))
        return false;
    header->magic = WIRE_ARENA_MAGIC;
    header->version = WIRE_VERSION;
    header->use_counter = host->settings.use_counter;
    header->lossless = host->settings.lossless;
    header->wishes = host->settings.record_flags;
    header->recorder = host->tid;
    return true;
}

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Makes the pages of the chunks that are in use while the recorder keeps up, so that no frame has to. */
static void prefault(struct wire_arena *arena)
{
    madvise(arena, offsetof(struct wire_arena, small_chunks[WIRE_SMALL_CHUNKS / 8]), MADV_POPULATE_WRITE);
    /* The address must start a page, which on aarch64 has up to 64 KiB. */
    size_t before = offsetof(struct wire_arena, large_chunks) % 65536;
    madvise((char *)arena + offsetof(struct wire_arena, large_chunks) - before,
            before + sizeof arena->large_chunks / 4, MADV_POPULATE_WRITE);
}

static void set_up(struct arena_host *host, struct wire_arena *arena)
{
    host->arena = arena;
    prefault(arena);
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

int arena_host_attach(struct arena_host *host, pid_t pid, struct arena_settings settings)
{
    *host = (struct arena_host){.fd = -1, .settings = settings};
    struct wire_arena *arena;
    int rc = control_page_open(&host->control, pid, &arena);
    if (rc < 0)
        return rc;
    set_up(host, arena);
    control_page_switch_on(&host->control);
    return 0;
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
    control_page_close(&host->control);
    syscall(SYS_set_robust_list, host->callers_list, sizeof *host->callers_list);
    madvise(host->arena, sizeof *host->arena, MADV_REMOVE);
    if (host->memory.start)
        shared_memory_close(&host->memory);
    else
        munmap(host->arena, sizeof *host->arena);
    if (host->segment_page)
        shmdt(host->segment_page);
    host->segment_page = NULL;
    host->arena = NULL;
}

#include "record/arena_host.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Out of the way of the numbers that the program counts on getting. */
enum {
    LOWEST_INHERITED_FD = 790
};

static void *create_memfd(struct arena_host *host)
{
    int low_fd = memfd_create("judder-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (low_fd < 0)
        return MAP_FAILED;
    for (int lowest = LOWEST_INHERITED_FD; host->fd < 0 && lowest > STDERR_FILENO; lowest /= 2)
        host->fd = fcntl(low_fd, F_DUPFD_CLOEXEC, lowest);
    close(low_fd);
    /* Sealed, because a program that shrank the file would kill the recorder with SIGBUS. */
    struct stat file;
    if (host->fd < 0 || ftruncate(host->fd, sizeof *host->arena) ||
        fcntl(host->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) || fstat(host->fd, &file))
        return MAP_FAILED;
    snprintf(host->locator, sizeof host->locator, "fd:%d:%d:%ju", host->fd, getpid(), (uintmax_t)file.st_ino);
    return mmap(NULL, sizeof *host->arena, PROT_READ | PROT_WRITE, MAP_SHARED, host->fd, 0);
}

/* Linux lets processes attach a removed segment for as long as it is in use, so none is ever left behind. */
static void *create_segment(struct arena_host *host)
{
    int id = shmget(IPC_PRIVATE, sizeof *host->arena, S_IRUSR | S_IWUSR | SHM_NORESERVE);
    if (id < 0)
        return MAP_FAILED;
    void *arena = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    snprintf(host->locator, sizeof host->locator, "shm:%d", id);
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
        !memcmp(&header->wishes, &host->settings.wishes, sizeof header->wishes))
        return false;
    header->magic = WIRE_ARENA_MAGIC;
    header->version = WIRE_VERSION;
    header->use_counter = host->settings.use_counter;
    header->lossless = host->settings.lossless;
    header->wishes = host->settings.wishes;
    header->recorder = host->tid;
    return true;
}

static void set_up(struct arena_host *host, struct wire_arena *arena)
{
    host->arena = arena;
    wire_prefault(arena);
    memset(arena->free_slots, 0xff, sizeof arena->free_slots);
    memset(arena->free_chunks, 0xff, sizeof arena->free_chunks);
    hold_futex(host);
    arena_host_repair(host);
}

int arena_host_open(struct arena_host *host, struct arena_settings settings)
{
    *host = (struct arena_host){.fd = -1, .settings = settings};
    /* `ulimit -f` applies to a memfd too. */
    struct rlimit file_size;
    bool fits_file = getrlimit(RLIMIT_FSIZE, &file_size) || file_size.rlim_cur >= sizeof *host->arena;
    struct wire_arena *arena = fits_file ? create_memfd(host) : create_segment(host);
    if (arena == MAP_FAILED) {
        int rc = fail(-errno, "cannot make memory to share with the program: %s", strerror(errno));
        if (host->fd >= 0)
            close(host->fd);
        return rc;
    }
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

void arena_host_close(struct arena_host *host)
{
    if (!host->arena)
        return;
    host->arena->header.recorder = 0;
    control_page_close(&host->control);
    syscall(SYS_set_robust_list, host->callers_list, sizeof *host->callers_list);
    madvise(host->arena, sizeof *host->arena, MADV_REMOVE);
    munmap(host->arena, sizeof *host->arena);
    if (host->fd >= 0)
        close(host->fd);
    host->arena = NULL;
}

#include "record/sources/probe/control_page.h"

#include "base/error.h"
#include "base/memory.h"
#include "judder.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_control_file(pid_t pid)
{
    pid_t task = procfs_live_thread(pid);
    fd_array found = {0};
    int rc = procfs_find_descriptors(task, "/memfd:" WIRE_CONTROL_NAME " (deleted)", 1, &found);
    if (!found.count)
        return rc < 0 ? rc : -ENOENT;
    char file[16];
    snprintf(file, sizeof file, "fd/%d", found.items[0]);
    array_free(&found);
    int fd = procfs_open(task, task, file, O_RDWR);
    return fd < 0 ? -EACCES : fd;
}

/* Unsealed, the file could shrink under us, which would kill the recorder with SIGBUS. Returns 0 then. */
static uint64_t safe_size(int fd)
{
    struct stat file;
    return MAX(fcntl(fd, F_GET_SEALS), 0) & F_SEAL_SHRINK && !fstat(fd, &file) ? (uint64_t)file.st_size : 0;
}

const struct wire_control *control_page_watch(pid_t pid)
{
    int fd = open_control_file(pid);
    if (fd < 0)
        return NULL;
    const struct wire_control *control = safe_size(fd) < WIRE_CONTROL_BYTES
                                             ? MAP_FAILED
                                             : mmap(NULL, WIRE_CONTROL_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (control == MAP_FAILED)
        return NULL;
    if (control_page_is_sound(control))
        return control;
    control_page_unwatch(control);
    return NULL;
}

void control_page_unwatch(const struct wire_control *control)
{
    if (control)
        munmap((void *)control, WIRE_CONTROL_BYTES);
}

static void *map_after_private_page(const struct control_page *page)
{
    const size_t page_bytes = (size_t)getpagesize(), bytes = sizeof(struct wire_arena);
    char *start = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return MAP_FAILED;
    void *arena = mmap(start + page_bytes, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, page->fd,
                       (off_t)page->arena_offset);
    if (arena == MAP_FAILED)
        munmap(start, page_bytes + bytes);
    return arena;
}

static int claim(struct control_page *page, struct wire_arena **out)
{
    uint64_t size = safe_size(page->fd), page_bytes = (uint64_t)getpagesize();
    if (size < WIRE_CONTROL_BYTES)
        return fail(-EINVAL, "its probe is not ready");
    void *control = mmap(NULL, WIRE_CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, page->fd, 0);
    if (control == MAP_FAILED)
        return fail(-EIO, "its probe cannot be reached: %s", strerror(errno));
    page->control = control;
    if (!control_page_is_sound(control))
        return fail(-ENOTSUP, "its probe needs a newer judder");
    /* A recorder that attached holds the lock. One that launched the program left the offset alone. */
    if (flock(page->fd, LOCK_EX | LOCK_NB) || (page->control->gate && !page->control->arena_offset))
        return fail(-EBUSY, "another recorder has its probe");
    page->arena_offset = (size + page_bytes - 1) / page_bytes * page_bytes;
    /* A recorder that was killed could not give its memory back. */
    fallocate(page->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)page_bytes,
              (off_t)page->arena_offset);
    void *arena = ftruncate(page->fd, (off_t)(page->arena_offset + sizeof **out))
                      ? MAP_FAILED
                      : map_after_private_page(page);
    if (arena == MAP_FAILED)
        return fail(-EIO, "no memory can be shared with it: %s", strerror(errno));
    *out = arena;
    return 0;
}

static void release(struct control_page *page)
{
    if (page->control)
        munmap(page->control, WIRE_CONTROL_BYTES);
    close(page->fd);
    page->control = NULL;
}

int control_page_open(struct control_page *page, pid_t pid, struct wire_arena **out)
{
    *page = (struct control_page){.fd = open_control_file(pid)};
    if (page->fd < 0)
        return fail(page->fd,
                    page->fd == -ENOENT ? "it does not link the probe" : "its files are closed to this user");
    int rc = claim(page, out);
    if (rc < 0)
        release(page);
    return rc;
}

static void bump_generation(struct wire_control *control)
{
    while (!++control->generation)
        continue;
}

void control_page_switch_on(struct control_page *page)
{
    struct wire_control *control = page->control;
    control->lacks_memory = 0;
    control->wanted = UINT64_MAX;
    control->arena_offset = page->arena_offset;
    bump_generation(control);
    control->gate = control->paused ? JUDDER_GATE_NESTING_ : UINT64_MAX;
}

/* The probe's next event then finds that the recorder has left, and closes the gate. */
void control_page_close(struct control_page *page)
{
    if (!page->control)
        return;
    bump_generation(page->control);
    release(page);
}

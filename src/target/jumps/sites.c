#include "target/jumps/sites.h"

#include "target/jumps/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

struct site sites[SITE_COUNT];
const struct r_debug *sites_loader_state;

/* A debugger's breakpoint or another tool's hook would differ from the file. */
static bool is_as_in_file(const struct watcher_step *step)
{
    const uint8_t *code = (const uint8_t *)step->place;
    if (!kernel_can_read(step->place))
        return false;
    for (unsigned i = 0; i < step->length; i++)
        if (code[i] != step->before[i])
            return false;
    return true;
}

/* This needs no writable code, so it works where that is forbidden, and leaves the mappings as they are. */
static bool write_through_proc(const struct watcher_step *step)
{
    long fd = KERNEL(openat, AT_FDCWD, (long)"/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long written = KERNEL(pwrite64, fd, (long)step->after, step->length, (long)step->place);
    if (written > 0 && written < step->length)
        KERNEL(pwrite64, fd, (long)step->before, written, (long)step->place);
    KERNEL(close, fd);
    return written == step->length;
}

/* The pages stay executable throughout, since a policy that forbids this could also forbid the way back. */
static bool write_in_place(const struct watcher_step *step)
{
    long start = (long)step->place & -PAGE_BYTES, length = (long)step->place + step->length - start;
    if (KERNEL(mprotect, start, length, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    for (unsigned i = 0; i < step->length; i++)
        ((volatile uint8_t *)step->place)[i] = step->after[i];
    KERNEL(mprotect, start, length, PROT_READ | PROT_EXEC);
    return true;
}

void sites_write_jump(const struct watcher_step *step, int stub_fd)
{
    long stub = KERNEL(mmap, (long)step->stub, JUMP_STUB_BYTES, PROT_READ | PROT_EXEC,
                       MAP_PRIVATE | MAP_FIXED_NOREPLACE, stub_fd, 0);
    if (stub == -EEXIST)
        return;
    struct site *site = &sites[step->site];
    site->entry = step->entry;
    site->resume = step->resume;
    site->argument_bytes = step->argument_bytes;
    if (step->site == LOADER_SITE)
        sites_loader_state = (const struct r_debug *)step->loader_state;
    bool is_written =
        stub == (long)step->stub && is_as_in_file(step) && (write_through_proc(step) || write_in_place(step));
    if (!is_written && stub > 0)
        KERNEL(munmap, stub, JUMP_STUB_BYTES);
    site->stub = is_written ? step->stub : 0;
    site->state = is_written ? step->state : SITE_REFUSED;
}

void sites_set_state(const struct watcher_step *step)
{
    struct site *site = &sites[step->site];
    site->entry = step->entry;
    site->state = step->state;
    if (step->state == SITE_FREE && site->stub) {
        KERNEL(munmap, (long)site->stub, JUMP_STUB_BYTES);
        site->stub = 0;
    }
}

#include "target/jumps/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>

/* Compilers call these two even in freestanding code. They are hidden, like all else here. */
void *memcpy(void *to, const void *from, size_t bytes)
{
    void *next = to;
    __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

void *memset(void *to, int value, size_t bytes)
{
    void *next = to;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(bytes) : "a"(value) : "memory");
    return to;
}

/* The kernel reads the mask before it rejects the operation, and every seccomp profile allows this call. */
bool kernel_can_read(uintptr_t address)
{
    return address && KERNEL(rt_sigprocmask, -1, (long)address, 0, sizeof(uint64_t)) != -EFAULT;
}

static long open_status(int pid)
{
    char path[] = "/proc////////////status", *digit = path + sizeof path - sizeof "/status";
    for (int rest = pid; rest; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    return KERNEL(openat, AT_FDCWD, (long)(pid ? path : "/proc/thread-self/status"), O_RDONLY | O_CLOEXEC);
}

long kernel_status(int pid, const char *heading)
{
    long fd = open_status(pid), value = -1, length;
    if (fd < 0)
        return -1;
    const char *awaited = heading;
    char text[256] = {0}; /* the stack may be a signal handler's */
    bool is_done = false;
    while (!is_done && (length = KERNEL(read, fd, (long)text, sizeof text)) > 0) {
        for (const char *at = text; !is_done && at < text + length; at++) {
            if (*awaited) {
                awaited = *at == *awaited ? awaited + 1 : heading + (*at == *heading);
            } else if (*at >= '0' && *at <= '9') {
                value = (value < 0 ? 0 : 10 * value) + *at - '0';
            } else {
                value = value < 0 ? *at : value;
                is_done = true;
            }
        }
    }
    KERNEL(close, fd);
    return value;
}

/* Hidden stand-ins for what today's headers call, and glibc 2.31 does not export. Nothing here
 * includes the header of a function that it defines, since that may rename it. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From 2.38 on, _GNU_SOURCE selects versions that also read the prefix 0b. */
#define BEFORE_C23(type, function)                                                              \
    type plain_##function(const char *text, char **end, int base) __asm__(#function);           \
    type c23_##function(const char *text, char **end, int base) __asm__("__isoc23_" #function); \
    type c23_##function(const char *text, char **end, int base)                                 \
    {                                                                                           \
        return plain_##function(text, end, base);                                               \
    }

BEFORE_C23(long, strtol)
BEFORE_C23(long long, strtoll)
BEFORE_C23(unsigned long, strtoul)
BEFORE_C23(unsigned long long, strtoull)

/* Before 2.33 these were inline functions. On 64-bit processors libc's structure is the kernel's. */
int fstatat(int fd, const char *path, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, fd, path, status, flags);
}

int stat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, path, status, 0);
}

int fstat(int fd, struct stat *status)
{
    /* A negative one could be AT_FDCWD. */
    return fstatat(fd < 0 ? -1 : fd, "", status, AT_EMPTY_PATH);
}

/* libc has had this one for long, but programs get pthread_atfork() from a static part of it. The last
 * argument is for a library that can be unloaded, which none of ours can. */
int register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                    void *library) __asm__("__register_atfork");

int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    return register_atfork(before, in_parent, in_child, NULL);
}

/* Preloaded into a recorder, this pretends that there are PRETENDED_PROCESSORS. The events of those that do
 * not exist go to processor 1, so the program must stay on processor 0. The kernel still copies them all into
 * each new thread. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long pretended;

__attribute__((constructor)) static void start(void)
{
    const char *count = getenv("PRETENDED_PROCESSORS");
    pretended = count ? strtol(count, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

__attribute__((visibility("default"))) long sysconf(int name)
{
    long (*next)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_NPROCESSORS_CONF && pretended ? pretended : next(name);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's name is a reserved one */
__attribute__((visibility("default"))) long syscall(long number, ...)
{
    static long (*next)(long, ...);
    if (!next)
        next = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && (int)words[2] > 1)
        words[2] = 1;
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

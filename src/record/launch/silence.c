#include "record/launch/silence.h"

#include "base/units.h"
#include "os/listeners.h"
#include "os/procfs.h"
#include "os/seccomp.h"
#include "wire/arena.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A process that has computed for less has next to no samples or allocations to miss. */
#define NOTABLE_CPU_NS (50 * MILLISECOND_NS)
/* No loader takes longer. */
#define LOADING_CPU_NS (500 * MILLISECOND_NS)

enum mapped {
    MAPS_ANYTHING = 1 << 0,
    MAPS_ARENA = 1 << 1,
    MAPS_TIMER_RING = 1 << 2,
    MAPS_PROBE = 1 << 3,
    MAPS_HOOKS = 1 << 4,
    MAPS_32_BIT_HOOKS = 1 << 5,
    MAPS_LOADER = 1 << 6,
    MAPS_MUSL = 1 << 7,
    MAPS_GRAPHICS = 1 << 8,
};

static const struct {
    const char *part;
    enum mapped sign;
} signs[] = {
    {"/memfd:judder-arena", MAPS_ARENA},
    {"/SYSV00000000", MAPS_ARENA},
    {"/memfd:judder-timers", MAPS_TIMER_RING},
    {"/memfd:" WIRE_CONTROL_NAME, MAPS_PROBE},
    {"/libjudder-hooks.so", MAPS_HOOKS},
    {"/i686/libjudder-hooks.so", MAPS_32_BIT_HOOKS},
    {"/ld-", MAPS_LOADER},
    {"/ld-musl-", MAPS_MUSL},
    {"-musl/libc.so", MAPS_MUSL},
    {"/libGL.so", MAPS_GRAPHICS},
    {"/libGLX.so", MAPS_GRAPHICS},
    {"/libEGL.so", MAPS_GRAPHICS},
    {"/libvulkan.so", MAPS_GRAPHICS},
    {"/libSDL", MAPS_GRAPHICS},
};

static FILE *open_list(pid_t pid, const char *file)
{
    int fd = procfs_open(pid, procfs_live_thread(pid), file, O_RDONLY);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

static unsigned read_maps(pid_t pid)
{
    FILE *maps = open_list(pid, "maps");
    unsigned mapped = 0;
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0; mapped |= MAPS_ANYTHING) {
        const char *path = strchr(line, '/');
        for (size_t i = 0; path && i < COUNT_OF(signs); i++)
            mapped |= strstr(path, signs[i].part) ? signs[i].sign : 0;
    }
    free(line);
    if (maps)
        fclose(maps);
    return mapped;
}

struct variables {
    bool has_arena, has_preload;
    struct socket_locator socket;
};

static struct variables read_variables(pid_t pid)
{
    FILE *list = open_list(pid, "environ");
    struct variables found = {0};
    char *setting = NULL;
    for (size_t capacity = 0; list && getdelim(&setting, &capacity, 0, list) > 0;) {
        if (!strncmp(setting, WIRE_ARENA_VARIABLE "=", sizeof WIRE_ARENA_VARIABLE)) {
            found.has_arena = true;
            found.socket = socket_locator_in(setting);
        }
        found.has_preload |=
            !strncmp(setting, "LD_PRELOAD=", strlen("LD_PRELOAD=")) && strstr(setting, "/libjudder-hooks.so");
    }
    free(setting);
    if (list)
        fclose(list);
    return found;
}

static int64_t cpu_ns_of(pid_t pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (!clock_getcpuclockid(pid, &clock))
        clock_gettime(clock, &used);
    return used.tv_sec * SECOND_NS + used.tv_nsec;
}

static enum silence_cause find_cause(pid_t pid, unsigned mapped, unsigned missing)
{
    struct variables variables = read_variables(pid);
    if (!variables.has_arena)
        return SILENT_WITHOUT_VARIABLES;
    /* Zones need no preloaded library. */
    if (!(missing & MISSING_ZONES)) {
        if (!(mapped & MAPS_LOADER))
            return SILENT_STATIC;
        if (mapped & MAPS_32_BIT_HOOKS)
            return SILENT_32_BITS;
        if (!(mapped & MAPS_HOOKS))
            return variables.has_preload ? SILENT_UNEXPLAINED : SILENT_WITHOUT_PRELOAD;
    }
    if (procfs_status_number(pid, pid, "Uid", 10) != geteuid())
        return SILENT_OTHER_USER;
    if (!socket_is_seen_by(&variables.socket, pid))
        return SILENT_OTHER_NETWORK;
    return seccomp_filter_count(pid, pid) > variables.socket.seccomp_filters ? SILENT_UNDER_FILTER
                                                                             : SILENT_UNEXPLAINED;
}

bool silence_examine(pid_t pid, unsigned wanted, struct silence *out)
{
    unsigned mapped = read_maps(pid);
    if (!mapped)
        return false;
    unsigned missing = wanted & ((mapped & MAPS_ARENA ? 0 : ~(unsigned)MISSING_SAMPLES) |
                                 (mapped & MAPS_TIMER_RING ? 0 : MISSING_SAMPLES));
    *out = (struct silence){.is_heard = !missing};
    int64_t cpu_ns = missing ? cpu_ns_of(pid) : 0;
    unsigned likely = mapped & MAPS_PROBE ? MISSING_ZONES : 0;
    /* A program on musl has a warning of its own. */
    if (!(mapped & MAPS_MUSL))
        likely |= (mapped & MAPS_GRAPHICS ? MISSING_PRESENTS : 0) |
                  (cpu_ns < NOTABLE_CPU_NS ? 0 : ~(unsigned)(MISSING_ZONES | MISSING_PRESENTS));
    missing &= likely;
    if (!missing)
        return true;
    out->cause = find_cause(pid, mapped, missing);
    if (out->cause != SILENT_UNEXPLAINED || missing & MISSING_ZONES || cpu_ns >= LOADING_CPU_NS)
        out->missing = missing;
    return true;
}

const char *silence_reason(enum silence_cause cause)
{
    static const char *const reasons[SILENCE_CAUSES] = {
        [SILENT_WITHOUT_VARIABLES] =
            "it was started without judder's environment; pass on LD_PRELOAD and the JUDDER_ variables",
        [SILENT_WITHOUT_PRELOAD] = "it was started without judder's libraries in LD_PRELOAD",
        [SILENT_STATIC] = "it is linked statically",
        [SILENT_32_BITS] = "it is a 32-bit program",
        [SILENT_OTHER_USER] = "it runs as another user; run judder as that user",
        [SILENT_OTHER_NETWORK] =
            "its sandbox has a network of its own; let it share the network, or run judder inside it",
        [SILENT_UNDER_FILTER] =
            "its sandbox has a seccomp filter that may forbid sockets; run judder inside the sandbox",
        [SILENT_UNEXPLAINED] = "it could not reach judder; if it is in a sandbox, run judder inside that",
    };
    return reasons[cause];
}

#include "record/sources/function_watch/watcher/traps.h"

#include "os/perf_event.h"
#include "record/sources/function_watch/watcher/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

enum {
    STATUS_REGISTER = 6,
    CONTROL_REGISTER = 7,
    EIGHT_BYTES_READ_OR_WRITTEN = 0xb,
};

static bool are_same(struct trap a, struct trap b)
{
    return a.address == b.address && a.is_on_data == b.is_on_data;
}

static size_t register_offset(size_t number)
{
    return offsetof(struct user, u_debugreg) + number * sizeof(uint64_t);
}

static int write_register(pid_t tid, size_t number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, register_offset(number), value) ? -errno : 0;
}

static uint64_t control_bits(struct trap trap, size_t number)
{
    uint64_t condition = trap.is_on_data ? EIGHT_BYTES_READ_OR_WRITTEN : 0;
    return trap.address ? 1u << 2 * number | condition << (16 + 4 * number) : 0;
}

static int set_by_ptrace(struct traps *traps, pid_t tid, const struct trap *wanted)
{
    uint64_t before = 0, kept = 0, after = 0;
    for (size_t i = 0; i < DEBUG_REGISTERS; i++) {
        before |= control_bits(traps->set[i], i);
        kept |= are_same(traps->set[i], wanted[i]) ? control_bits(wanted[i], i) : 0;
        after |= control_bits(wanted[i], i);
    }
    /* The kernel checks a new address against the old condition, so what changes is turned off first. */
    int rc = kept == before ? 0 : write_register(tid, CONTROL_REGISTER, kept);
    for (size_t i = 0; !rc && i < DEBUG_REGISTERS; i++)
        if (wanted[i].address && !are_same(traps->set[i], wanted[i]))
            rc = write_register(tid, i, wanted[i].address);
    if (!rc && after != kept)
        rc = write_register(tid, CONTROL_REGISTER, after);
    for (size_t i = 0; i < DEBUG_REGISTERS; i++)
        if (!are_same(traps->set[i], wanted[i]))
            traps->set[i] = rc ? (struct trap){0} : wanted[i];
    return rc;
}

static struct perf_event_attr trap_event(struct trap trap)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .sample_period = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .bp_type = trap.is_on_data ? HW_BREAKPOINT_RW : HW_BREAKPOINT_X,
                                    .bp_addr = trap.address,
                                    .bp_len = sizeof(uint64_t)};
}

static int open_trap(pid_t tid, struct trap trap, int *out_fd)
{
    struct perf_event_attr event = trap_event(trap);
    int fd = perf_open(&event, tid, -1);
    if (fd < 0)
        return fd;
    if (fcntl(fd, F_SETSIG, SIGSTOP) || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) ||
        fcntl(fd, F_SETFL, O_ASYNC)) {
        int cause = errno;
        close(fd);
        return -cause;
    }
    *out_fd = fd;
    return 0;
}

static void close_trap(struct traps *traps, size_t number)
{
    if (traps->fds[number])
        close(traps->fds[number]);
    traps->fds[number] = 0;
    traps->hits[number] = 0;
    traps->set[number] = (struct trap){0};
}

static int set_by_perf(struct traps *traps, pid_t tid, const struct trap *wanted)
{
    /* A trap on data moves at every call, so it keeps its event even while it has no address. */
    for (size_t i = 0; i < DEBUG_REGISTERS; i++)
        if (!are_same(traps->set[i], wanted[i]) && !(traps->set[i].is_on_data && wanted[i].is_on_data))
            close_trap(traps, i);
    for (size_t i = 0; i < DEBUG_REGISTERS; i++) {
        if (are_same(traps->set[i], wanted[i]))
            continue;
        int fd = traps->fds[i], rc = 0;
        struct perf_event_attr event = trap_event(wanted[i]);
        if (fd && (wanted[i].address ? ioctl(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &event)
                                     : ioctl(fd, PERF_EVENT_IOC_DISABLE, 0)))
            rc = -errno;
        if (!fd && wanted[i].address)
            rc = open_trap(tid, wanted[i], &traps->fds[i]);
        if (rc)
            return rc;
        traps->set[i] = wanted[i];
    }
    return 0;
}

bool traps_need_stop(void)
{
    return !rings_are_open();
}

int traps_set(struct traps *traps, pid_t tid, const struct trap wanted[DEBUG_REGISTERS])
{
    return rings_are_open() ? set_by_perf(traps, tid, wanted) : set_by_ptrace(traps, tid, wanted);
}

void traps_forget(struct traps *traps)
{
    for (size_t i = 0; i < DEBUG_REGISTERS; i++)
        close_trap(traps, i);
}

bool traps_take_data_hit(struct traps *traps, pid_t tid)
{
    for (size_t i = 0; i < DEBUG_REGISTERS; i++) {
        if (!traps->set[i].is_on_data)
            continue;
        if (!rings_are_open())
            return ptrace(PTRACE_PEEKUSER, tid, register_offset(STATUS_REGISTER), 0) >> i & 1;
        uint64_t before = traps->hits[i];
        return read(traps->fds[i], &traps->hits[i], sizeof before) > 0 && traps->hits[i] != before;
    }
    return false;
}

bool traps_sent(const siginfo_t *signal)
{
    return rings_are_open() ? signal->si_signo == SIGSTOP && signal->si_code == POLL_IN
                            : signal->si_signo == SIGTRAP && signal->si_code == TRAP_HWBKPT;
}

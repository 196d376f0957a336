#include "record/sources/function_watch/watcher/restart.h"

#include "base/memory.h"
#include "base/units.h"
#include "os/remote_memory.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <time.h>

enum {
    /* The kernel's ERESTARTNOHAND: run the call again, or fail with EINTR if a signal handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
    FIRST_RESTART_CODE = 512,
    LAST_RESTART_CODE = 516,
    CODE_SEGMENT_32 = 0x23,
    GUARDED_STOPS = 64,
    CLOSE_32 = 6,
    EPOLL_PWAIT2 = 441,
    LONGEST_TIMEOUT_S = 1 << 30,
};

struct timeout {
    int64_t ns; /* negative: none */
    long result;
};

static struct timeout timeout_at(pid_t tid, uint64_t address, long result)
{
    struct timespec time;
    if (!address || remote_memory_read(tid, address, &time, sizeof time) != sizeof time ||
        (uint64_t)time.tv_sec > LONGEST_TIMEOUT_S)
        return (struct timeout){.ns = -1};
    return (struct timeout){time.tv_sec * SECOND_NS + time.tv_nsec % SECOND_NS, result};
}

static struct timeout timeout_of(pid_t tid, const struct user_regs_struct *registers)
{
    switch (registers->cs == CODE_SEGMENT_32 ? -1 : (long)registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (struct timeout){(int)registers->r10 * MILLISECOND_NS, 0};
    case EPOLL_PWAIT2:
        return timeout_at(tid, registers->r10, 0);
    case SYS_io_getevents:
        return timeout_at(tid, registers->r8, 0);
    case SYS_rt_sigtimedwait:
        return timeout_at(tid, registers->rdx, -EAGAIN);
    case SYS_semtimedop:
        return timeout_at(tid, registers->r10, -EAGAIN);
    default:
        return (struct timeout){.ns = -1};
    }
}

static long result_of(const struct user_regs_struct *registers)
{
    return registers->cs == CODE_SEGMENT_32 ? (int)registers->rax : (long)registers->rax;
}

bool restart_is_at_stake(pid_t tid)
{
    struct user_regs_struct registers;
    return !ptrace(PTRACE_GETREGS, tid, 0, &registers) && (int)registers.orig_rax >= 0 &&
           result_of(&registers) <= -FIRST_RESTART_CODE && result_of(&registers) >= -LAST_RESTART_CODE;
}

void restart_if_interrupted(struct restart *restart, pid_t tid, enum interruption stop)
{
    if (stop == AT_SYSTEM_CALL && restart->stops_to_guard)
        restart->stops_to_guard--;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers))
        return;
    bool is_32_bit = registers.cs == CODE_SEGMENT_32;
    long call = (int)registers.orig_rax, result = result_of(&registers);
    /* An interrupted close has closed its descriptor all the same. */
    if (call < 0 || result != -EINTR || call == (is_32_bit ? CLOSE_32 : SYS_close)) {
        bool is_call_entry = result == -ENOSYS;
        if (stop == AT_SYSTEM_CALL && !is_call_entry)
            restart->is_under_way = false;
        return;
    }
    /* A thread that we resume can take a signal that has woken this one, which then fails without a stop
     * unless we are following its calls. That is slow, so we do it only while signals keep coming. */
    if (stop != AT_INTERRUPT)
        restart->stops_to_guard = GUARDED_STOPS;
    /* The kernel restarts a call only on its way to look for signals, and none may be left for this thread.
     * An interrupt sends it that way, and brings us back here. */
    if (stop == AT_SYSTEM_CALL) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        return;
    }
    /* Without a deadline, a stream of ignored signals would keep the call from ever timing out. */
    struct timeout timeout = timeout_of(tid, &registers);
    int64_t now_ns = monotonic_ns();
    if (!restart->is_under_way)
        restart->deadline_ns = timeout.ns < 0 ? 0 : now_ns + timeout.ns;
    restart->is_under_way = true;
    result = -RESTART_UNLESS_HANDLED;
    if (timeout.ns >= 0 && restart->deadline_ns && now_ns >= restart->deadline_ns) {
        result = timeout.result;
        restart->is_under_way = false;
    }
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), result);
}

/* Enters a seccomp sandbox, and works on. With more arguments, it runs those as a command instead. */
#include "timed.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

NAMED void *in_sandbox(void *unused)
{
    count_to(150000000);
    sink++;
    return unused;
}

static void kill_for(int first, int second, int is_raw)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)first, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)second, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    long rc = SYS_seccomp;
    if (is_raw)
        __asm__ volatile("syscall"
                         : "+a"(rc)
                         : "D"((long)SECCOMP_SET_MODE_FILTER), "S"(0L), "d"(&filter)
                         : "rcx", "r11", "memory");
    REQUIRE(is_raw ? !rc : !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void no_debugging(void)
{
    kill_for(SYS_process_vm_readv, SYS_perf_event_open, 0);
}

static void no_debugging_unseen(void)
{
    kill_for(SYS_process_vm_readv, SYS_perf_event_open, 1);
}

static void no_timers(void)
{
    kill_for(SYS_timer_create, SYS_sigaltstack, 0);
}

static void no_timers_unseen(void)
{
    kill_for(SYS_timer_create, SYS_sigaltstack, 1);
}

static void no_timers_in_vfork(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
    if (!child) {
        no_timers(); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void *count_for_good(void *started)
{
    pthread_barrier_wait(started);
    for (volatile unsigned long count = 0;;)
        count++;
    return NULL;
}

static void allow_list(void)
{
    static pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, 2);
    start_thread(count_for_good, &started);
    pthread_barrier_wait(&started);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    const int allowed[] = {SYS_write, SYS_exit_group, SYS_futex, SYS_brk};
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
        REQUIRE(!seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0));
    REQUIRE(!seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) && !seccomp_load(filter));
}

/* As systemd's MemoryDenyWriteExecute. */
static void deny_list(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    REQUIRE(!seccomp_rule_add(filter, SCMP_ACT_KILL, SYS_mprotect, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, 4, 4)) &&
            !seccomp_load(filter));
}

/* The kernel refuses this to a process that has a filter, and so wherever a filter denies perf events. */
static void strict(void)
{
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        return;
    in_sandbox(NULL);
    syscall(SYS_exit, write(STDOUT_FILENO, "ok\n", 3) != 3);
}

static int enter_sandbox(int argc, char **argv)
{
    SCENARIO(no_debugging)
    SCENARIO(no_debugging_unseen)
    SCENARIO(no_timers)
    SCENARIO(no_timers_unseen)
    SCENARIO(no_timers_in_vfork)
    SCENARIO(allow_list)
    SCENARIO(deny_list)
    SCENARIO(strict)
    return strcmp(argv[1], "none");
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !enter_sandbox(argc, argv));
    if (argc > 2)
        return execv(argv[2], argv + 2);
    in_sandbox(NULL);
    if (!strcmp(argv[1], "no_debugging"))
        run_tiny_coroutine(NULL);
    if (!strcmp(argv[1], "no_timers"))
        run_thread(run_tiny_coroutine, NULL);
    _exit(write(STDOUT_FILENO, "ok\n", 3) != 3);
}

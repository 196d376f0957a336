#include "target.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_PREPARE = 77
};

struct target *target_start(struct bench *bench, const char *const *command, const char *const *environment,
                            bool (*prepare)(struct bench *))
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        if (prepare && !prepare(bench))
            _exit(CANNOT_PREPARE);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(command[0], (char *const *)command,
               environment ? (char *const *)environment : (char *const[]){NULL});
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_PREPARE)
        skip();
    assert_true(WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, pid, NULL, (void *)(PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL));

    struct target *target = memory_zeroed(1, sizeof *target);
    target->bench = bench;
    target->pid = target->stopped_thread = pid;
    target->space = address_space_new(bench->modules, pid);
    assert_int_equal(address_space_load(target->space), 0);
    return target;
}

struct target *target_start_fixture(struct bench *bench, const char *name, const char *scenario)
{
    struct text program = fixture(name, bench->variant);
    return target_start(bench, (const char *[]){program.text, scenario, NULL}, NULL, NULL);
}

struct target *target_start_scenario(struct bench *bench, const char *scenario)
{
    return target_start_fixture(bench, "chains", scenario);
}

void target_end(struct target *target)
{
    kill(target->pid, SIGKILL);
    if (target->stopped_thread != target->pid)
        waitpid(target->stopped_thread, NULL, __WALL);
    waitpid(target->pid, NULL, 0);
    address_space_free(target->space);
    free(target);
}

static void copy_stack(struct target *target)
{
    int fd = open(text_of("/proc/%d/mem", target->pid).text, O_RDONLY | O_CLOEXEC);
    ssize_t got = pread(fd, target->stack, sizeof target->stack, (off_t)target->registers.sp);
    close(fd);
    assert_true(got > 0);
    target->stack_bytes = (size_t)got;
}

void target_unwind(struct target *target, size_t stack_bytes, size_t capacity)
{
    target->result =
        unwind_running(target->bench->unwinder, target->space, &target->registers,
                       (struct stack_copy){target->stack, stack_bytes}, target->locations, capacity);
}

void target_unwind_in_kernel(struct target *target, size_t capacity)
{
    enum {
        REACH_BYTES = 64 * 1024,
        PAGE_BYTES = 4096
    };
    static uint8_t window[2 * REACH_BYTES];
    int fd = open(text_of("/proc/%d/mem", target->pid).text, O_RDONLY | O_CLOEXEC);
    uint64_t start = (target->registers.sp & -(uint64_t)PAGE_BYTES) - REACH_BYTES;
    ssize_t got;
    while ((got = pread(fd, window, sizeof window, (off_t)start)) <= 0 && start < target->registers.sp)
        start += PAGE_BYTES;
    close(fd);
    assert_true(got > 0);
    target->result = unwind_in_kernel(target->bench->unwinder, target->space, start,
                                      (struct stack_copy){window, (size_t)got}, target->locations, capacity);
}

static void sample(struct target *target)
{
    struct user_regs_struct r;
    assert_int_equal(ptrace(PTRACE_GETREGS, target->stopped_thread, NULL, &r), 0);
    target->registers = (struct user_registers){r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                                                r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    copy_stack(target);
    target_unwind(target, target->stack_bytes, TARGET_MAX_DEPTH);
}

void target_run_to_stop(struct target *target)
{
    for (uintptr_t pass_on = 0;;) {
        ptrace(PTRACE_CONT, target->stopped_thread, NULL, (void *)pass_on);
        int status;
        target->stopped_thread = waitpid(-1, &status, __WALL);
        assert_true(WIFSTOPPED(status));
        if (status >> 8 == SIGTRAP)
            break;
        pass_on = WSTOPSIG(status) == SIGILL ? SIGILL : 0;
    }
    assert_int_equal(address_space_load(target->space), 0);
    sample(target);
}

void target_run_to_system_call(struct target *target)
{
    int status;
    ptrace(PTRACE_SYSCALL, target->stopped_thread, NULL, NULL);
    assert_int_equal(waitpid(target->stopped_thread, &status, __WALL), target->stopped_thread);
    assert_true(WIFSTOPPED(status));
    sample(target);
}

bool target_step(struct target *target)
{
    int status;
    siginfo_t cause;
    ptrace(PTRACE_SINGLESTEP, target->pid, NULL, NULL);
    assert_int_equal(waitpid(target->pid, &status, 0), target->pid);
    assert_int_equal(ptrace(PTRACE_GETSIGINFO, target->pid, NULL, &cause), 0);
    if (!address_space_region_at(target->space, (uintptr_t)cause.si_addr))
        assert_int_equal(address_space_load(target->space), 0);
    sample(target);
    return cause.si_code != SI_KERNEL;
}

/* The line holds the call's number, six arguments, the stack pointer and the program counter. */
static bool read_blocked_state(struct target *target, long system_call)
{
    file_bytes line = read_file(text_of("/proc/%d/syscall", target->pid).text);
    char *at = (char *)line.items;
    uint64_t fields[9];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(at, &at, 0);
    array_free(&line);
    target->registers = (struct user_registers){.sp = fields[7], .ip = fields[8]};
    /* The loader reads too, but the fixture's one read asks for more than it does. */
    return fields[0] == (uint64_t)system_call && fields[8] && (system_call || fields[3] > 4096);
}

void target_run_until_blocked(struct target *target, long system_call)
{
    ptrace(PTRACE_DETACH, target->pid, NULL, NULL);
    for (int tries = 0; !read_blocked_state(target, system_call); tries++) {
        assert_true(tries < 20000);
        usleep(1000);
    }
    assert_int_equal(address_space_load(target->space), 0);
    copy_stack(target);
    target->result = unwind_blocked(
        target->bench->unwinder, target->space, target->registers.sp, target->registers.ip,
        (struct stack_copy){target->stack, target->stack_bytes}, target->locations, TARGET_MAX_DEPTH);
}

static struct text functions(const struct target *target, bool with_system)
{
    struct text names = {""};
    for (size_t i = target->result.count; i--;) {
        struct symbolized place = symbolize(target->bench->symbolizer, target->locations[i]);
        for (size_t j = 0; j < place.count; j++)
            if (with_system || !place.functions[j].is_system)
                append_word(&names, place.functions[j].name);
    }
    return names;
}

struct text own_functions(const struct target *target)
{
    return functions(target, false);
}

struct text all_functions(const struct target *target)
{
    return functions(target, true);
}

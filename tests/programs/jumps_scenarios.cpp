/* Programs that fail if a jump in tick() or step() changes what they see. */
#include "frame_on_opaque.h"
#include "scenarios.h"

#include <cerrno>
#include <csignal>
#include <dlfcn.h>
#include <execinfo.h>
#include <fstream>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <memory>
#include <poll.h>
#include <string>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static const int COUNT = 12;
static volatile int ticks;
static void (*volatile work)();
static char **arguments;

OPAQUE static void tick()
{
    ticks = ticks + 1;
    if (work)
        work();
}

OPAQUE static void step()
{
    tick();
}

OPAQUE static void plain()
{
    for (int i = 0; i < COUNT; i++)
        step();
}

static unsigned long status(const std::string &key)
{
    std::ifstream file("/proc/self/status");
    for (std::string word; file >> word;)
        if (word == key && file >> word)
            return std::stoul(word, nullptr, 16);
    return -1;
}

static void await_children()
{
    for (int result; wait(&result) > 0;)
        REQUIRE(!result);
}

/* One blocking write to a slow reader, just after the first call, and while an ignored SIGCHLD arrives. */
static void writes()
{
    static char bytes[1 << 20];
    int ends[2];
    REQUIRE(!pipe(ends));
    if (!fork()) {
        close(ends[1]);
        while (read(ends[0], bytes, 1 << 16) > 0)
            usleep(5000);
        _exit(0);
    }
    for (int delay_us : {30000, 100000})
        if (!fork())
            _exit(usleep(delay_us));
    plain();
    REQUIRE(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    epoll_event event;
    REQUIRE(!epoll_wait(epoll_create1(0), &event, 1, 50) && !close(ends[1]));
    await_children();
}

static void keeps_sigtrap()
{
    const unsigned long trap = 1 << (SIGTRAP - 1);
    REQUIRE(!status("TracerPid:") && !(status("SigCgt:") & trap));
    sigset_t all;
    sigfillset(&all);
    REQUIRE(signal(SIGTRAP, SIG_IGN) == SIG_DFL && !sigprocmask(SIG_BLOCK, &all, nullptr));
    plain();
    REQUIRE(!status("TracerPid:") && status("SigIgn:") & trap && status("SigBlk:") & trap);
}

static void *tick_until_cancelled(void *cleaned)
{
    auto clean = [](void *flag) { *static_cast<bool *>(flag) = true; };
    std::unique_ptr<void, decltype(clean)> cleaner(cleaned, clean);
    step();
    return nullptr;
}

static void unwinds()
{
    work = [] {
        void *calls[32];
        int count = backtrace(calls, 32);
        bool has_caller = false;
        for (int i = 0; i < count; i++)
            has_caller |= (uintptr_t)calls[i] - (uintptr_t)plain < 64;
        REQUIRE(has_caller);
    };
    plain();
    bool is_cleaned = false;
    work = [] { pause(); };
    pthread_t thread = start_thread(tick_until_cancelled, &is_cleaned);
    REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, nullptr) && is_cleaned);
}

/* The handler interrupts judder's code at every instruction, and calls the function too. */
static void is_interrupted()
{
    static volatile int handled;
    signal(SIGALRM, [](int) {
        step();
        handled = handled + 1;
    });
    ualarm(100, 100);
    while (handled < 500)
        step();
}

static double cpu_seconds()
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void works_and_waits()
{
    work = [] {
        void *volatile block = malloc(70001);
        free(block);
        usleep(5000);
    };
    plain();
    work = nullptr;
    while (cpu_seconds() < 0.1)
        for (int i = 0; i < 1000; i++)
            plain();
}

static void forbid(int call, unsigned action, unsigned third_argument_bits = 0)
{
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, third_argument_bits, 0, (unsigned char)!!third_argument_bits),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void is_sandboxed()
{
    forbid(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    plain();
    REQUIRE(dlopen("libresolv.so.2", RTLD_NOW));
    execlp("true", "true", nullptr);
    _exit(1);
}

static void ticks_on_a_thread_in_a_sandbox()
{
    forbid(SYS_getpid, SECCOMP_RET_KILL_PROCESS);
    forbid(SYS_gettid, SECCOMP_RET_KILL_PROCESS);
    run_thread([](void *unused) { return plain(), unused; }, nullptr);
}

static void ticks_in_strict_mode()
{
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    plain();
    syscall(SYS_exit, 0);
}

/* These two run the rest of the command line. */
static void denies_writable_code()
{
    forbid(SYS_mprotect, SECCOMP_RET_ERRNO | EPERM, PROT_EXEC);
    execv(arguments[2], arguments + 2);
}

static void denies_writes_to_proc()
{
    forbid(SYS_pwrite64, SECCOMP_RET_ERRNO | EIO);
    execv(arguments[2], arguments + 2);
}

/* Does all that involves the watcher, after the test has had its way with that. */
static void carries_on()
{
    plain();
    reach("ready");
    for (int i = 0; i < 10000; i++)
        plain();
    REQUIRE(dlopen("libresolv.so.2", RTLD_NOW) && !system("true"));
    reach("unharmed");
}

static void sleeps_in_tick()
{
    work = [] { usleep(2000); };
    plain();
    puts("ready");
    fflush(stdout);
    for (pollfd input = {STDIN_FILENO, POLLIN, 0}; !poll(&input, 1, 0);)
        step();
    plain();
}

int main(int argc, char **argv)
{
    arguments = argv;
    SCENARIO(plain)
    SCENARIO(writes)
    SCENARIO(keeps_sigtrap)
    SCENARIO(unwinds)
    SCENARIO(is_interrupted)
    SCENARIO(works_and_waits)
    SCENARIO(is_sandboxed)
    SCENARIO(ticks_on_a_thread_in_a_sandbox)
    SCENARIO(ticks_in_strict_mode)
    SCENARIO(denies_writable_code)
    SCENARIO(denies_writes_to_proc)
    SCENARIO(carries_on)
    SCENARIO(sleeps_in_tick)
    return 2;
}

/* A program that cares about its memory. It takes the steps that its arguments name, one after another. */
#include "scenarios.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifdef WITH_PROBE
#include <judder.h>
#else
#define JUDDER_ZONE(name)
#define JUDDER_ZONE_DYNAMIC(name) (void)(name)
#endif

#define UNTRACED __attribute__((no_instrument_function))

enum {
    FRAMES = 20,
    BURST_ZONES = 2000000, /* 16 MB */
    NAMES = 40000,
    PAGE_BYTES = 4096,
};

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

static long status_kb(const char *key)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    REQUIRE(read(fd, text, sizeof text - 1) > 0 && !close(fd));
    return strtol(strstr(text, key) + strlen(key), NULL, 10);
}

static void measure(void)
{
    printf("%ld %ld\n", status_kb("VmSize:"), status_kb("VmLck:"));
    fflush(stdout);
}

static void await(void)
{
    reach("await");
}

static void lock(void)
{
    REQUIRE(!mlockall(MCL_CURRENT | MCL_FUTURE));
}

__attribute__((noinline)) static void update(void)
{
    JUDDER_ZONE("zone");
    block = malloc(1000);
    free(block);
}

static void frames(void)
{
    void (*present)(void) = dlsym(RTLD_DEFAULT, "SDL_GL_SwapBuffers");
    for (int frame = 0; frame < FRAMES; frame++) {
        update();
        present();
    }
}

__attribute__((noinline)) static void *wait_in_vain(void *unused)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + 50000000) / 1000000000;
    until.tv_nsec = (until.tv_nsec + 50000000) % 1000000000;
    JUDDER_ZONE("waiting");
    REQUIRE(pthread_mutex_timedlock(&contended, &until));
    return unused;
}

/* The usual stack of 8 MB would be too much to lock. */
static void contend(void)
{
    pthread_attr_t small;
    pthread_t thread;
    REQUIRE(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10));
    REQUIRE(!pthread_mutex_lock(&contended) && !pthread_create(&thread, &small, wait_in_vain, NULL));
    REQUIRE(!pthread_join(thread, NULL) && !pthread_mutex_unlock(&contended));
}

UNTRACED static void burst(void)
{
    for (int i = 0; i < BURST_ZONES; i++) {
        JUDDER_ZONE("burst");
    }
}

/* Long enough for the table to take many windows, and for names to lie across their edges. */
static void names(void)
{
    for (int i = 0; i < 2 * NAMES; i++) {
        char name[64];
        snprintf(name, sizeof name, "name number %d of many", i % NAMES);
        JUDDER_ZONE_DYNAMIC(name);
    }
}

static void close_all(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void go_on_in_child(void)
{
    int status;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child)
        _exit(waitpid(child, &status, 0) == child && !status ? 0 : 98);
}

/* Leaves no room for any new mapping. */
static void limit(void)
{
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOLBF, sizeof output);
    free(block = malloc(1));
    rlim_t bytes = (rlim_t)status_kb("VmSize:") * 1024;
    REQUIRE(!setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}));
}

static void map_16_mb(void)
{
    REQUIRE(mmap(NULL, 16 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void forbid(unsigned first, unsigned second, int by_prctl)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    /* These fail, and are how libseccomp learns what the kernel can do. */
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) &&
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL));
    REQUIRE(by_prctl ? !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                     : !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
}

static void forbid_mremap(void)
{
    forbid(SYS_mremap, SYS_munlock, 1);
}

static void forbid_munmap(void)
{
    forbid(SYS_munmap, SYS_ptrace, 0);
}

static void forbid_futex(void)
{
    forbid(SYS_futex, SYS_ptrace, 0);
}

/* Long enough for the recorder to rest. */
static void nap(void)
{
    usleep(500000);
}

static void forbid_others(void)
{
    forbid(SYS_munlock, SYS_ptrace, 0);
}

/* The offset is the last argument that a system call can have. */
static void pass_six_arguments(void)
{
    int fd = memfd_create("pages", 0);
    REQUIRE(pwrite(fd, "x", 1, 1 << 16) == 1);
    REQUIRE(*(char *)syscall(SYS_mmap, NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, fd, 1L << 16) == 'x');
}

#define STEP(function)      \
    {                       \
#function, function \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*take)(void);
    } steps[] = {STEP(measure),
                 STEP(await),
                 STEP(lock),
                 STEP(frames),
                 STEP(contend),
                 STEP(burst),
                 STEP(names),
                 STEP(close_all),
                 STEP(go_on_in_child),
                 STEP(limit),
                 STEP(map_16_mb),
                 STEP(forbid_mremap),
                 STEP(forbid_munmap),
                 STEP(forbid_others),
                 STEP(pass_six_arguments),
                 STEP(forbid_futex),
                 STEP(nap)};
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (strcmp(steps[step].name, argv[i]) != 0)
            REQUIRE(++step < sizeof steps / sizeof *steps);
        steps[step].take();
    }
}

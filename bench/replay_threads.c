/* Plays the kernel of 64 busy processors to a recorder that has replay_rings.c preloaded. Each of 64 threads
 * copies its real stack in many places, 30 calls deep, and then sleeps. Once told, the first thread writes
 * those copies to the rings at 1,000 Hz each. It prints how many it wrote, and how many found no room. */
#include "replay.h"

#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    PLACES = 32,
    DEPTH = 30,
    STACK_BYTES = 32768,
    REGISTERS = 17,
    MILLISECONDS = 5000,
};

/* As the kernel writes it: the record is this long, however little of the stack there is. */
struct sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns, id, stream_id, abi, registers[REGISTERS], room;
    uint8_t stack[STACK_BYTES];
    uint64_t stack_bytes;
};

static struct sample samples[REPLAY_PROCESSORS][PLACES];
static struct perf_event_mmap_page *rings[REPLAY_PROCESSORS];
static pthread_barrier_t all_copied;
static volatile unsigned sink;

__attribute__((noinline)) static void copy_stack(struct sample *sample)
{
    static const int order[REGISTERS] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                         REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    ucontext_t context = {0};
    getcontext(&context);
    sample->header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof *sample};
    sample->pid = (uint32_t)getpid();
    sample->tid = (uint32_t)gettid();
    sample->id = 1;
    sample->abi = PERF_SAMPLE_REGS_ABI_64;
    for (int i = 0; i < REGISTERS; i++)
        sample->registers[i] = (uint64_t)context.uc_mcontext.gregs[order[i]];
    uintptr_t sp = (uintptr_t)context.uc_mcontext.gregs[REG_RSP];
    uintptr_t end = roundup((uintptr_t)pthread_self(), REPLAY_PAGE_BYTES);
    sample->room = STACK_BYTES;
    sample->stack_bytes = MIN(end - sp, STACK_BYTES);
    memcpy(sample->stack, (const void *)sp, sample->stack_bytes);
}

static void descend(struct sample *sample, unsigned path, int depth);

#define STEP(name, padding)                                                                     \
    __attribute__((noinline)) static void name(struct sample *sample, unsigned path, int depth) \
    {                                                                                           \
        volatile unsigned frame[padding];                                                       \
        frame[0] = path;                                                                        \
        descend(sample, path, depth);                                                           \
        sink += frame[0];                                                                       \
    }

/* NOLINTBEGIN(misc-no-recursion): it stops at DEPTH */
STEP(step_left, 16)
STEP(step_right, 96)

static void descend(struct sample *sample, unsigned path, int depth)
{
    if (depth == DEPTH)
        copy_stack(sample);
    else
        (path >> (DEPTH - 1 - depth) & 1 ? step_left : step_right)(sample, path, depth + 1);
}
/* NOLINTEND(misc-no-recursion) */

static void *busy_thread(void *own_samples)
{
    for (struct sample *sample = own_samples; sample < (struct sample *)own_samples + PLACES; sample++)
        descend(sample, (unsigned)(sample - samples[0]), 0);
    pthread_barrier_wait(&all_copied);
    pause();
    return NULL;
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void copy_to_ring(struct perf_event_mmap_page *ring, size_t offset, const void *from, size_t bytes)
{
    char *data = (char *)ring + REPLAY_PAGE_BYTES;
    size_t at = (ring->data_head + offset) % REPLAY_RING_BYTES,
           before_end = MIN(bytes, REPLAY_RING_BYTES - at);
    memcpy(data + at, from, before_end);
    memcpy(data, (const char *)from + before_end, bytes - before_end);
}

static bool write_sample(struct perf_event_mmap_page *ring, struct sample *sample)
{
    if (ring->data_head + sizeof *sample - __atomic_load_n(&ring->data_tail, __ATOMIC_ACQUIRE) >
        REPLAY_RING_BYTES)
        return false;
    sample->time_ns = now_ns();
    copy_to_ring(ring, 0, sample, offsetof(struct sample, stack) + sample->stack_bytes);
    copy_to_ring(ring, offsetof(struct sample, stack_bytes), &sample->stack_bytes,
                 sizeof sample->stack_bytes);
    __atomic_store_n(&ring->data_head, ring->data_head + sizeof *sample, __ATOMIC_RELEASE);
    return true;
}

int main(void)
{
    pthread_barrier_init(&all_copied, NULL, REPLAY_PROCESSORS + 1);
    for (int cpu = 0; cpu < REPLAY_PROCESSORS; cpu++)
        if (pthread_create(&(pthread_t){0}, NULL, busy_thread, samples[cpu]))
            return 1;
    pthread_barrier_wait(&all_copied);
    puts("ready");
    fflush(stdout);
    getchar();
    for (int cpu = 0; cpu < REPLAY_PROCESSORS; cpu++) {
        rings[cpu] = mmap(NULL, REPLAY_PAGE_BYTES + REPLAY_RING_BYTES, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_POPULATE, open(replay_ring_path(cpu).text, O_RDWR), 0);
        if (rings[cpu] == MAP_FAILED)
            return 1;
    }
    long written = 0, due = (long)MILLISECONDS * REPLAY_PROCESSORS;
    uint64_t due_ns = now_ns();
    for (int turn = 0; turn < MILLISECONDS; turn++) {
        /* Processors that were held up would not make up for it in a burst. */
        due_ns = MAX(due_ns + 1000000, now_ns());
        struct timespec until = {(time_t)(due_ns / 1000000000), (long)(due_ns % 1000000000)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        for (int cpu = 0; cpu < REPLAY_PROCESSORS; cpu++)
            written += write_sample(rings[cpu], &samples[cpu][random() % PLACES]);
    }
    printf("%ld %ld\n", written, due - written);
    return 0;
}

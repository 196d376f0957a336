#include "target/cpu_timers/sample.h"

#include "target/cpu_timers/lanes.h"
#include "target/cpu_timers/system_calls.h"
#include "target/cpu_timers/timers.h"
#include "wire/wine_frame.h"

#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/uio.h>

#ifdef __x86_64__
#include <asm/prctl.h>
#endif

/* The kernel maps nothing of its own accord within 128 MiB of the first thread's stack. */
#define FIRST_STACK_BYTES (64 << 20)

/* Threads that do next to nothing could come fast enough to crowd the samples out. */
#define WORTH_TELLING_NS 50000

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): the loader's */

atomic_bool sample_must_not_read;

#ifdef __x86_64__
static void copy_registers(const ucontext_t *context, uint64_t *to)
{
    static const int order[TIMER_REGISTERS] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                               REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (int i = 0; i < TIMER_REGISTERS; i++)
        to[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
}

/* Not memcpy(), which a sanitizer would check. */
static void copy_bytes(void *to, uintptr_t from, size_t count)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}
#else
#define copy_registers(context, to) ((void)0)
#define copy_bytes(to, from, count) ((void)0)
#endif

static int64_t time_ns(clockid_t clock)
{
    struct timespec time = {0};
    RAW_CALL(SYS_clock_gettime, clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static uint64_t own_faults(void)
{
    struct rusage usage = {0};
    RAW_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

/* Returns 0 if `sp` is on a stack that we do not know, such as a fiber's. */
static size_t bytes_to_stack_end(const struct timed_thread *thread, uintptr_t sp)
{
    uintptr_t end = (uintptr_t)__libc_stack_end + sizeof(void *);
    if (end - sp <= FIRST_STACK_BYTES)
        return end - sp;
    if (is_on_stack(&thread->programs_stack, sp))
        return (uintptr_t)thread->programs_stack.ss_sp + thread->programs_stack.ss_size - sp;
    return thread->own_stack_end - sp <= thread->own_stack_bytes ? thread->own_stack_end - sp : 0;
}

/* A program may have put guard pages into its own stack. */
static size_t copy_readable(void *to, uintptr_t sp, size_t bytes)
{
    uintptr_t end = sp;
    while (end < sp + bytes && is_page_readable(end))
        end = (end | (TIMER_PAGE_BYTES - 1)) + 1;
    bytes = MIN(bytes, end - sp);
    copy_bytes(to, sp, bytes);
    return bytes;
}

/* Another thread may unmap what follows an unknown stack at any moment, so only the kernel can copy it
 * safely. */
static size_t copy_by_kernel(pid_t tid, void *to, uintptr_t from, size_t bytes)
{
    struct iovec local = {to, bytes}, remote = {(void *)from, bytes};
    long copied = sample_must_not_read ? 0 : RAW_CALL(SYS_process_vm_readv, tid, &local, 1, &remote, 1);
    return copied > 0 ? (size_t)copied : 0;
}

static size_t copy_unknown_stack(pid_t tid, void *to, uintptr_t sp)
{
    return copy_by_kernel(tid, to, sp, TIMER_STACK_BYTES)
               ?: copy_readable(to, sp, TIMER_PAGE_BYTES - sp % TIMER_PAGE_BYTES);
}

/* Under Wine, the callers of the Unix side are on another stack. A sample often comes just as a long call
 * returns, so the recorder would be too late for that. It takes the room above the last system-call frame. */
static void add_windows_stack(struct timed_thread *thread, struct timer_sample *sample, uintptr_t sp,
                              size_t copied, size_t room)
{
    unsigned char *copy = (unsigned char *)(sample + 1);
    uint64_t slot = 0;
    size_t kept = 0;
    for (size_t at = -sp % WINE_FRAME_ALIGNMENT; sp % 8 == 0 && at + sizeof(struct wine_frame) <= copied;
         at += WINE_FRAME_ALIGNMENT) {
        const struct wine_frame *frame = (const void *)(copy + at);
        uint64_t word = 0;
        if (!wine_frame_has_segments(frame))
            continue;
        kept = at + sizeof *frame;
        if (!slot && copy_by_kernel(thread->tid, &word, wine_frame_return_slot(frame), sizeof word) &&
            wine_frame_call(frame, word))
            slot = wine_frame_return_slot(frame);
    }
    if (!slot)
        return;
    thread->has_windows_stack = true;
    size_t bytes = copy_by_kernel(thread->tid, copy + kept, slot, room - kept);
    sample->windows_address = slot;
    sample->windows_bytes = (uint32_t)bytes;
    sample->stack_bytes = (uint32_t)(kept + bytes);
}

static void stamp(struct timer_sample *sample, const struct timed_thread *thread, int64_t cpu_ns)
{
    sample->pid = thread->pid;
    sample->tid = thread->tid;
    sample->image = thread->image;
    sample->timed_ns = thread->timed_ns;
    sample->time_ns = time_ns(CLOCK_MONOTONIC);
    sample->cpu_ns = cpu_ns;
    sample->faults = own_faults();
    sample->unloads = timers_header->unloads;
}

void sample_prepare(struct timed_thread *thread)
{
    thread->has_samples = thread->has_windows_stack = false;
    thread->image = getauxval(AT_RANDOM);
    thread->timed_ns = time_ns(THREAD_CLOCK(thread->tid, SCHEDULED_TIME));
}

void sample_take_last(const struct timed_thread *thread)
{
    /* The recorder may not know of a process that was too short for any sample. */
    if (!thread->own_stack_bytes && !thread->has_samples)
        return;
    int64_t cpu_ns = time_ns(THREAD_CLOCK(0, SCHEDULED_TIME));
    struct claim claim = cpu_ns < WORTH_TELLING_NS ? (struct claim){0} : lanes_claim(0, timed_thread_count);
    if (!claim.sample)
        return;
    stamp(claim.sample, thread, cpu_ns);
    claim.sample->kernel_ns = 0;
    claim.sample->stack_bytes = claim.sample->windows_bytes = 0;
    claim.sample->is_last = true;
    claim.sample->start_function = thread->own_stack_bytes ? (uintptr_t)thread->run : 0;
    lanes_publish(claim);
}

bool sample_take(struct timed_thread *thread, const ucontext_t *context)
{
#ifdef __x86_64__
    if (thread->own_stack_bytes && !thread->own_stack_end) /* its timer was started from outside */
        RAW_CALL(SYS_arch_prctl, ARCH_GET_FS, &thread->own_stack_end);
#endif
    uintptr_t sp = stack_pointer_of(context);
    size_t known_bytes = bytes_to_stack_end(thread, sp);
    size_t bytes = known_bytes ? MIN(known_bytes, TIMER_STACK_BYTES) : TIMER_STACK_BYTES;
    size_t room = thread->has_windows_stack ? TIMER_STACK_BYTES : bytes;
    struct claim claim = lanes_claim(room, timed_thread_count);
    struct timer_sample *sample = claim.sample;
    if (!sample)
        return false;
    stamp(sample, thread, time_ns(THREAD_CLOCK(0, SCHEDULED_TIME)));
    sample->is_last = false;
    thread->has_samples = true;
    sample->kernel_ns =
        time_ns(THREAD_CLOCK(0, TICKS_IN_ANY_MODE)) - time_ns(THREAD_CLOCK(0, TICKS_IN_USER_MODE));
    copy_registers(context, sample->registers);
    size_t copied =
        known_bytes ? copy_readable(sample + 1, sp, bytes) : copy_unknown_stack(thread->tid, sample + 1, sp);
    sample->stack_bytes = (uint32_t)copied;
    sample->windows_bytes = 0;
    add_windows_stack(thread, sample, sp, copied, room);
    lanes_publish(claim);
    return true;
}

#include "sampling/timer_source.h"

#include "base/units.h"
#include "sampling/kernel_time.h"
#include "timers/timers.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* In a virtual machine, much of a fault's time is the host's and looks like user mode. */
#define SLOW_FAULT_NS (10 * MICROSECOND_NS)
#define MAPS_FRESH_NS (200 * MILLISECOND_NS)

static_assert(sizeof(struct user_registers) == sizeof(uint64_t[TIMER_REGISTERS]), "one layout");

static struct timer_ring own_ring;

static struct timer_ring *share_ring(struct timer_source *source)
{
    struct rlimit limit; /* it applies to memory files too, and passing it raises SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(struct timer_ring))
        return NULL;
    source->fd = memfd_create("judder-timers", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (source->fd < 0)
        return NULL;
    snprintf(source->locator, sizeof source->locator, "/proc/%d/fd/%d", getpid(), source->fd);
    bool is_sized = !ftruncate(source->fd, sizeof(struct timer_ring)) &&
                    !fcntl(source->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    void *ring =
        is_sized ? mmap(NULL, sizeof(struct timer_ring), PROT_READ | PROT_WRITE, MAP_SHARED, source->fd, 0)
                 : MAP_FAILED;
    if (ring != MAP_FAILED)
        return ring;
    close(source->fd);
    return NULL;
}

int64_t timer_tick_ns(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec;
}

bool timer_source_open(struct timer_source *source, struct scene *scene)
{
    int64_t tick_ns = timer_tick_ns(), period_ns = MAX(scene->period_ns, tick_ns);
    bool is_own = scene->options.target == TARGET_SELF;
    struct timer_ring *ring = is_own ? &own_ring : share_ring(source);
    static pid_t own_ring_pid;
    if (is_own && own_ring_pid && own_ring_pid != getpid()) /* fork has copied it, but none of its users */
        memset(&own_ring, 0, offsetof(struct timer_ring, slots));
    own_ring_pid = getpid();
    /* A period just short of the tick fires at every one. */
    if (!ring || !atomic_compare_exchange_strong(&ring->period_ns, &(int64_t){0},
                                                 period_ns == tick_ns ? period_ns * 3 / 4 : period_ns))
        return false;
    if (is_own && !timers_install(ring, sigaction)) {
        ring->period_ns = 0;
        return false;
    }
    ring->guards_traps = scene->options.is_traced;
    if (!scene->options.wants_running)
        ring->period_ns = 0;
    source->scene = scene;
    source->ring = ring;
    source->missed = ring->missed;
    scene->period_ns = period_ns;
    return true;
}

void timer_source_add_thread(struct timer_source *source, struct seen_thread *thread)
{
    /* A blocked signal would stay pending, and interrupt the first call that unblocks it. */
    if (source->ring == &own_ring && !thread->is_ours &&
        !(procfs_blocked_signals(getpid(), thread->tid) >> (TIMER_SIGNAL - 1) & 1))
        thread->has_timer = timers_start(thread->tid, own_ring.period_ns, &thread->timer);
}

static struct unwind_result unwind(struct scene *scene, struct seen_process *process,
                                   const struct timer_sample *sample, const void *stack)
{
    struct user_registers registers;
    memcpy(&registers, sample->registers, sizeof registers);
    struct stack_copy copy = {scene->stack_copy, MIN(sample->stack_bytes, TIMER_STACK_BYTES)};
    memcpy(scene->stack_copy, stack, copy.length);
    /* Nothing announces a new mapping. */
    if (sample->time_ns - process->maps_read_ns > MAPS_FRESH_NS || sample->unloads != process->unloads ||
        !address_space_region_at(process->space, registers.ip)) {
        process->unloads = sample->unloads;
        process->maps_read_ns = sample->time_ns;
        address_space_load(process->space);
    }
    return unwind_running(scene->unwinder, process->space, &registers, copy, scene->stacks.unwound,
                          MOST_FRAMES);
}

/* Each sample weighs the CPU time since the one before. A timer that fell due in the kernel is delivered as
 * the call or fault returns, so its sample stands for all that time, and is spread back over it. */
static void add_samples(struct scene *scene, struct seen_thread *thread, const struct timer_sample *sample,
                        const void *stack)
{
    int64_t weight_ns =
        thread->cpu_ns ? sample->cpu_ns - thread->cpu_ns : MIN(sample->cpu_ns, scene->period_ns);
    int64_t faults = thread->cpu_ns ? (int64_t)(sample->faults - thread->faults) : 0;
    bool was_in_kernel = sample->kernel_ns - thread->kernel_ns > weight_ns / 2;
    thread->cpu_ns = sample->cpu_ns;
    thread->kernel_ns = sample->kernel_ns;
    thread->faults = sample->faults;
    if (weight_ns <= 0 || weight_ns > 1000 * SECOND_NS || faults < 0 || faults > weight_ns)
        return;
    struct unwind_result result = thread->is_left_to_agent ? (struct unwind_result){.status = UNWIND_FAILED}
                                                           : unwind(scene, thread->process, sample, stack);
    thread->stack = stack_of_unwound(&scene->stacks, result);
    struct entry entry = {.time_ns = sample->time_ns, .weight = faults, .stack = thread->stack, .count = 1};
    scene_add_entry(scene, SERIES_FAULTS, thread, entry);

    if (result.count && location_follows_system_call(scene->modules, scene->stacks.unwound[0]))
        entry.state = STATE_KERNEL;
    else if (faults && (was_in_kernel || faults * SLOW_FAULT_NS >= weight_ns))
        entry.state = STATE_FAULT;
    if (entry.state != STATE_USER)
        entry.stack = stack_with_label(&scene->stacks, entry.stack,
                                       entry.state == STATE_FAULT ? LABEL_FAULT : LABEL_KERNEL);
    int64_t pieces = entry.state == STATE_KERNEL ? MAX(weight_ns / scene->period_ns, 1) : 1;
    entry.weight = weight_ns / pieces / MICROSECOND_NS * MICROSECOND_NS;
    for (int64_t piece = pieces; piece--;) {
        entry.time_ns = sample->time_ns - piece * entry.weight;
        scene_add_entry(scene, SERIES_SAMPLES, thread, entry);
    }
}

struct full_slot {
    struct timer_sample sample; /* a copy, since the program could change it */
    int number;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct full_slot *)a)->sample.time_ns,
                   ((const struct full_slot *)b)->sample.time_ns);
}

void timer_source_round(struct timer_source *source,
                        struct seen_thread *(*find_thread)(void *context, pid_t pid, pid_t tid,
                                                           int64_t time_ns),
                        void *context)
{
    struct timer_ring *ring = source->ring;
    if (!ring)
        return;
    struct full_slot full[TIMER_SLOTS];
    size_t count = 0;
    for (int number = 0; number < TIMER_SLOTS; number++)
        if (ring->states[number] == TIMER_SLOT_FULL)
            full[count++] = (struct full_slot){ring->slots[number].sample, number};
    qsort(full, count, sizeof *full, compare_times);
    int64_t now_ns = monotonic_ns();
    uint64_t missed = MIN(ring->missed - source->missed, UINT32_MAX);
    source->missed = ring->missed;
    for (const struct full_slot *slot = full; slot < full + count; slot++) {
        const struct timer_sample *sample = &slot->sample;
        bool is_sane = sample->time_ns > 0 && sample->time_ns <= now_ns && sample->cpu_ns > 0 &&
                       sample->kernel_ns > -SECOND_NS && sample->kernel_ns < INT64_MAX / 2;
        struct seen_thread *thread =
            is_sane ? find_thread(context, sample->pid, sample->tid, sample->time_ns) : NULL;
        if (thread)
            add_samples(source->scene, thread, sample, ring->slots[slot->number].stack);
        missed += !thread;
        ring->states[slot->number] = TIMER_SLOT_FREE;
    }
    if (missed)
        scene_add_missed(source->scene, (struct missed_samples){now_ns, now_ns, 0, missed});
}

void timer_source_close(struct timer_source *source)
{
    if (!source->ring)
        return;
    source->ring->period_ns = 0;
    if (source->ring != &own_ring) {
        munmap(source->ring, sizeof *source->ring);
        close(source->fd);
    }
    source->ring = NULL;
}

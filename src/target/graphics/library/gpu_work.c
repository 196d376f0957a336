#include "target/graphics/library/gpu_work.h"

#include "target/graphics/library/timed_calls.h"

#include <stdio.h>

#define CLOCK_FRESH_NS 200000000
#define CLOCK_ERROR_NS 2000000

enum {
    MAX_MEASURED_DEPTH = 32,
    CLOCK_TRIES = 4,
};

static int add_stamp(struct gpu_work *work, uint32_t name)
{
    work->names[work->stamp_count] = name;
    return (int)work->stamp_count++;
}

int gpu_work_begin(struct gpu_work *work)
{
    work->stamp_count = work->depth = work->owed = 0;
    work->measured = 0;
    return add_stamp(work, 0);
}

int gpu_work_push(struct gpu_work *work, uint32_t name, bool can_stamp)
{
    uint32_t depth = work->depth++;
    /* Its own two, an end for each zone around it, and the last of all. */
    if (!name || !can_stamp || work->owed || depth >= MAX_MEASURED_DEPTH ||
        work->stamp_count + depth + 3 > WIRE_MAX_GPU_STAMPS)
        return -1;
    work->measured |= UINT64_C(1) << depth;
    return add_stamp(work, name);
}

void gpu_work_pop(struct gpu_work *work)
{
    if (!work->depth || --work->depth >= MAX_MEASURED_DEPTH)
        return;
    work->owed += work->measured >> work->depth & 1;
    work->measured &= ~(UINT64_C(1) << work->depth);
}

int gpu_work_next_end(struct gpu_work *work)
{
    if (!work->owed)
        return -1;
    work->owed--;
    return add_stamp(work, 0);
}

int gpu_work_end(struct gpu_work *work)
{
    return add_stamp(work, 0);
}

uint32_t gpu_zone_name(const char *text, int length)
{
    char name[256];
    snprintf(name, sizeof name, "%.*s", length, text ?: "");
    return *name ? services.name(name) : 0;
}

uint32_t gpu_new_queue_number(void)
{
    static _Atomic uint32_t count;
    return count++;
}

void gpu_work_submit(struct gpu_work *work)
{
    work->submitted_ns = wire_monotonic_ns();
    work->submitted_ticks = wire_ticks(services.use_counter);
}

/* A reading during which the thread was held up is worse than an old one. */
void gpu_clock_refresh(struct gpu_clock *clock, uint64_t (*read)(const void *context), const void *context)
{
    for (int tries = 0; tries < CLOCK_TRIES && wire_monotonic_ns() - clock->time_ns > CLOCK_FRESH_NS;
         tries++) {
        uint64_t before_ns = wire_monotonic_ns(), ticks = read(context),
                 lasted_ns = wire_monotonic_ns() - before_ns;
        if (ticks && lasted_ns < CLOCK_ERROR_NS / 2)
            *clock = (struct gpu_clock){ticks, before_ns + lasted_ns / 2, clock->tick_ns};
    }
}

static void send_work(const struct wire_gpu_work *work)
{
    services.send(WIRE_GPU_WORK, NULL, work,
                  offsetof(struct wire_gpu_work, stamps) + work->stamp_count * sizeof *work->stamps);
}

bool gpu_work_report(const struct gpu_work *work, uint32_t queue, const struct gpu_clock *clock,
                     const uint64_t *ticks, unsigned bits)
{
    struct wire_gpu_work sent = {work->submitted_ticks, queue, .stamp_count = work->stamp_count};
    double earliest_ns = (double)work->submitted_ns - CLOCK_ERROR_NS,
           latest_ns = (double)wire_monotonic_ns() + CLOCK_ERROR_NS;
    for (uint32_t i = 0; i < work->stamp_count; i++) {
        int64_t since = (int64_t)((ticks[i] - clock->ticks) << (64 - bits)) >> (64 - bits);
        double time_ns = (double)clock->time_ns + (double)since * clock->tick_ns;
        if (!clock->time_ns || !(time_ns >= earliest_ns && time_ns <= latest_ns))
            return false;
        sent.stamps[i] = (struct wire_gpu_stamp){
            clock->time_ns + (uint64_t)(int64_t)((double)since * clock->tick_ns), work->names[i]};
    }
    send_work(&sent);
    return true;
}

void gpu_work_report_loss(const struct gpu_work *work, uint32_t queue)
{
    send_work(&(struct wire_gpu_work){work->submitted_ticks, .queue = queue});
}

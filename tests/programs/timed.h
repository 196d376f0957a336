/* What the programs for CPU timers share. */
#ifndef JUDDER_TESTS_TIMED_H
#define JUDDER_TESTS_TIMED_H

#include "scenarios.h"

#include <time.h>
#include <ucontext.h>

#define NAMED __attribute__((noinline, used)) static

enum {
    MARK = 0xA5,
    MARGIN_BYTES = 16384,
};

static volatile unsigned long sink;

/* Makes no call, and needs next to no stack. */
static inline void count_to(unsigned long end)
{
    for (unsigned long i = 0; i < end; i++)
        sink = sink * 3 + i;
}

/* By the ticks that found the thread running, which a busy machine may let it dodge for long. */
static inline long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(-4, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline long tick_ms(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec / 1000000;
}

NAMED void spin(long ms)
{
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        count_to(20000);
    sink++;
}

/* Above a margin that is marked too. */
static inline unsigned char *marked_stack(size_t bytes)
{
    unsigned char *block = aligned_alloc(4096, MARGIN_BYTES + (bytes + 4095) / 4096 * 4096);
    REQUIRE(block);
    return (unsigned char *)memset(block, MARK, MARGIN_BYTES + bytes) + MARGIN_BYTES;
}

/* Frees the stack. */
static inline size_t bytes_used(unsigned char *stack, size_t bytes)
{
    const unsigned char *first = stack - MARGIN_BYTES;
    while (first < stack + bytes && *first == MARK)
        first++;
    size_t used = (size_t)(stack + bytes - first);
    free(stack - MARGIN_BYTES);
    return used;
}

NAMED void in_coroutine(void)
{
    count_to(60000000);
    sink++;
}

NAMED void coroutine_body(void)
{
    in_coroutine();
    sink++;
}

static inline void *run_tiny_coroutine(void *unused)
{
    static _Thread_local ucontext_t home, away;
    unsigned char *stack = marked_stack(512);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 512};
    away.uc_link = &home;
    makecontext(&away, coroutine_body, 0);
    swapcontext(&home, &away);
    REQUIRE(bytes_used(away.uc_stack.ss_sp, 512) < 256);
    return unused;
}

#endif

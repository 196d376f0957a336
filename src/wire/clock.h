/* Ticks: the time-stamp counter where the recorder trusts it, else nanoseconds on CLOCK_MONOTONIC. */
#ifndef JUDDER_WIRE_CLOCK_H
#define JUDDER_WIRE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t wire_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline uint64_t wire_ticks(bool use_counter)
{
#ifdef __x86_64__
    if (use_counter)
        return __builtin_ia32_rdtsc();
#else
    (void)use_counter;
#endif
    return wire_monotonic_ns();
}

/* Read only after all earlier loads, so that what one thread hands to another is in the order of their times.
 */
static inline uint64_t wire_ordered_ticks(bool use_counter)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return wire_ticks(use_counter);
}

#endif

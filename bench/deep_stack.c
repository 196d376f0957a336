/* The sampling workload: `deep-stack slim|padded ROUNDS` computes 30 calls deep, padded with 24 KB of stack,
 * and prints the nanoseconds that it took. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile uint64_t sink;

__attribute__((noinline)) static void compute(uint64_t steps)
{
    uint64_t product = sink | 3;
    while (steps--)
        product = product * product + steps;
    sink = product;
}

#define LEVEL(name, callee, padding)                           \
    __attribute__((noinline)) static void name(uint64_t steps) \
    {                                                          \
        volatile char frame[padding];                          \
        frame[0] = 1;                                          \
        callee(steps);                                         \
        sink += frame[0];                                      \
    }
/* clang-format off */
#define FIVE_LEVELS(name, callee, padding) \
    LEVEL(name##_1, callee, padding) LEVEL(name##_2, name##_1, padding) LEVEL(name##_3, name##_2, padding) \
    LEVEL(name##_4, name##_3, padding) LEVEL(name, name##_4, padding)
#define THIRTY_LEVELS(name, padding) \
    FIVE_LEVELS(name##_a, compute, padding) FIVE_LEVELS(name##_b, name##_a, padding) \
    FIVE_LEVELS(name##_c, name##_b, padding) FIVE_LEVELS(name##_d, name##_c, padding) \
    FIVE_LEVELS(name##_e, name##_d, padding) FIVE_LEVELS(name, name##_e, padding)
/* clang-format on */

THIRTY_LEVELS(slim, 8)
THIRTY_LEVELS(padded, 24 * 1024 / 30)

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
        (argv[1][0] == 'p' ? padded : slim)(10000);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%lld\n", (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec);
    return 0;
}

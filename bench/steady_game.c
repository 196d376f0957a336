/* A game loop for bench/check.py: steady-game FRAMES SEED blended|pure [PART], where PART does a fifth more
 * work.
 *
 * Six kernels lean on different units of the processor, so a busy machine slows each by a different amount. A
 * pure part runs one of them. A blended one, like most real code, does some of everything: a third is its own
 * kernel. The work follows a script that all runs share, and wanders from it by the seed, alike in
 * neighbouring frames. */
#include <judder.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITHOUT_ZONES
#undef JUDDER_ZONE
#define JUDDER_ZONE(name)
#endif

enum {
    PARTS = 6,
    NODES = 1 << 15,
    BODIES = 512,
    PICTURE_BYTES = 1 << 16,
};

static uint64_t seed;
static bool is_pure;
static uint32_t next_node[NODES];
static volatile uint64_t sink;

static uint32_t random_number(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33);
}

static void integrate(int amount)
{
    static float positions[BODIES], speeds[BODIES];
    for (int step = 0; step < amount; step++) {
        for (int i = 0; i < BODIES; i++) {
            speeds[i] += (1 - positions[i]) * 0.01f;
            positions[i] += speeds[i] * 0.01f;
        }
        sink = (uint64_t)(positions[step % BODIES] + 9);
    }
}

static void chase_pointers(int amount)
{
    static uint32_t node;
    for (int i = 0; i < amount * 40; i++)
        node = next_node[node];
    sink = node;
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void sort(int amount)
{
    for (int round = 0; round < amount / 4; round++) {
        int values[16];
        for (int i = 0; i < 16; i++)
            values[i] = (int)(random_number() % 1000);
        qsort(values, 16, sizeof *values, by_value);
        sink = (uint64_t)values[0];
    }
}

static void copy(int amount)
{
    static char pictures[2][PICTURE_BYTES];
    for (int i = 0; i < amount / 8; i++) {
        memcpy(pictures[i % 2], pictures[!(i % 2)], PICTURE_BYTES);
        sink = (uint64_t)pictures[0][i];
    }
}

static void sum_sines(int amount)
{
    double sum = 0;
    for (int i = 0; i < amount * 16; i++)
        sum += sin(i * 0.01);
    sink = (uint64_t)fabs(sum);
}

static void hash(int amount)
{
    uint64_t value = sink;
    for (int i = 0; i < amount * 100; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15u + 1;
    sink = value;
}

static void work(int own, double amount)
{
    static void (*const kernels[PARTS])(int) = {integrate, chase_pointers, sort, copy, sum_sines, hash};
    double own_share = is_pure ? 1 : 1.0 / 3;
    for (int kernel = 0; kernel < PARTS; kernel++)
        kernels[kernel]((int)(amount * (kernel == own ? own_share : (1 - own_share) / (PARTS - 1))));
}

/* The last statement keeps the call before it from becoming a jump. */
#define PART(name, kernel)          \
    static void name(double amount) \
    {                               \
        JUDDER_ZONE(#name);         \
        work(kernel, amount);       \
        sink = kernel;              \
    }

PART(physics, 0)
PART(find_paths, 1)
PART(sort_sprites, 2)
PART(draw, 3)
PART(mix_audio, 4)
PART(run_scripts, 5)

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(double amount);
    } parts[PARTS] = {{"physics", physics}, {"find_paths", find_paths}, {"sort_sprites", sort_sprites},
                      {"draw", draw},       {"mix_audio", mix_audio},   {"run_scripts", run_scripts}};
    double wander[PARTS] = {0};
    if (argc < 4)
        return 2;
    seed = strtoull(argv[2], NULL, 10);
    is_pure = !strcmp(argv[3], "pure");
    for (uint32_t node = 0; node < NODES; node++)
        next_node[node] = (node * 5 + 12345) % NODES;
    for (long frame = 0, frames = strtol(argv[1], NULL, 10); frame < frames; frame++) {
        JUDDER_FRAME();
        for (int part = 0; part < PARTS; part++) {
            wander[part] = 0.8 * wander[part] + (random_number() % 2001 - 1000.0) * 4e-5;
            double load = 1 + 0.2 * sin((double)frame / 25 + part) + wander[part];
            parts[part].run(load * (argc > 4 && !strcmp(argv[4], parts[part].name) ? 1200 : 1000));
        }
    }
    JUDDER_FRAME();
    return 0;
}

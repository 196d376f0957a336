/* Allocates in functions that only their checks, strings and calls give away. It ends with its input. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline, weak)) /* so that no clone takes its place */
#define CHECK(condition) \
    ((condition) ? (void)0 : report(__func__, __FILE__, __LINE__, "the check has failed"))

static volatile int never;
static void *volatile block;

APART __attribute__((cold)) void report(const char *function, const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, function, text);
}

__attribute__((always_inline)) static inline void allocate(void)
{
    block = malloc(100);
    never = !block;
}

APART void load_level(const char *level)
{
    assert(level);
    allocate();
}

APART void mix_audio(int channels)
{
    CHECK(channels > 0);
    allocate();
    CHECK(!never);
}

APART void save_game(const char *slot)
{
    if (never)
        printf("slot %zu\n", strlen(slot));
    if (never)
        fprintf(stderr, "cannot save the player's progress: %s\n", slot);
    if (never && fdatasync(never))
        abort();
    allocate();
}

__attribute__((always_inline)) static inline void find_path(int steps)
{
    assert(steps > 1);
}

/* Its checks give two names. */
APART void plan_moves(int steps)
{
    find_path(steps);
    allocate();
    assert(!never);
}

int main(int argc, char **argv)
{
#ifdef OTHER_BUILD
    puts("This build's functions lie elsewhere.");
    report("main", "", argc, argv[0]);
    printf("%d %s %d\n", never, argv[never], never);
#endif
    load_level(argv[0]);
    mix_audio(argc);
    save_game(argv[0]);
    plan_moves(argc + 1);
    return getchar() != EOF;
}

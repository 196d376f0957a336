// A plugin for deep_host.c in C++. With OWN_OPERATORS defined, it replaces new and delete.
#include "scenarios.h"

#include <new>

#ifdef OWN_OPERATORS
static int own_calls;

__attribute__((noinline)) void *operator new(size_t bytes)
{
    own_calls++;
    void *block = malloc(bytes);
    REQUIRE(block);
    return block;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    own_calls++;
    free(block);
}

__attribute__((noinline)) void operator delete(void *block, size_t) noexcept
{
    own_calls++;
    free(block);
}
#endif

struct thing {
    char bytes[3001];
};
static thing *volatile kept;

extern "C" void by_new()
{
    kept = new thing;
    delete kept;
    kept = new thing;
#ifdef OWN_OPERATORS
    REQUIRE(own_calls == 3);
#endif
}

#include <stdint.h>

#ifndef NAME
#define NAME in_plugin
#endif

static volatile int calls;

__attribute__((noinline)) static void NAME(void (*spin)(int64_t))
{
    spin(100);
    calls++;
}

void run(void (*spin)(int64_t))
{
    NAME(spin);
    calls++;
}

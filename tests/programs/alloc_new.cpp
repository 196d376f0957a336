// Every kind of new and delete, as a program or as a plugin whose function has the name PLUGIN.
#include <cstdint>
#include <cstdlib>
#include <new>
#include <stdexcept>

#ifndef PLUGIN
#define PLUGIN plugin
#endif

template <typename T> static inline T *used(T *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

struct alignas(256) Wide {
    char bytes[512];
};
struct Plain {
    char bytes[4001];
};

#define PLANT(name, ...)                             \
    extern "C" __attribute__((noinline)) void name() \
    {                                                \
        __VA_ARGS__;                                 \
        used<void>(nullptr);                         \
    }

static volatile size_t too_much = SIZE_MAX / 4;

PLANT(one_object, delete used(new Plain))
PLANT(an_array, delete[] used(new char[4002]))
PLANT(without_throwing, delete[] used(new (std::nothrow) char[4003]))
PLANT(over_aligned, Wide *wide = used(new Wide); if (reinterpret_cast<uintptr_t>(wide) % 256) abort();
      delete wide)
PLANT(after_throwing, used(new char[4005]))
PLANT(PLUGIN, delete[] used(new char[4006]))

extern "C" void run()
{
    one_object(), an_array(), without_throwing(), over_aligned(), PLUGIN();
    if (used(new (std::nothrow) char[too_much]))
        abort();
    try {
        used(new char[too_much]);
    } catch (const std::bad_alloc &) {
        after_throwing();
    }
}

int main()
{
    run();
}

/* Calls that end in every way. It can neither load a library nor start a program. */
#include "frame_on_opaque.h"

#include <csetjmp>
#include <cstdio>
#include <initializer_list>
#include <thread>

static const int COUNT = 12;
static volatile int sink;
static std::jmp_buf escape;

OPAQUE static void work()
{
    sink = 1;
}

OPAQUE static void leave(int i, bool throws)
{
    if (i % 3 != 1)
        return;
    if (throws)
        throw i;
    std::longjmp(escape, 1);
}

OPAQUE static int branching(int i)
{
    if (i % 2)
        return i;
    work();
    return sink;
}

OPAQUE static void tail_calling(int i)
{
    if (i % 2)
        work();
}

OPAQUE static void recursive(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        recursive(depth - 1);
    sink = depth;
}

OPAQUE static void escaping(int i, bool throws)
{
    leave(i, throws);
    sink = i;
}

OPAQUE static void escaping_by_tail(int i, bool throws)
{
    leave(i, throws);
}

OPAQUE static void call_deeper(void (*function)(int, bool))
{
    function(0, false);
    sink = 0;
}

/* Both ways out rejoin the code just after the call, with the stack pointer of a return. */
OPAQUE static void call_with_jump(void (*function)(int, bool), int i)
{
    if (!setjmp(escape))
        function(i, false);
    sink = 0;
}

OPAQUE static void call_with_catch(void (*function)(int, bool), int i)
{
    try {
        function(i, true);
    } catch (int) {
        sink = 1;
    }
    sink = 0;
}

/* Of 2 * COUNT calls a third are left early. COUNT more, from deeper in the stack, follow one of those. */
static void call_and_escape(void (*function)(int, bool))
{
    for (int i = 2; i < COUNT + 2; i++) {
        call_with_catch(function, i);
        call_with_jump(function, i);
    }
    for (int i = 0; i < COUNT; i++) {
        [function]() OPAQUE {
            call_deeper(function);
            sink = 0;
        }();
    }
}

template <int N> OPAQUE static void crowded()
{
    sink = N;
}

__attribute__((always_inline)) static inline void only_inlined()
{
    sink = 2;
}

__attribute__((always_inline)) static inline void partly_inlined()
{
    sink = 3;
}

static void (*volatile whole_copy)() = partly_inlined;

OPAQUE static void call_all()
{
    for (int i = 0; i < COUNT; i += 6) {
        sink = branching(i) + branching(i + 1) + branching(i + 2);
        sink = branching(i + 3) + branching(i + 4) + branching(i + 5);
    }
    for (int i = 0; i < COUNT; i++) {
        tail_calling(i);
        recursive(i % 4);
        only_inlined();
        partly_inlined();
        whole_copy();
    }
    call_and_escape(escaping);
    call_and_escape(escaping_by_tail);
    for (auto function : {crowded<1>, crowded<2>, crowded<3>, crowded<4>, crowded<5>, crowded<6>})
        function();
}

int main()
{
    std::puts("started");
    std::fflush(stdout);
    call_all();
    std::thread(call_all).join();
    return 7;
}

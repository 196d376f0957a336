/* A native library in a JVM, with frames, signals and a signal stack of its own. See Scenarios.Native. */
#include "scenarios.h"

#include <jni.h>
#include <judder.h>
#include <signal.h>
#include <stdatomic.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_planted_Scenarios_00024Native_##name(void)

enum {
    PAINT = 0x5a
};

static _Atomic int urgent_count;
static struct {
    char below[64 << 10], stack[8 << 10];
} memory;

static void count_urgent(int signal)
{
    urgent_count += signal == SIGURG;
}

NATIVE(void, markFrame)
{
    JUDDER_FRAME();
}

NATIVE(jboolean, handleUrgent)
{
    return signal(SIGURG, count_urgent) == SIG_DFL;
}

NATIVE(jint, urgentCount)
{
    return urgent_count;
}

NATIVE(void, changeGroup)
{
    REQUIRE(!setegid(getegid()));
}

NATIVE(void, useSmallSignalStack)
{
    memset(&memory, PAINT, sizeof memory);
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack}, NULL));
}

NATIVE(jboolean, isSignalStackIntact)
{
    stack_t stack;
    REQUIRE(!sigaltstack(NULL, &stack));
    size_t painted = 0;
    while (painted < sizeof memory.below && memory.below[painted] == PAINT)
        painted++;
    return stack.ss_sp == memory.stack && !stack.ss_flags && painted == sizeof memory.below;
}

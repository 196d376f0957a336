#include "target/jvm_agent/walk.h"

#include "target/jvm_agent/code_cache.h"
#include "target/jvm_agent/hotspot.h"
#include "target/jvm_agent/layout.h"

#include <dlfcn.h>
#include <string.h>
#include <ucontext.h>

/* No header declares AsyncGetCallTrace(). */
struct call_frame {
    jint location;
    jmethodID method;
};

struct call_trace {
    JNIEnv *jni;
    jint depth; /* or an enum java_gap, negated */
    struct call_frame *frames;
};

static void (*get_call_trace)(struct call_trace *trace, jint room, void *context);
static uintptr_t state_at, anchor_at, anchor_sp_at, anchor_pc_at;

bool walk_start(void *library)
{
    code_cache_start(library);
    state_at = layout_field(library, "JavaThread", "_thread_state");
    anchor_at = layout_field(library, "JavaThread", "_anchor");
    anchor_sp_at = layout_field(library, "JavaFrameAnchor", "_last_Java_sp");
    anchor_pc_at = layout_field(library, "JavaFrameAnchor", "_last_Java_pc");
    get_call_trace = dlsym(library, "AsyncGetCallTrace");
    return get_call_trace;
}

static jint trace(JNIEnv *jni, void *context, jvmtiFrameInfo *frames)
{
    _Static_assert(sizeof(struct call_frame) == sizeof *frames, "they are converted in place");
    struct call_trace found = {jni, 0, (struct call_frame *)frames};
    get_call_trace(&found, JAVA_MAX_DEPTH, context);
    for (jint i = 0; i < found.depth; i++) {
        struct call_frame frame;
        memcpy(&frame, &frames[i], sizeof frame);
        frames[i] = (jvmtiFrameInfo){frame.method, frame.location};
    }
    return found.depth;
}

#ifdef __x86_64__

enum {
    CALL_OPERATION = 0xe8,
    CALL_BYTES = 5,
    WORD = sizeof(uintptr_t),
    INTRINSIC_CODE_BYTES = 32768,
    INTRINSIC_FRAME_BYTES = 1024, /* at most. Any thread has more than that above its Java frames. */
};

#define STARTS_WITH(address, bytes) (!memcmp((const void *)(address), bytes, sizeof(bytes) - 1))

/* A method ends with `add rsp`, `pop rbp`, a poll of two instructions, and `ret`. */
static bool is_past_pop(uintptr_t pc)
{
    /* From JDK 16 on, the poll is `cmp rsp` and `ja`. Before, it is `mov r10` and `test [r10]`. */
    return STARTS_WITH(pc, "\xc3") || STARTS_WITH(pc, "\x49\x3b\xa7") || STARTS_WITH(pc, "\x49\x3b\x67") ||
           (STARTS_WITH(pc, "\x0f\x87") && STARTS_WITH(pc + 6, "\xc3")) ||
           STARTS_WITH(pc + (STARTS_WITH(pc, "\x4d\x8b\x97") ? 7 : 0), "\x41\x85\x02\xc3");
}

/* How far above the stack pointer the return address lies, in a method that has no whole frame; else -1. */
static intptr_t return_slot(struct code code, uintptr_t pc)
{
    if (pc < code.framed_at) {
        /* `sub rsp` completes the frame, with or without a `push rbp` before it. */
        for (uintptr_t at = pc - 4; at >= code.start && at + 32 >= pc; at--)
            if (STARTS_WITH(at, "\x48\x83\xec") || STARTS_WITH(at, "\x48\x81\xec"))
                return (intptr_t)code.frame_bytes - WORD;
        return STARTS_WITH(pc - 1, "\x55\x48") ? WORD : 0;
    }
    return STARTS_WITH(pc, "\x5d") ? WORD : is_past_pop(pc) ? 0 : -1;
}

/* Where the call goes that returns to this address in generated code, or 0. */
static uintptr_t callee_before(uintptr_t address)
{
    /* `mov r10, CALLEE` and `call r10` */
    if (STARTS_WITH(address - 3, "\x41\xff\xd2") && STARTS_WITH(address - 13, "\x49\xba")) {
        uintptr_t callee;
        memcpy(&callee, (const void *)(address - 11), sizeof callee);
        return callee;
    }
    int32_t distance;
    memcpy(&distance, (const void *)(address - sizeof distance), sizeof distance);
    return FIELD(uint8_t, address - CALL_BYTES) == CALL_OPERATION ? address + (uintptr_t)distance : 0;
}

static bool returns_to_java(uintptr_t address)
{
    enum code_kind kind = code_at(address).kind;
    return kind == CODE_INTERPRETER || (kind == CODE_METHOD && callee_before(address));
}

static bool returns_from(struct code routines, uintptr_t address)
{
    return returns_to_java(address) && code_at(callee_before(address)).start == routines.start;
}

/* Most intrinsics keep a frame pointer. The others have no fixed frame, so theirs is searched. It may still
 * hold return addresses of earlier calls, so only a call of the routine at `pc` counts. */
static intptr_t intrinsic_return_slot(struct code code, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    if (fp - sp < INTRINSIC_FRAME_BYTES && returns_from(code, FIELD(uintptr_t, fp / WORD * WORD + WORD)))
        return (intptr_t)(fp / WORD * WORD + WORD - sp);
    for (intptr_t slot = 0; slot < INTRINSIC_FRAME_BYTES; slot += WORD) {
        uintptr_t word = FIELD(uintptr_t, sp + (uintptr_t)slot);
        if (returns_from(code, word) && pc - callee_before(word) < INTRINSIC_CODE_BYTES)
            return slot;
    }
    return -1;
}

/* Code without a whole frame cannot be walked, but its caller can: a quarter of the time, where methods are
 * small.
 */
static struct walk walk_from_caller(JNIEnv *jni, const ucontext_t *context, jvmtiFrameInfo *frames)
{
    ucontext_t caller = {.uc_mcontext = context->uc_mcontext};
    greg_t *registers = caller.uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)registers[REG_RIP], sp = (uintptr_t)registers[REG_RSP];
    struct code code = code_at(pc);
    intptr_t slot = code.kind == CODE_METHOD ? return_slot(code, pc)
                    : code.kind == CODE_INTRINSIC
                        ? intrinsic_return_slot(code, pc, sp, (uintptr_t)registers[REG_RBP])
                    : code.kind == CODE_DISPATCH ? 0
                                                 : -1;
    if (slot < 0 || !returns_to_java(FIELD(uintptr_t, sp + (uintptr_t)slot)))
        return (struct walk){0};
    registers[REG_RIP] = FIELD(greg_t, sp + (uintptr_t)slot) - 1; /* inside the call, for its line */
    registers[REG_RSP] += slot + WORD;
    if (slot && pc >= code.framed_at)
        registers[REG_RBP] = FIELD(greg_t, sp + (uintptr_t)slot - WORD);
    return (struct walk){trace(jni, &caller, frames), code.kind == CODE_METHOD      ? JAVA_ENTRY_OR_EXIT
                                                      : code.kind == CODE_INTRINSIC ? JAVA_INTRINSIC
                                                                                    : JAVA_DISPATCH};
}

/* A thread that calls the VM, as for a new block to allocate from, leaves its last Java frame unfinished or
 * in a stub. It is put right for a moment, in a state in which no other thread may read it. */
static struct walk walk_from_anchor(JNIEnv *jni, void *context, jvmtiFrameInfo *frames)
{
    uintptr_t thread = hotspot_own_thread(jni), sp_at = thread + anchor_at + anchor_sp_at,
              pc_at = thread + anchor_at + anchor_pc_at;
    if (state_at == NO_FIELD || anchor_at == NO_FIELD || anchor_sp_at == NO_FIELD ||
        anchor_pc_at == NO_FIELD || FIELD(int, thread + state_at) != THREAD_IN_VM || !FIELD(uintptr_t, sp_at))
        return (struct walk){0};
    uintptr_t old_sp = FIELD(uintptr_t, sp_at), old_pc = FIELD(uintptr_t, pc_at), sp = old_sp;
    uintptr_t pc = old_pc ? old_pc : FIELD(uintptr_t, sp - WORD);
    struct code code = code_at(pc);
    if (code.kind == CODE_STUB && code.frame_bytes) {
        sp += code.frame_bytes;
        pc = FIELD(uintptr_t, sp - WORD);
    }
    if (code.kind != CODE_INTERPRETER && code_at(pc).kind != CODE_METHOD)
        return (struct walk){0};
    FIELD(uintptr_t, sp_at) = sp;
    FIELD(uintptr_t, pc_at) = pc;
    jint depth = trace(jni, context, frames);
    FIELD(uintptr_t, pc_at) = old_pc;
    FIELD(uintptr_t, sp_at) = old_sp;
    return (struct walk){depth, JAVA_IN_VM};
}

static struct walk walk_again(JNIEnv *jni, void *context, jvmtiFrameInfo *frames, jint gap)
{
    if (gap == JAVA_UNKNOWN_JAVA || gap == JAVA_UNWALKABLE_JAVA)
        return walk_from_caller(jni, context, frames);
    return gap == JAVA_UNKNOWN_NATIVE || gap == JAVA_UNWALKABLE_NATIVE
               ? walk_from_anchor(jni, context, frames)
               : (struct walk){0};
}

#else
#define walk_again(...) \
    (struct walk)       \
    {                   \
        0               \
    }
#endif

struct walk walk_stack(JNIEnv *jni, void *context, jvmtiFrameInfo *frames)
{
    jint depth = trace(jni, context, frames);
    if (depth > 0)
        return (struct walk){depth, JAVA_WHOLE};
    struct walk second = walk_again(jni, context, frames, -depth);

    return second.depth > 0
               ? second
               : (struct walk){0, -depth > JAVA_AT_SAFEPOINT ? JAVA_OTHER_FAILURE : (enum java_gap) - depth};
}

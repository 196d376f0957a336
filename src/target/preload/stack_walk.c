/* Walks the calling thread's stack, and tells the recorder of each distinct one once. */
#include "target/preload/address_cache.h"
#include "target/preload/frame_rules.h"
#include "target/preload/places.h"
#include "target/probe/blocks.h"
#include "target/probe/pages.h"

#include <errno.h>

enum {
    STEP_CACHE_BITS = 16,
    WORD = sizeof(uintptr_t),
};

ADDRESS_CACHE(steps, STEP_CACHE_BITS);

/* What the walk of a thread's stack remembers. */
struct stack_memory {
    struct stack_step {
        uint64_t key, value;
    } trail[WIRE_MAX_STACK_DEPTH];
    uint64_t sent[WIRE_STACK_SLOTS]; /* the hash of the stack in each slot */
};

/* A step's value is the place of its call in the high half, and its rule in the low. */
__attribute__((noinline)) static uint64_t learn_step(const struct session *session, uint64_t key,
                                                     uintptr_t return_address)
{
    int callers_errno = errno;
    uint32_t place = place_of(session, return_address - 1);
    uint64_t value = (uint64_t)place << 32 | (place            ? frame_rule_at(return_address)
                                              : return_address ? FRAME_UNKNOWN
                                                               : FRAME_OUTERMOST);
    cache_put(&steps, key, value);
    errno = callers_errno;
    return value;
}

__attribute__((noinline)) static bool send(struct stream *stream, uint32_t slot, size_t depth, bool is_cut)
{
    uint32_t places[WIRE_MAX_STACK_DEPTH];
    size_t count = 0;
    for (size_t level = 0; level < depth; level++)
        count += (places[count] = (uint32_t)(stream->stacks->trail[level].value >> 32)) != 0;
    if (is_cut)
        places[count++] = 0;
    return judder_stream_write(stream, WIRE_STACK, slot, stream->last_ticks, places, count * sizeof *places,
                               NULL, 0);
}

uint32_t judder_send_stack(struct stream *stream, const struct caller *caller)
{
    if (!stream->stacks && !(stream->stacks = judder_pages_map(sizeof *stream->stacks)))
        return 0;
    struct stack_memory *memory = stream->stacks;
    uintptr_t address = caller->return_address, stack_pointer = caller->stack_pointer,
              frame_pointer = caller->frame_pointer;
    uint64_t salt = address_salt(stream->session), hash = stream->stack_serial, value = 0;
    struct stack_step *step = memory->trail;
    while (step < memory->trail + WIRE_MAX_STACK_DEPTH - 1) {
        /* The last walk most likely had the same call at this depth. Guessing so lets the processor run
         * ahead, where a lookup would make each step wait for the one before. */
        if (__builtin_expect(step->key != (address ^ salt), 0)) {
            step->key = address ^ salt;
            step->value = cache_get(&steps, step->key);
            if (!step->value)
                step->value = learn_step(stream->session, step->key, address);
        }
        value = step++->value;
        hash = (hash << 23 | hash >> 41) + value * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
        uintptr_t size = (uintptr_t)((uint32_t)value >> RULE_SIZE_SHIFT) * WORD,
                  saved = (value >> RULE_SAVED_SHIFT & RULE_SAVED_MASK) * WORD;
        if (__builtin_expect((value & RULE_KIND_MASK) == FRAME_BY_STACK_POINTER, 1))
            stack_pointer += size;
        else if ((value & RULE_KIND_MASK) == FRAME_BY_FRAME_POINTER && frame_pointer >= stack_pointer)
            stack_pointer = frame_pointer + size;
        else
            break;
        address = *(const uintptr_t *)(stack_pointer - WORD);
        frame_pointer = saved ? *(const uintptr_t *)(stack_pointer - saved) : frame_pointer;
    }
    uint32_t slot = 1 + (uint32_t)((hash * UINT64_C(0xd6e8feb86659fd93) >> 32) % WIRE_STACK_SLOTS);
    if (memory->sent[slot - 1] == hash)
        return slot;
    if (!send(stream, slot, (size_t)(step - memory->trail), (value & RULE_KIND_MASK) != FRAME_OUTERMOST))
        return 0;
    memory->sent[slot - 1] = hash;
    return slot;
}

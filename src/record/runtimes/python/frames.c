#include "record/runtimes/python/frames.h"

#include "record/runtimes/python/threads.h"
#include "record/scripts/memory_blocks.h"
#include "record/stacks/stack_table.h"

#include <xxhash.h>

enum {
    FIRST_SHIM_OWNER = 3, /* from 3.12 on, a frame without code stands where native code called Python */
    ATTEMPTS = 3,
    /* A false pair is in at most a fifth of all passes, and they are far enough apart to be independent. */
    PROVING_PASSES = 10,
    MAX_PROVEN_CALLS = 1 << 20,
};

/* Returns false unless it gets to the root. */
static bool walk(struct python_memory memory, uint64_t state, python_frame_array *frames)
{
    unsigned minor = memory.layout->minor;
    __auto_type at = memory.layout->offsets.frame;
    size_t head_bytes =
        MAX(MAX(at.caller, at.code), MAX(at.instruction, MAX(at.owner, at.code_copy))) + sizeof(uint64_t);
    struct memory_blocks blocks;
    blocks.tid = memory.tid;
    blocks.count = frames->count = 0;
    uint8_t head[PYTHON_STRUCT_BYTES];
    uint64_t address = python_innermost_frame(memory, state);
    for (size_t left = MAX_STACK_DEPTH; address; address = word_at(head, at.caller)) {
        if (!left-- || !memory_blocks_read(&blocks, address, head, head_bytes))
            return false;
        if (minor >= 12 && head[at.owner] >= FIRST_SHIM_OWNER) {
            if (frames->count)
                array_last(frames)->is_entry = true;
            continue;
        }
        int64_t last_index = MAX(int_at(head, at.instruction), 0);
        array_push(frames,
                   (struct python_frame){
                       address, python_untagged(word_at(head, at.code)),
                       minor >= 11 ? word_at(head, at.instruction) : (uint64_t)last_index << (minor == 10),
                       at.code_copy ? (uint32_t)int_at(head, at.code_copy) : 0,
                       minor < 11 ? at.locals + (size_t)(uint16_t)word_at(head, memory.layout->header_bytes) *
                                                    sizeof(uint64_t)
                                  : 0,
                       .is_entry = minor < 11 || (minor == 11 && head[at.owner]),
                       .is_evaluated = minor == 11 && int_at(head, at.owner - sizeof(int32_t)) < 0});
    }
    for (size_t i = 0; i < frames->count / 2; i++)
        array_swap(&frames->items[i], &frames->items[frames->count - 1 - i]);
    return frames->count && frames->items[0].is_entry;
}

/* Without the GIL, each thread adapts a copy of the bytecode. The copies are listed after their number. */
static uint64_t bytecode_of(struct python_memory memory, const struct python_frame *frame)
{
    if (!frame->code_copy)
        return frame->code->bytecode.address;
    uint64_t copies = remote_word(memory.tid, frame->code_address + memory.layout->offsets.code.copies);
    return remote_word(memory.tid, copies + (frame->code_copy + UINT64_C(1)) * sizeof(uint64_t));
}

/* A frame that has yet to start stands just before its code. */
static bool find_offset(struct python_memory memory, struct python_frame *frame)
{
    frame->bytecode = bytecode_of(memory, frame);
    frame->offset = memory.layout->minor < 11 ? frame->instruction : frame->instruction - frame->bytecode;
    frame->offset = frame->offset == -sizeof(uint16_t) ? 0 : frame->offset;
    return frame->offset < frame->code->bytecode.bytes;
}

static void keep_those_with_code(struct python_frames *all, struct python_memory memory)
{
    python_frame_array *frames = &all->frames;
    array_extend(&all->code_addresses, frames->count);
    array_extend(&all->found_codes, frames->count);
    for (size_t i = 0; i < frames->count; i++)
        all->code_addresses.items[i] = frames->items[i].code_address;
    python_codes_find(&all->codes, memory, all->code_addresses.items, frames->count, all->found_codes.items);
    for (size_t i = 0; i < frames->count; i++) {
        frames->items[i].code = all->found_codes.items[i];
        if (!frames->items[i].code || !find_offset(memory, &frames->items[i]))
            frames->count = i;
    }
}

/* The root's caller is nothing. A frame that is being set up shows for a moment as if Python had called it.
 */
static uint64_t key_of_call(const python_frame_array *frames, size_t callee)
{
    const struct python_frame *caller = callee ? &frames->items[callee - 1] : NULL;
    const uint64_t call[] = {caller ? caller->code->serial : 0, caller ? caller->offset : 0,
                             frames->items[callee].code->serial, frames->items[callee].is_entry};
    return XXH3_64bits(call, sizeof call);
}

/* How many frames stay where they are, each with the same callee, through many passes. It gives up at
 * `least`. */
static size_t count_lasting(struct python_frames *all, struct python_memory memory, uint64_t state,
                            size_t least)
{
    const struct python_frame *first = all->frames.items;
    size_t count = all->frames.count;
    for (int pass = 0; pass < PROVING_PASSES && count > least; pass++) {
        size_t same = 0, limit = walk(memory, state, &all->again) ? MIN(count, all->again.count) : 0;
        const struct python_frame *again = all->again.items;
        while (same < limit && again[same].address == first[same].address &&
               again[same].code_address == first[same].code_address &&
               again[same].is_entry == first[same].is_entry &&
               (!same || (again[same - 1].instruction == first[same - 1].instruction &&
                          (again[same].is_entry || !again[same - 1].is_evaluated))))
            same++;
        count = same;
    }
    return count;
}

static void keep_real_calls(struct python_frames *all, struct python_memory memory, uint64_t state)
{
    python_frame_array *frames = &all->frames;
    if (all->proven_calls.count > MAX_PROVEN_CALLS)
        map_free(&all->proven_calls);
    bool has_watched = false;
    for (size_t i = 0; i < frames->count; i++) {
        struct python_frame *frame = &frames->items[i];
        frame->is_mentioned = i && python_code_mentions(memory, frame[-1].code, frame->code);
        if (frame->is_mentioned || map_get(&all->proven_calls, key_of_call(frames, i)))
            continue;
        size_t lasting = has_watched ? 0 : count_lasting(all, memory, state, i);
        has_watched = true;
        for (size_t proven = i; proven < lasting; proven++)
            map_put(&all->proven_calls, key_of_call(frames, proven), 1);
        if (lasting <= i)
            frames->count = i;
    }
}

void python_frames_read(struct python_frames *all, struct python_memory memory, uint64_t state)
{
    all->frames.count = 0;
    for (int attempt = 0; attempt < ATTEMPTS && !all->frames.count; attempt++) {
        if (!walk(memory, state, &all->frames)) {
            all->frames.count = 0;
            continue;
        }
        keep_those_with_code(all, memory);
        keep_real_calls(all, memory, state);
    }
}

void python_frames_free(struct python_frames *all)
{
    python_codes_free(&all->codes);
    map_free(&all->proven_calls);
    array_free(&all->frames);
    array_free(&all->again);
    array_free(&all->code_addresses);
    array_free(&all->found_codes);
}

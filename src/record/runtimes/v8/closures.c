#include "record/runtimes/v8/closures.h"

#include "base/units.h"
#include "os/remote_memory.h"

/* The collector overwrites only the first word of an object that it moves, and uses that space again after
 * the next collection. */
#define FRESH_NS (2 * MILLISECOND_NS)

enum {
    MAX_FRAME_BYTES = 1 << 20
};

struct v8_new_closures *v8_closures_read(struct v8_recent_closures *recent, const struct v8_layout *layout,
                                         const struct script_moment *moment)
{
    struct v8_new_closures found = {.count = 0};
    uint64_t fields[V8_MAX_NEW_CLOSURES];
    const struct user_registers *live = moment->live_frame.sp ? &moment->live_frame : &moment->registers;
    const uint8_t *stack = moment->stack.bytes;
    /* Native code may have put the frame pointer to other use, so this takes whatever looks like a frame. */
    for (size_t at = live->sp - moment->registers.sp - V8_FRAME_FUNCTION;
         at + V8_WORD <= moment->stack.length && found.count < V8_MAX_NEW_CLOSURES; at += V8_WORD) {
        if (word_at(stack, at) - (moment->registers.sp + at) >= MAX_FRAME_BYTES)
            continue;
        uint64_t closure = word_at(stack + at + V8_FRAME_FUNCTION, 0);
        uint64_t *seen = &recent->addresses[closure % V8_RECENT_CLOSURES];
        if (*seen == closure || !v8_is_object(closure) ||
            !v8_is_object(word_at(stack + at + V8_FRAME_CONTEXT, 0)))
            continue;
        fields[found.count] = v8_field_address(closure, layout->function_shared);
        found.addresses[found.count++] = *seen = closure;
    }
    found.count = remote_memory_read_each(moment->tid, fields, found.count, found.shared, V8_WORD);
    if (!found.count)
        return NULL;
    found.read_ns = monotonic_ns();
    return memcpy(memory_zeroed(1, sizeof found), &found, sizeof found);
}

struct v8_closure v8_closure_at(const struct v8_new_closures *read, uint64_t address, int64_t time_ns)
{
    for (size_t i = 0; read && i < read->count; i++)
        if (read->addresses[i] == address)
            return (struct v8_closure){address, time_ns, read->shared[i], true,
                                       read->read_ns - time_ns < FRESH_NS};
    return (struct v8_closure){address, .time_ns = time_ns};
}

uint64_t v8_closure_shared(struct v8_heap heap, struct v8_closure *closure)
{
    if (!closure->is_read)
        closure->shared = v8_field(heap, closure->address, heap.layout->function_shared);
    closure->is_read = true;
    return closure->shared;
}

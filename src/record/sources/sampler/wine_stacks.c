#include "record/sources/sampler/wine_stacks.h"

#include "os/remote_memory.h"

/* Another call may leave the very same registers, and that gets likelier with time. */
#define LATEST_COPY_NS (8 * MILLISECOND_NS)

enum {
    MAX_TRIES = 4
};

static bool is_unchanged(pid_t tid, uint64_t address, const struct wine_frame *frame)
{
    struct wine_frame now;
    return remote_memory_read(tid, address, &now, sizeof now) == sizeof now &&
           !memcmp(&now, frame, sizeof now);
}

static bool copy_windows_stack(struct thread_table *table, struct copied_stack *stack, uint64_t frame_address,
                               const struct wine_frame *frame)
{
    uint8_t *room =
        observations_room(&table->observed, stack->byte_count + STACK_COPY_BYTES) + stack->byte_count;
    struct windows_stack copy = {wine_frame_return_slot(frame), room,
                                 .is_late = stack->kind != STACK_BLOCKED};
    copy.length = remote_memory_read(stack->tid, copy.address, room, STACK_COPY_BYTES);
    if (!windows_stack_call(&copy, frame) ||
        (copy.is_late && !is_unchanged(stack->tid, frame_address, frame)))
        return false;
    copy.bytes = NULL;
    stack->windows = copy;
    return true;
}

/* The unwinder will know which frame is live. The Windows sides of nested calls share one stack, so a copy
 * for the innermost serves them all. */
void wine_stacks_read(struct thread_table *table, struct seen_thread *thread, struct copied_stack *stack)
{
    const struct address_space *space = thread->process->space;
    if (!address_space_has_wine(space) || stack->windows.length)
        return;
    const struct code_region *region = address_space_region_at(space, stack->registers.ip);
    if (!region || region->module->kind == MODULE_PE)
        return;
    bool is_timely = stack->kind == STACK_BLOCKED || monotonic_ns() - stack->time_ns < LATEST_COPY_NS;
    uint64_t sp = stack->registers.sp;
    struct wine_frame frame;
    size_t tries = 0;
    for (size_t at = -sp % WINE_FRAME_ALIGNMENT; at + sizeof frame <= stack->byte_count;
         at += WINE_FRAME_ALIGNMENT) {
        memcpy(&frame, observations_room(&table->observed, stack->byte_count) + at, sizeof frame);
        if (!wine_frame_is_plausible(space, &frame))
            continue;
        if (!is_timely || tries++ == MAX_TRIES)
            return;
        if (copy_windows_stack(table, stack, sp + at, &frame)) {
            /* A callback's frame lies lower, and is soon gone. */
            thread->wine.frame_address = MAX(thread->wine.frame_address, sp + at);
            return;
        }
    }
}

/* The frame stays as it is after a call, and many calls never enter the kernel. So it counts only once two
 * looks in a row have found a call from the same place. */
bool wine_stacks_read_in_kernel(struct thread_table *table, struct seen_thread *thread,
                                struct copied_stack *stack)
{
    struct wine_thread *wine = &thread->wine;
    struct wine_frame frame;
    if (!wine->frame_address ||
        remote_memory_read(thread->tid, wine->frame_address, &frame, sizeof frame) != sizeof frame)
        return false;
    *stack = (struct copied_stack){STACK_IN_KERNEL, thread->tid, monotonic_ns(),
                                   .registers.sp = wine->frame_address, .byte_count = sizeof frame};
    memcpy(observations_room(&table->observed, sizeof frame), &frame, sizeof frame);
    if (frame.rip == wine->rip && frame.rsp == wine->rsp)
        copy_windows_stack(table, stack, wine->frame_address, &frame);
    wine->rip = frame.rip;
    wine->rsp = frame.rsp;
    return true;
}

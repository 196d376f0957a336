#include "native/unwind/windows_stack.h"

bool wine_frame_is_plausible(const struct address_space *space, const struct wine_frame *frame)
{
    const struct code_region *region =
        frame->rsp && frame->rsp % 8 == 0 ? address_space_region_at(space, frame->rip) : NULL;
    return region && region->module->kind == MODULE_PE;
}

enum wine_call windows_stack_call(const struct windows_stack *stack, const struct wine_frame *frame)
{
    uint64_t word, offset = wine_frame_return_slot(frame) - stack->address;
    if (offset > stack->length || stack->length - offset < sizeof word)
        return WINE_NO_CALL;
    memcpy(&word, (const uint8_t *)stack->bytes + offset, sizeof word);
    return wine_frame_call(frame, word);
}

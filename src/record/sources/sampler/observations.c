#include "record/sources/sampler/observations.h"

#include "os/remote_memory.h"
#include "record/scripts/scripts.h"

uint8_t *observations_room(struct observations *observations, size_t bytes)
{
    array_reserve(&observations->bytes, observations->bytes.count + bytes + sizeof(uint64_t));
    return observations->bytes.items + observations->bytes.count;
}

uint32_t observations_add_stack(struct observations *observations, struct address_space *space,
                                struct copied_stack stack)
{
    stack.space = address_space_snapshot(space);
    stack.first_byte = observations->bytes.count;
    observations->bytes.count += roundup(stack.byte_count + stack.windows.length, sizeof(uint64_t));
    array_push(&observations->stacks, stack);
    return (uint32_t)observations->stacks.count;
}

static struct unwind_result unwind(const struct copied_stack *stack, struct unwinder *unwinder,
                                   struct stack_copy copy, struct module_location *locations)
{
    const struct user_registers *registers = &stack->registers;
    if (stack->kind == STACK_NONE)
        return (struct unwind_result){0};
    if (stack->kind == STACK_RUNNING)
        return unwind_running(unwinder, stack->space, registers, copy, locations, MAX_STACK_DEPTH);
    if (stack->kind == STACK_BLOCKED)
        return unwind_blocked(unwinder, stack->space, registers->sp, registers->ip, copy, locations,
                              MAX_STACK_DEPTH);
    return unwind_in_kernel(unwinder, stack->space, registers->sp, copy, locations, MAX_STACK_DEPTH);
}

struct unwind_result copied_stack_unwind(const struct copied_stack *stack, struct unwinder *unwinder,
                                         struct stack_copy copy, struct module_location *locations)
{
    struct unwind_result result = unwind(stack, unwinder, copy, locations);
    address_space_date(stack->space, locations, result.count, stack->time_ns);
    return result;
}

/* The kernel's copy stops at a page that was never touched, as inside a large array. Reading it from here
 * maps the shared page of zeroes there, so later copies go on. */
static void touch_rest(const struct copied_stack *stack)
{
    uint8_t unused[STACK_COPY_BYTES];
    remote_memory_read(stack->tid, stack->registers.sp + stack->byte_count, unused,
                       STACK_COPY_BYTES - stack->byte_count);
}

void observations_unwind(struct observations *observations, struct unwinder *unwinder)
{
    array_each (stack, &observations->stacks) {
        stack->first_location = observations->locations.count;
        array_reserve(&observations->locations, stack->first_location + MAX_STACK_DEPTH);
        struct module_location *locations = observations->locations.items + stack->first_location;
        struct stack_copy copy = {observations->bytes.items + stack->first_byte, stack->byte_count};
        stack->windows.bytes = (const uint8_t *)copy.bytes + copy.length;
        unwinder_set_windows_stack(unwinder, stack->windows);
        stack->result = stack->scripts
                            ? script_readings_unwind(stack->scripts, unwinder, stack, copy, locations)
                            : copied_stack_unwind(stack, unwinder, copy, locations);
        script_readings_free(stack->scripts);
        stack->scripts = NULL;
        stack->callers_hash = stack_hash_callers(locations, stack->result);
        observations->locations.count += stack->result.count;
        if (stack->result.status == UNWIND_CUT && stack->stops_at_untouched_page)
            touch_rest(stack);
        address_space_release(stack->space);
        stack->space = NULL;
    }
}

struct unwound_stack observations_unwound(const struct observations *observations, uint32_t number)
{
    const struct copied_stack *stack = &observations->stacks.items[number - 1];
    return (struct unwound_stack){observations->locations.items + stack->first_location, stack->result,
                                  stack->callers_hash};
}

void observations_free(struct observations *observations)
{
    array_each (stack, &observations->stacks) {
        address_space_release(stack->space);
        script_readings_free(stack->scripts);
    }
    array_free(&observations->all);
    array_free(&observations->stacks);
    array_free(&observations->bytes);
    array_free(&observations->locations);
}

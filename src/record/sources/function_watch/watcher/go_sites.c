#include "record/sources/function_watch/watcher/go_sites.h"

#include "record/sources/function_watch/watcher/code.h"

enum {
    MAX_CHECK_BYTES = 32,
    CALL_BYTES = 5,
};

/* `cmp 0x10(%r14)`, with rsp or, for a large frame, with r12. */
static bool compares_with_stack_guard(const uint8_t *bytes, size_t length)
{
    return length == 4 && (bytes[0] == 0x49 || bytes[0] == 0x4d) && !memcmp(bytes + 1, "\x3b\x66\x10", 3);
}

uint64_t go_entry_site(const struct module *module, uint64_t start)
{
    struct code_walk walk = {.module = module, .span = {start, start + MAX_CHECK_BYTES}};
    for (bool has_compared = false; code_walk_next(&walk) && walk.instruction.action != X86_RETURN &&
                                    walk.instruction.action != X86_TRAP;) {
        if (has_compared && walk.instruction.action == X86_JUMP && walk.instruction.is_conditional)
            return walk.address;
        /* The assembler pads, to keep a jump within a block of 32 bytes. */
        if (walk.instruction.action != X86_NOP)
            has_compared = compares_with_stack_guard(walk.bytes, walk.instruction.length);
    }
    return start;
}

bool go_returns_add(struct go_returns *returns, uint64_t site)
{
    array_each (known, &returns->sites)
        if (*known == site)
            return true;
    if (returns->sites.count >= returns->room)
        return false;
    array_push(&returns->sites, site);
    return true;
}

struct go_returns go_returns_plan(const struct module *module, const address_array *starts,
                                  size_t breakpoints)
{
    struct go_function function;
    if (!go_function_named(module, "runtime.gopanic", &function))
        return (struct go_returns){0};
    struct go_returns returns = {go_entry_site(module, function.start),
                                 .room = breakpoints ? breakpoints - 1 : 0};
    size_t callers = 0;
    array_each (start, starts) {
        bool is_call;
        for (uint64_t place = 0;
             code_next_far_branch(module, (struct code_span){*start, *start + 1}, &place, &is_call);) {
            if (!is_call || !go_function_at(module, place, &function) || function.start == *start)
                continue;
            callers++;
            go_returns_add(&returns, place + CALL_BYTES);
        }
    }
    /* Only the calls themselves can tell which of so many are in use. */
    if (callers > returns.room)
        returns.sites.count = 0;
    return returns;
}

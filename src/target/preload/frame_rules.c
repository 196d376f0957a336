/* Our own copy of libgcc reads the tables. It takes no lock, opens no descriptor and exports nothing, none of
 * which holds for libunwind. */
#include "target/preload/frame_rules.h"

#ifdef __x86_64__

#include <stdbool.h>
#include <sys/auxv.h>

enum {
    COLUMN_FRAME_POINTER = 6,
    COLUMN_STACK_POINTER = 7,
    COLUMN_RETURN_ADDRESS = 16,
    COLUMNS = 18,
    UNCHANGED = 0,
    SAVED_AT_OFFSET = 1,
    FIRST_UNDEFINED = 6,
    WORD = 8,
    CALL_OPCODE = 0xe8,
    CALL_BYTES = 5,
};

/* libgcc has kept these since GCC 3, but installs no header for them. */
struct frame_state {
    void *cfa, *exception_data;
    long cfa_offset, arguments_size, offsets[COLUMNS];
    unsigned short cfa_register, return_column;
    char how[COLUMNS];
};
struct function_bases {
    void *text, *data, *function;
};
struct frame_state *libgcc_frame_state(uintptr_t address,
                                       struct frame_state *state) __asm__("__frame_state_for");
const void *libgcc_find_entry(uintptr_t address, struct function_bases *bases) __asm__("_Unwind_Find_FDE");

/* makecontext() and its kin plant the address of a function's first instruction as a return address. */
static bool starts_fiber(uintptr_t return_address)
{
    struct function_bases bases;
    return libgcc_find_entry(return_address, &bases) && (uintptr_t)bases.function == return_address &&
           *(const unsigned char *)(return_address - CALL_BYTES) != CALL_OPCODE;
}

/* The loader's entry point, which runs the constructors, has no table. */
static bool is_in_loader(uintptr_t address)
{
    uintptr_t base = getauxval(AT_BASE);
    return base && address - base < 0x30000;
}

uint32_t frame_rule_at(uintptr_t return_address)
{
    struct frame_state state;
    if (starts_fiber(return_address))
        return FRAME_OUTERMOST;
    /* Without an entry, libgcc would read the code at an address that may be none. */
    if (!libgcc_find_entry(return_address - 1, &(struct function_bases){0}))
        return is_in_loader(return_address) ? FRAME_OUTERMOST : FRAME_UNKNOWN;
    if (!libgcc_frame_state(return_address - 1, &state))
        return FRAME_UNKNOWN;
    if (state.how[COLUMN_RETURN_ADDRESS] >= FIRST_UNDEFINED)
        return FRAME_OUTERMOST;
    bool saves_frame_pointer = state.how[COLUMN_FRAME_POINTER] != UNCHANGED;
    unsigned long saved =
                      saves_frame_pointer ? (unsigned long)-state.offsets[COLUMN_FRAME_POINTER] / WORD : 0,
                  size = (unsigned long)state.cfa_offset / WORD;
    if (state.how[COLUMN_RETURN_ADDRESS] != SAVED_AT_OFFSET ||
        state.offsets[COLUMN_RETURN_ADDRESS] != -WORD ||
        (state.cfa_register != COLUMN_STACK_POINTER && state.cfa_register != COLUMN_FRAME_POINTER) ||
        state.how[COLUMN_FRAME_POINTER] > SAVED_AT_OFFSET || saved > RULE_SAVED_MASK || !size ||
        size > UINT32_MAX >> RULE_SIZE_SHIFT)
        return FRAME_UNKNOWN;
    return (uint32_t)(size << RULE_SIZE_SHIFT | saved << RULE_SAVED_SHIFT) |
           (state.cfa_register == COLUMN_FRAME_POINTER ? FRAME_BY_FRAME_POINTER : FRAME_BY_STACK_POINTER);
}

uintptr_t function_start_at(uintptr_t return_address)
{
    struct function_bases bases;
    return libgcc_find_entry(return_address - 1, &bases) ? (uintptr_t)bases.function : 0;
}

#else

uintptr_t function_start_at(uintptr_t return_address)
{
    (void)return_address;
    return 0;
}

uint32_t frame_rule_at(uintptr_t return_address)
{
    (void)return_address;
    return FRAME_UNKNOWN;
}

#endif

#include "target/graphics/slots.h"

#include "target/preload/modules.h"

#include <stdatomic.h>
#include <stddef.h>

struct slot {
    void *_Atomic function;
    _Atomic uintptr_t module_start; /* 0 while the slot is being filled, and for generated code */
};

static struct slot slots[CALL_COUNT][SLOTS_PER_CALL];

static bool take_if_free(struct slot *slot, void *function)
{
    void *held = NULL;
    return atomic_compare_exchange_strong(&slot->function, &held, function) || held == function;
}

/* Nobody may call a function of an unloaded library, so nobody misses its slot. */
static bool take_if_unloaded(struct slot *slot, void *function)
{
    uintptr_t start = slot->module_start;
    if (!start || module_at(slot->function).start == start ||
        !atomic_compare_exchange_strong(&slot->module_start, &start, 0))
        return false;
    slot->function = function;
    return true;
}

int slot_claim(enum call call, void *function)
{
    int found = -1;
    for (int i = 0; found < 0 && i < SLOTS_PER_CALL; i++)
        if (take_if_free(&slots[call][i], function))
            found = i;
    for (int i = 0; found < 0 && i < SLOTS_PER_CALL; i++)
        if (take_if_unloaded(&slots[call][i], function))
            found = i;
    if (found >= 0)
        slots[call][found].module_start = module_at(function).start;
    return found;
}

void *slot_function(enum call call, int slot)
{
    return slots[call][slot].function;
}

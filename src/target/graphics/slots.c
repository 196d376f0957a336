#include "target/graphics/slots.h"

#include "target/preload/modules.h"

#include <stdatomic.h>
#include <stddef.h>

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

int slot_claim(struct slot *slots, int count, void *function)
{
    int found = -1;
    for (int i = 0; found < 0 && i < count; i++)
        if (take_if_free(&slots[i], function))
            found = i;
    for (int i = 0; found < 0 && i < count; i++)
        if (take_if_unloaded(&slots[i], function))
            found = i;
    if (found >= 0)
        slots[found].module_start = module_at(function).start;
    return found;
}

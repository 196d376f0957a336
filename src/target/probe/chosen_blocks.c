#include "target/probe/chosen_blocks.h"

#include "target/probe/pages.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    GROUP_BITS = 13,
    GROUP_KEYS = 16,
    OVERFLOWED = 0x80,
};

/* Most frees read only a count, and the counts stay in the cache. */
static _Atomic uint8_t counts[1 << GROUP_BITS];
static void *_Atomic keys; /* GROUP_KEYS for each group, mapped when the first block is chosen */

static uint64_t key_of(uint32_t type, const void *block)
{
    return (uintptr_t)block ^ (uint64_t)type << 44;
}

static size_t group_of(uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GROUP_BITS));
}

static bool replace(size_t group, uint64_t old, uint64_t new)
{
    _Atomic uint64_t *all = keys;
    if (!all)
        return false;
    for (_Atomic uint64_t *key = all + group * GROUP_KEYS; key < all + (group + 1) * GROUP_KEYS; key++)
        if (atomic_load_explicit(key, memory_order_relaxed) == old &&
            atomic_compare_exchange_strong(key, &(uint64_t){old}, new))
            return true;
    return false;
}

void judder_chosen_blocks_add(uint32_t type, const void *block)
{
    uint64_t key = key_of(type, block);
    size_t group = group_of(key);
    judder_pages_map_once(&keys, sizeof(uint64_t) * GROUP_KEYS << GROUP_BITS);
    /* A pool that was freed as a whole leaves its blocks here. */
    if (replace(group, key, key))
        return;
    if (replace(group, 0, key))
        counts[group]++;
    else
        counts[group] |= OVERFLOWED;
}

bool judder_chosen_blocks_remove(uint32_t type, const void *block)
{
    uint64_t key = key_of(type, block);
    size_t group = group_of(key);
    uint8_t count = atomic_load_explicit(&counts[group], memory_order_relaxed);
    if (!count || !replace(group, key, 0))
        return count & OVERFLOWED;
    counts[group]--;
    return true;
}

#include "target/graphics/library/vulkan_dispatch.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Entries are reused but never freed, as other threads may be walking past them. */
static struct dispatch *_Atomic entries;

/* An object begins with a pointer to the loader's table, which it shares with its children. */
static const void *key_of(const void *object)
{
    return *(const void *const *)object;
}

/* A reserved entry has itself as its key, which no object has. */
struct dispatch *dispatch_reserve(void)
{
    for (struct dispatch *entry = entries; entry; entry = entry->next) {
        const void *unused = NULL;
        if (atomic_compare_exchange_strong(&entry->key, &unused, entry))
            return entry;
    }
    struct dispatch *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->key = entry;
    while (!atomic_compare_exchange_weak(&entries, &entry->next, entry))
        continue;
    return entry;
}

void dispatch_assign(struct dispatch *dispatch, const void *object)
{
    /* When a layer above fails a creation, the object can vanish without passing through this one. */
    struct dispatch *stale = dispatch_of(object);
    if (stale)
        dispatch_release(stale);
    dispatch->key = key_of(object);
}

void dispatch_release(struct dispatch *dispatch)
{
    dispatch->key = NULL;
}

struct dispatch *dispatch_of(const void *object)
{
    struct dispatch *entry = entries;
    while (entry && entry->key != key_of(object))
        entry = entry->next;
    return entry;
}

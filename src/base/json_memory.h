/* yajl goes on with a null pointer where its own allocator fails, so it gets ours. */
#ifndef JUDDER_BASE_JSON_MEMORY_H
#define JUDDER_BASE_JSON_MEMORY_H

#include "base/memory.h"

#include <yajl/yajl_common.h>

static inline void *json_resize(void *unused, void *block, size_t bytes)
{
    (void)unused;
    return memory_resize(block, bytes, 1);
}

static inline void *json_allocate(void *unused, size_t bytes)
{
    return json_resize(unused, NULL, bytes);
}

static inline void json_release(void *unused, void *block)
{
    (void)unused;
    free(block);
}

/* yajl keeps a copy. */
#define JSON_ALLOCATOR (&(yajl_alloc_funcs){json_allocate, json_resize, json_release, NULL})

#endif

/* A tree whose nodes are found by their parent's number and a key. */
#ifndef JUDDER_BASE_TRIE_H
#define JUDDER_BASE_TRIE_H

#include "base/map.h"
#include "base/memory.h"

/* An ARRAY of nodes by number, in the order of their making. Node 0 is the root, so 0 is no node's child.
 * Zeroed, it is empty. The macros below take its address, and evaluate their arguments more than once. */
#define TRIE(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
        struct map children;    \
    }

/* Adds a zeroed root, unless there is one. The first child does so too. */
#define trie_start(trie) array_extend(trie, 1)

/* Returns 0 for a missing child. */
#define trie_find(trie, parent, key) map_get(&(trie)->children, map_key(parent, key))

/* Adds a child that is missing, and returns its number. The value may read the other nodes, but not their
 * count. */
#define trie_add(trie, parent, key, ...)                                            \
    (trie_start(trie), array_push(trie, __VA_ARGS__),                               \
     map_put(&(trie)->children, map_key(parent, key), (uint32_t)(trie)->count - 1), \
     (uint32_t)(trie)->count - 1)

/* Finds the child or adds it. The value is only evaluated for a new one. */
#define trie_child(trie, parent, key, ...) \
    (trie_find(trie, parent, key) ?: trie_add(trie, parent, key, __VA_ARGS__))

#define trie_free(trie) (map_free(&(trie)->children), array_free(trie))

#endif

/* Finds the code that a frame ran. Addresses are used again after a collection, so what was read before is
 * confirmed against the heap. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_CODE_CACHE_H
#define JUDDER_RECORD_RUNTIMES_V8_CODE_CACHE_H

#include "record/runtimes/v8/closures.h"
#include "record/runtimes/v8/places.h"

struct v8_known_code {
    struct v8_code code;
    int64_t read_ns, confirmed_ns;
    uint64_t closure; /* the last that was seen to run it */
    bool is_gone;
    struct map spots; /* where each one's places start in the cache's list */
};

/* Zeroed but for the first two, it is empty. */
struct v8_code_cache {
    struct v8_heap heap;
    struct script_places *places;
    struct v8_sources sources;
    ARRAY(struct v8_known_code *) all;
    struct map machine_code, bytecode, builtins;
    struct map barren_pages;   /* the second in which no code was found there */
    struct map nameless_calls; /* the calls that built-in functions without a name were seen to make */
    u32_array spot_places;
    size_t bytes;
};

/* These give NULL, or code that lasts until the cache is trimmed. The frame need not be the code's. */
struct v8_known_code *v8_find_machine_code(struct v8_code_cache *cache, uint64_t address,
                                           struct v8_closure *closure);
struct v8_known_code *v8_find_bytecode(struct v8_code_cache *cache, uint64_t bytecode,
                                       struct v8_closure *closure);
struct v8_known_code *v8_find_builtin(struct v8_code_cache *cache, struct v8_closure *closure);

/* Whether the closure is one of the code's function. */
bool v8_closure_runs(struct v8_code_cache *cache, struct v8_closure *closure, struct v8_known_code *known);

struct v8_spot_places {
    const uint32_t *places; /* until the next call */
    size_t count;
    bool is_whole;
};

struct v8_spot_places v8_places_in(struct v8_code_cache *cache, struct v8_known_code *known,
                                   struct v8_spot spot);

/* Empties it if it has grown large. */
void v8_code_cache_trim(struct v8_code_cache *cache);
void v8_code_cache_free(struct v8_code_cache *cache);

#endif

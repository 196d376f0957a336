#include "record/runtimes/v8/code_cache.h"

#include "base/units.h"
#include "os/remote_memory.h"

/* For so long, the same code with the same closure is not confirmed again. Both would have had to give
 * their places to another pair. */
#define TRUST_NS (50 * MILLISECOND_NS)

enum {
    LARGE_BYTES = 96 << 20,
    GRAIN_BITS = 5, /* no two pieces of machine code share one */
    PAGE_BITS = 12,
    MAP_ENTRY_BYTES = 32,
};

static size_t cache_bytes(const struct v8_code_cache *cache)
{
    return cache->bytes + cache->sources.bytes + cache->spot_places.count * MAP_ENTRY_BYTES +
           (cache->machine_code.count + cache->barren_pages.count) * MAP_ENTRY_BYTES;
}

static bool is_full(const struct v8_code_cache *cache)
{
    return cache_bytes(cache) > (size_t)2 * LARGE_BYTES;
}

bool v8_closure_runs(struct v8_code_cache *cache, struct v8_closure *closure, struct v8_known_code *known)
{
    bool is_same_pair = closure->address == known->closure && !closure->is_fresh;
    if (!v8_is_object(closure->address) ||
        (!is_same_pair && v8_closure_shared(cache->heap, closure) != known->code.function.shared))
        return false;
    known->closure = closure->address;
    return true;
}

/* Returns how many witnesses could be read. */
static size_t confirm(const struct v8_code_cache *cache, struct v8_known_code *known)
{
    const struct v8_code *code = &known->code;
    uint64_t words[V8_MAX_WITNESSES];
    int64_t now_ns = monotonic_ns();
    size_t count =
        remote_memory_read_each(cache->heap.pid, code->witnesses, code->witness_count, words, V8_WORD);
    if (count == code->witness_count && !memcmp(words, code->testimony, count * V8_WORD))
        known->confirmed_ns = now_ns;
    else
        known->is_gone = count;
    return count;
}

static struct v8_known_code *look_up(const struct v8_code_cache *cache, const struct map *map, uint64_t key,
                                     const struct v8_closure *closure)
{
    uint32_t number = map_get(map, key);
    if (!number)
        return NULL;
    struct v8_known_code *known = cache->all.items[number - 1];
    bool is_same_pair = closure->address && closure->address == known->closure;
    if (closure->time_ns <= known->confirmed_ns + (is_same_pair ? TRUST_NS : 0))
        return known;
    if (known->is_gone)
        return NULL;
    if (!confirm(cache, known)) /* the last samples of a process are unwound after its end */
        return is_same_pair ? known : NULL;
    return known->is_gone ? NULL : known;
}

/* Takes over the code. A second look at its witnesses tells whether it moved while it was being read. */
static struct v8_known_code *keep(struct v8_code_cache *cache, struct v8_code *code, bool is_read)
{
    struct v8_known_code known = {*code, .read_ns = monotonic_ns()};
    if (!is_read || !confirm(cache, &known) || known.is_gone) {
        v8_code_free(code);
        return NULL;
    }
    cache->bytes += v8_code_bytes(code);
    array_push(&cache->all, memcpy(memory_zeroed(1, sizeof known), &known, sizeof known));
    return *array_last(&cache->all);
}

static struct v8_known_code *read_machine_code(struct v8_code_cache *cache, uint64_t address,
                                               struct v8_closure *closure)
{
    uint32_t second = (uint32_t)(closure->time_ns / SECOND_NS) + 1;
    if (is_full(cache) || map_get(&cache->barren_pages, address >> PAGE_BITS) == second)
        return NULL;
    uint64_t holder = v8_code_seek(cache->heap, address);
    if (!holder) {
        map_put(&cache->barren_pages, address >> PAGE_BITS, second);
        return NULL;
    }
    struct v8_code code = {0};
    bool is_read = v8_code_read_machine(&code, &cache->sources, cache->heap, holder,
                                        v8_closure_shared(cache->heap, closure));
    struct v8_known_code *known = keep(cache, &code, is_read && address >= code.start && address < code.end);
    for (uint64_t at = code.start; known && at < code.end; at += 1 << GRAIN_BITS)
        map_put(&cache->machine_code, at >> GRAIN_BITS, (uint32_t)cache->all.count);
    return known;
}

struct v8_known_code *v8_find_machine_code(struct v8_code_cache *cache, uint64_t address,
                                           struct v8_closure *closure)
{
    struct v8_known_code *known = look_up(cache, &cache->machine_code, address >> GRAIN_BITS, closure);
    if (known && address >= known->code.start && address < known->code.end)
        return known;
    return read_machine_code(cache, address, closure);
}

struct v8_known_code *v8_find_bytecode(struct v8_code_cache *cache, uint64_t bytecode,
                                       struct v8_closure *closure)
{
    if (!v8_is_object(bytecode))
        return NULL;
    struct v8_known_code *known = look_up(cache, &cache->bytecode, bytecode, closure);
    if (known || is_full(cache))
        return known;
    struct v8_code code = {0};
    known = keep(cache, &code,
                 v8_code_read_bytecode(&code, &cache->sources, cache->heap, bytecode,
                                       v8_closure_shared(cache->heap, closure)));
    if (known)
        map_put(&cache->bytecode, bytecode, (uint32_t)cache->all.count);
    return known;
}

/* One with a name has a lasting closure, by which it is found without a read. The others get new ones, as for
 * each `await`. */
struct v8_known_code *v8_find_builtin(struct v8_code_cache *cache, struct v8_closure *closure)
{
    if (!v8_is_object(closure->address))
        return NULL;
    struct v8_known_code *known = look_up(cache, &cache->builtins, closure->address, closure);
    uint64_t shared = known ? 0 : v8_closure_shared(cache->heap, closure);
    known = known ?: look_up(cache, &cache->builtins, shared, closure);
    if (known || is_full(cache))
        return known;
    struct v8_code code = {0};
    known = keep(cache, &code,
                 v8_code_read_builtin(&code, &cache->sources, cache->heap, closure->address, shared));
    if (known) {
        known->closure = closure->address;
        map_put(&cache->builtins, *known->code.function.name ? closure->address : shared,
                (uint32_t)cache->all.count);
    }
    return known;
}

struct v8_spot_places v8_places_in(struct v8_code_cache *cache, struct v8_known_code *known,
                                   struct v8_spot spot)
{
    /* A spot's places follow a word with their count, and whether they are whole. */
    u32_array *list = &cache->spot_places;
    uint64_t key = map_key(spot.is_return_address, (uint32_t)spot.offset);
    uint32_t first = map_get(&known->spots, key);
    if (!first) {
        array_push(list, 0);
        first = (uint32_t)list->count;
        bool is_whole = v8_places_at(cache->heap.layout, &known->code, spot, cache->places, list);
        list->items[first - 1] = (uint32_t)(list->count - first) << 1 | is_whole;
        map_put(&known->spots, key, first);
    }
    return (struct v8_spot_places){list->items + first, list->items[first - 1] >> 1,
                                   list->items[first - 1] & 1};
}

void v8_code_cache_trim(struct v8_code_cache *cache)
{
    if (cache_bytes(cache) > LARGE_BYTES)
        v8_code_cache_free(cache);
}

void v8_code_cache_free(struct v8_code_cache *cache)
{
    array_each (known, &cache->all) {
        v8_code_free(&(*known)->code);
        map_free(&(*known)->spots);
        free(*known);
    }
    array_free(&cache->all);
    v8_sources_free(&cache->sources);
    map_free(&cache->machine_code);
    map_free(&cache->bytecode);
    map_free(&cache->builtins);
    map_free(&cache->barren_pages);
    map_free(&cache->nameless_calls);
    array_free(&cache->spot_places);
    *cache = (struct v8_code_cache){cache->heap, .places = cache->places};
}

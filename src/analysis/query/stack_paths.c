#include "analysis/query/stack_paths.h"

#include "capture/read/series_reader.h"

static uint32_t extend(struct paths *paths, uint32_t known, uint32_t location)
{
    const struct located_function unnamed = {.is_system = true}, *functions = &unnamed;
    size_t count = capture_location(paths->capture, location, &functions);
    for (const struct located_function *function = functions; function < functions + MAX(count, 1);
         function++) {
        uint32_t child = paths_child(paths, known >> 1, function->site);
        paths->all.items[child].is_system |= function->is_system;
        paths->all.items[child].always_runs |= known & 1;
        known = child << 1 | function->always_calls;
    }
    return known;
}

uint32_t stack_path(struct stack_paths *cache, uint32_t root, uint32_t stack)
{
    const struct capture *capture = cache->paths->capture;
    uint32_t known = 0;
    for (; stack && !(known = map_get(&cache->known, map_key(root, stack)));
         stack = capture_stack(capture, stack).parent)
        array_push(&cache->missing, stack);
    known = known ? known : root << 1;
    while (cache->missing.count) {
        stack = cache->missing.items[--cache->missing.count];
        known = extend(cache->paths, known, capture_stack(capture, stack).location);
        map_put(&cache->known, map_key(root, stack), known);
    }
    return known >> 1;
}

void stack_paths_free(struct stack_paths *cache)
{
    map_free(&cache->known);
    array_free(&cache->missing);
}

uint32_t stack_own_site(const struct capture *capture, uint32_t stack)
{
    uint32_t leaf_site = 0;
    for (; stack; stack = capture_stack(capture, stack).parent) {
        /* The outermost function only starts the thread, but for Java's `main`. */
        bool is_outermost = leaf_site && !capture_stack(capture, stack).parent;
        const struct located_function *functions;
        for (size_t at = capture_location(capture, capture_stack(capture, stack).location, &functions);
             at--;) {
            if (!functions[at].is_system &&
                (!is_outermost || capture_site_is_java(capture, functions[at].site)))
                return functions[at].site;
            leaf_site = leaf_site ? leaf_site : functions[at].site;
        }
    }
    return leaf_site;
}

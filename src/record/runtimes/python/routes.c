#include "record/runtimes/python/routes.h"

enum {
    MAX_ROUTES = 1 << 15
};

static uint64_t key_of(const struct read_frame *callee)
{
    return map_key(callee[-1].place, callee->code);
}

void routes_remember(struct routes *routes, const struct read_frame *callee, struct run run)
{
    if (!map_get(&routes->numbers, key_of(callee))) {
        if (routes->all.count == MAX_ROUTES)
            routes_free(routes);
        array_push(&routes->all, (woven_frames){0});
        map_put(&routes->numbers, key_of(callee), (uint32_t)routes->all.count);
    }
    woven_frames *route = &routes->all.items[map_get(&routes->numbers, key_of(callee)) - 1];
    route->count = 0;
    for (size_t at = 0; at < run.count; at++)
        array_push(route, (struct woven_frame){.place = run.frames[at].place});
}

bool routes_recall(const struct routes *routes, const struct read_frame *callee, struct run *run)
{
    uint32_t number = map_get(&routes->numbers, key_of(callee));
    const woven_frames *route = number ? &routes->all.items[number - 1] : &(woven_frames){0};
    *run = (struct run){route->items, .count = route->count};
    return number;
}

void routes_free(struct routes *routes)
{
    array_each (route, &routes->all)
        array_free(route);
    array_free(&routes->all);
    map_free(&routes->numbers);
}

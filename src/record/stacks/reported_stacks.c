#include "record/stacks/reported_stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum {
    MAX_NAMED_LOCKS = 100000 /* of those that are no variables */
};

static uint32_t module_named(struct reported_stacks *reported, const struct process *process, uint32_t name)
{
    uint32_t number = map_get(&reported->modules, name);
    if (!number) {
        char text[WIRE_MAX_NAME_BYTES + 1];
        char *file;
        arena_names_copy(reported->names, name, text);
        struct mapping mapping = {.start = UINTPTR_MAX / 2,
                                  .header_hash = (uint32_t)strtoul(text, &file, 16)};
        number = 1 + (mapping_parse_file(file, &mapping)
                          ? sampler_add_module(reported->sampler, process->pid, &mapping)
                          : 0);
        map_put(&reported->modules, name, number);
    }
    return number - 1;
}

struct module_location reported_location(struct reported_stacks *reported, const struct process *process,
                                         uint32_t place)
{
    struct wire_name name = arena_names_get(reported->names, place);
    if (name.category != WIRE_PLACE || name.file >= WIRE_NAMES)
        return (struct module_location){0};
    return (struct module_location){name.line, module_named(reported, process, name.file)};
}

uint32_t reported_stack(struct reported_stacks *reported, const struct process *process, const void *places,
                        size_t count)
{
    uint32_t copy[WIRE_MAX_STACK_DEPTH] = {0};
    count = MIN(count, COUNT_OF(copy));
    if (count)
        memcpy(copy, places, count * sizeof *copy);
    uint64_t hash = XXH3_64bits(copy, count * sizeof *copy);
    uint32_t stack = map_get(&reported->stacks, hash);
    if (stack)
        return stack;
    struct module_location calls[WIRE_MAX_STACK_DEPTH];
    size_t depth = 0;
    for (; depth < count && copy[depth]; depth++)
        calls[depth] = reported_location(reported, process, copy[depth]);
    stack = sampler_add_stack(reported->sampler, calls, depth, depth < count);
    reported->has_news = true;
    if (stack)
        map_put(&reported->stacks, hash, stack);
    return stack;
}

static uint32_t add_label(struct reported_stacks *reported, struct map *known, uint64_t key,
                          struct module_location variable, const char *text)
{
    uint32_t label = sampler_add_label(reported->sampler, variable, text);
    if (label)
        map_put(known, key, label);
    return label;
}

uint32_t reported_type(struct reported_stacks *reported, uint32_t name)
{
    name = name < WIRE_NAMES ? name : WIRE_OVERFLOW_NAME;
    uint32_t label = map_get(&reported->types, name);
    if (label)
        return label;
    char text[WIRE_MAX_NAME_BYTES + 1];
    arena_names_copy(reported->names, name, text);
    return add_label(reported, &reported->types, name, (struct module_location){0}, name ? text : "malloc");
}

uint32_t reported_lock(struct reported_stacks *reported, const struct process *process, uint32_t place,
                       const struct wire_lock *lock)
{
    /* No lock lies at an address as low as an id. */
    uint64_t key = place ? place % WIRE_NAMES : lock->address ^ (uint64_t)lock->kind << 63;
    uint32_t label = map_get(&reported->locks, key);
    if (!label && !place && reported->locks.count >= MAX_NAMED_LOCKS)
        label = map_get(&reported->locks, key = 0);
    if (label)
        return label;
    char text[64];
    snprintf(text, sizeof text, "%s at 0x%" PRIx64, lock->kind == WIRE_MUTEX ? "mutex" : "rwlock",
             lock->address);
    return add_label(reported, &reported->locks, key, reported_location(reported, process, place),
                     key ? text : "(too many locks)");
}

void reported_stacks_free(struct reported_stacks *reported)
{
    map_free(&reported->modules);
    map_free(&reported->stacks);
    map_free(&reported->types);
    map_free(&reported->locks);
}

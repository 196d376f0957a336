#include "record/stacks/stack_table.h"

#include "capture/model/model.h"

#include <xxhash.h>

static uint32_t location_number(struct stack_table *table, struct map *numbers, uint64_t key,
                                struct module_location place, const char *label)
{
    uint32_t number = map_get(numbers, key);
    if (!number && (number = stack_table_add_location(table))) {
        map_put(numbers, key, number);
        array_extend(&table->location_modules, (size_t)number + 1);
        table->location_modules.items[number] = place.module;
        namer_ask(table->namer, number, place, label);
    }
    return number;
}

/* Once the table is full, new stacks end at their last known caller. */
uint32_t stack_with_location(struct stack_table *table, uint32_t parent, uint32_t location)
{
    uint32_t number = trie_find(&table->stacks, parent, location);
    if (number || !location || table->stacks.count >= STACK_LIMIT)
        return number ? number : parent;
    return trie_add(&table->stacks, parent, location, (struct stack){parent, location});
}

uint32_t stack_with_label(struct stack_table *table, uint32_t parent, const char *label)
{
    return stack_with_location(
        table, parent,
        location_number(table, &table->label_numbers, (uintptr_t)label, (struct module_location){0}, label));
}

uint32_t stack_with_place(struct stack_table *table, uint32_t parent, struct module_location place)
{
    array_extend(&table->location_numbers, (size_t)place.module + 1);
    return stack_with_location(
        table, parent,
        location_number(table, &table->location_numbers.items[place.module], place.address, place, NULL));
}

uint64_t stack_hash_callers(const struct module_location *locations, struct unwind_result result)
{
    uint64_t hash = result.status == UNWIND_COMPLETE;
    for (size_t i = 1; i < result.count; i++)
        hash = XXH3_64bits_withSeed((uint64_t[]){locations[i].address, locations[i].module},
                                    sizeof(uint64_t[2]), hash);
    return hash;
}

uint32_t stack_of_unwound(struct stack_table *table, struct unwound_stack unwound)
{
    uint32_t callers = map_get(&table->stacks_by_hash, unwound.callers_hash);
    if (!callers) {
        callers = unwound.result.status == UNWIND_COMPLETE ? 0 : stack_with_label(table, 0, LABEL_CUT);
        for (size_t i = unwound.result.count; i > 1; i--)
            callers = stack_with_place(table, callers, unwound.locations[i - 1]);
        if (callers && table->stacks.count < STACK_LIMIT)
            map_put(&table->stacks_by_hash, unwound.callers_hash, callers);
    }
    return unwound.result.count ? stack_with_place(table, callers, unwound.locations[0]) : callers;
}

static bool is_generated(const struct stack_table *table, struct module_set *modules, uint32_t location)
{
    const struct module *module = location < table->location_modules.count
                                      ? module_set_get(modules, table->location_modules.items[location])
                                      : NULL;
    return module && module->kind == MODULE_JIT;
}

uint32_t stack_with_native_calls(struct stack_table *table, struct module_set *modules, uint32_t parent,
                                 uint32_t other)
{
    u32_array calls = {0};
    for (; other && !is_generated(table, modules, table->stacks.items[other].location);
         other = table->stacks.items[other].parent)
        array_push(&calls, table->stacks.items[other].location);
    while (other && calls.count)
        parent = stack_with_location(table, parent, calls.items[--calls.count]);
    array_free(&calls);
    return parent;
}

uint32_t stack_table_add_location(struct stack_table *table)
{
    return table->location_count + 1 < ID_LIMIT ? ++table->location_count : 0;
}

uint32_t stack_table_add_label(struct stack_table *table, struct module_location place, const char *label)
{
    if (!stack_table_add_location(table))
        return 0;
    array_push(&table->copied_labels, string_copy(label));
    namer_ask(table->namer, table->location_count, place, *array_last(&table->copied_labels));
    return table->location_count;
}

uint32_t stack_shared(const struct stack_table *table, uint32_t a, uint32_t b)
{
    uint32_t below[2] = {0};
    while (a != b) {
        uint32_t *later = a > b ? &a : &b;
        below[later == &b] = *later;
        *later = table->stacks.items[*later].parent;
    }
    /* One call leads to one function, though the two stand at different places in it. */
    return a && below[0] && below[1] ? below[0] : a;
}

void stack_table_hand_over(struct stack_table *table, struct sample_batch *batch)
{
    while (table->handed_over + 1 < table->stacks.count)
        array_push(&batch->stacks, table->stacks.items[++table->handed_over]);
}

void stack_table_free(struct stack_table *table)
{
    array_each (numbers, &table->location_numbers)
        map_free(numbers);
    array_free(&table->location_numbers);
    array_free(&table->location_modules);
    array_each (label, &table->copied_labels)
        free(*label);
    array_free(&table->copied_labels);
    trie_free(&table->stacks);
    map_free(&table->label_numbers);
    map_free(&table->stacks_by_hash);
}

#include "sampling/stack_table.h"

#include "capture/model.h"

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
    uint32_t number = map_get(&table->stack_numbers, map_key(parent, location));
    if (number || !location || table->stacks.count + 1 >= STACK_LIMIT)
        return number ? number : parent;
    array_push(&table->stacks, (struct stack){parent, location});
    map_put(&table->stack_numbers, map_key(parent, location), (uint32_t)table->stacks.count);
    return (uint32_t)table->stacks.count;
}

uint32_t stack_with_label(struct stack_table *table, uint32_t parent, const char *label)
{
    return stack_with_location(
        table, parent,
        location_number(table, &table->label_numbers, (uintptr_t)label, (struct module_location){0}, label));
}

uint32_t stack_of_unwound(struct stack_table *table, struct unwind_result result)
{
    uint32_t stack = result.status == UNWIND_COMPLETE ? 0 : stack_with_label(table, 0, LABEL_CUT);
    for (size_t i = result.count; i--;) {
        struct module_location place = table->unwound[i];
        array_extend(&table->location_numbers, (size_t)place.module + 1);
        stack = stack_with_location(
            table, stack,
            location_number(table, &table->location_numbers.items[place.module], place.address, place, NULL));
    }
    return stack;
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
    for (; other && !is_generated(table, modules, table->stacks.items[other - 1].location);
         other = table->stacks.items[other - 1].parent)
        array_push(&calls, table->stacks.items[other - 1].location);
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
        *later = table->stacks.items[*later - 1].parent;
    }
    /* One call leads to one function, though the two stand at different places in it. */
    return a && below[0] && below[1] ? below[0] : a;
}

void stack_table_hand_over(struct stack_table *table, struct findings *findings)
{
    for (; table->handed_over < table->stacks.count; table->handed_over++)
        array_push(&findings->stacks, table->stacks.items[table->handed_over]);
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
    array_free(&table->stacks);
    map_free(&table->stack_numbers);
    map_free(&table->label_numbers);
}

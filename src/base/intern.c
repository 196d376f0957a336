#include "base/intern.h"

#include <xxhash.h>

enum {
    PAGE_BYTES = 64 * 1024,
    FIRST_SLOTS = 64,
};

/* The slot of these bytes, or the free one that they would take. The table must have slots. */
static uint32_t *probe(const struct intern *table, uint32_t hash, const void *bytes, size_t length)
{
    size_t at = hash & table->mask;
    for (; table->slots[at]; at = (at + 1) & table->mask) {
        const struct intern_entry *entry = &table->entries.items[table->slots[at] - 1];
        if (entry->hash == hash && entry->length == length && !memcmp(entry->bytes, bytes, length))
            break;
    }
    return &table->slots[at];
}

static void grow(struct intern *table)
{
    size_t mask = table->slots ? 2 * table->mask + 1 : FIRST_SLOTS - 1;
    uint32_t *slots = memory_zeroed(mask + 1, sizeof *slots);
    for (uint32_t number = 1; number <= table->entries.count; number++) {
        size_t at = table->entries.items[number - 1].hash & mask;
        while (slots[at])
            at = (at + 1) & mask;
        slots[at] = number;
    }
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
}

static const char *keep(struct intern *table, const void *bytes, size_t length)
{
    if (table->page_used + length + 1 > table->page_bytes) {
        table->page_bytes = MAX(length + 1, PAGE_BYTES);
        table->page_used = 0;
        array_push(&table->pages, memory_resize(NULL, table->page_bytes, 1));
    }
    char *kept = *array_last(&table->pages) + table->page_used;
    memcpy(kept, bytes, length);
    kept[length] = '\0';
    table->page_used += length + 1;
    return kept;
}

uint32_t intern_bytes(struct intern *table, const void *bytes, size_t length)
{
    if (!length)
        return 0;
    if (2 * table->entries.count >= table->mask)
        grow(table);
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, length), *slot = probe(table, hash, bytes, length);
    if (!*slot) {
        array_push(&table->entries,
                   (struct intern_entry){keep(table, bytes, length), (uint32_t)length, hash});
        *slot = (uint32_t)table->entries.count;
    }
    return *slot;
}

uint32_t intern_string(struct intern *table, const char *text)
{
    return text ? intern_bytes(table, text, strlen(text)) : 0;
}

uint32_t intern_find(const struct intern *table, const char *text)
{
    size_t length = strlen(text);
    return table->slots ? *probe(table, (uint32_t)XXH3_64bits(text, length), text, length) : 0;
}

void intern_free(struct intern *table)
{
    array_each (page, &table->pages)
        free(*page);
    array_free(&table->pages);
    array_free(&table->entries);
    free(table->slots);
    *table = (struct intern){0};
}

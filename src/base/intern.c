#include "base/intern.h"

#include <xxhash.h>

enum {
    PAGE_BYTES = 64 * 1024
};

static uint32_t *find_slot(const struct intern *table, const void *bytes, size_t length, uint32_t hash)
{
    for (size_t at = hash & table->mask;; at = (at + 1) & table->mask) {
        if (!table->slots[at])
            return &table->slots[at];
        const struct intern_entry *entry = &table->entries.items[table->slots[at] - 1];
        if (entry->hash == hash && entry->length == length && !memcmp(entry->bytes, bytes, length))
            return &table->slots[at];
    }
}

static void grow_slots(struct intern *table)
{
    table->mask = table->slots ? table->mask * 2 + 1 : 63;
    free(table->slots);
    table->slots = memory_zeroed(table->mask + 1, sizeof *table->slots);
    uint32_t number = 0;
    array_each (entry, &table->entries)
        *find_slot(table, entry->bytes, entry->length, entry->hash) = ++number;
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
    if (!table->slots || table->entries.count * 2 > table->mask)
        grow_slots(table);
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, length);
    uint32_t *slot = find_slot(table, bytes, length, hash);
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
    return table->slots ? *find_slot(table, text, length, (uint32_t)XXH3_64bits(text, length)) : 0;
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

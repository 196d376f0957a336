/* Gives each distinct run of bytes a small number. Number 0 is always the empty one. */
#ifndef JUDDER_BASE_INTERN_H
#define JUDDER_BASE_INTERN_H

#include "base/map.h"
#include "base/memory.h"

struct intern_entry {
    const char *bytes;
    uint32_t length;
    uint32_t hash;
};

/* Zeroed, it is empty. */
struct intern {
    ARRAY(struct intern_entry) entries; /* entry i has number i + 1 */
    ARRAY(char *) pages;
    size_t page_used, page_bytes;
    uint32_t *slots; /* open-addressed: the numbers of entries, and 0 where free */
    size_t mask;
};

/* New contents get the next number: intern_count() as it was before the call. */
uint32_t intern_bytes(struct intern *table, const void *bytes, size_t length);
uint32_t intern_string(struct intern *table, const char *text);

/* Returns 0 when the text is not in the table. */
uint32_t intern_find(const struct intern *table, const char *text);

/* Zero-terminated, and valid until the table is freed. */
static inline const char *intern_text(const struct intern *table, uint32_t number)
{
    return number && number <= table->entries.count ? table->entries.items[number - 1].bytes : "";
}

static inline uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->entries.count + 1;
}

void intern_free(struct intern *table);

#endif

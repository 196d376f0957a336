#include "probe/names.h"

#include <string.h>

/* A scribbled chain could be a loop. Giving up early only costs a second id for the same name. */
enum {
    LONGEST_CHAIN = 64
};

uint32_t judder_text_length(const char *text, uint32_t limit)
{
    uint32_t length = text ? (uint32_t)strnlen(text, limit) : 0;
    for (int steps = 0; length && steps < 3 && ((uint8_t)text[length] & 0xc0) == 0x80; steps++)
        length--;
    return length;
}

static uint32_t find(const struct wire_arena *arena, uint32_t id, const struct wire_name *wanted,
                     const char *text)
{
    for (int steps = 0; id > WIRE_OVERFLOW_NAME && id < WIRE_NAMES && steps < LONGEST_CHAIN; steps++) {
        struct wire_name name = arena->names[id];
        const char *stored = wire_name_text(arena, &name);
        if (stored && name.length == wanted->length && name.line == wanted->line &&
            name.file == wanted->file && name.category == wanted->category &&
            !memcmp(stored, text, name.length))
            return id;
        id = name.next_in_bucket;
    }
    return 0;
}

/* Checked before adding, so that a full table's counter cannot wrap around. */
static bool reserve(_Atomic uint32_t *used, uint32_t amount, uint32_t capacity, uint32_t *start)
{
    if (atomic_load_explicit(used, memory_order_relaxed) > capacity - amount)
        return false;
    *start = atomic_fetch_add_explicit(used, amount, memory_order_relaxed);
    return *start <= capacity - amount;
}

static uint32_t intern(struct wire_arena *arena, struct wire_name name, const char *text)
{
    text = text ? text : "";
    name.length = judder_text_length(text, WIRE_MAX_NAME_BYTES);
    uint32_t hash = wire_hash(text, name.length) + name.line * 31 + name.file * 961;
    _Atomic uint32_t *bucket = &arena->name_buckets[hash % WIRE_NAME_BUCKETS];

    /* Pairs with the release below: who sees an id sees its name. */
    name.next_in_bucket = atomic_load_explicit(bucket, memory_order_acquire);
    uint32_t id = find(arena, name.next_in_bucket, &name, text);
    if (id)
        return id;
    if (!reserve(&arena->header.name_text_used, name.length, WIRE_NAME_TEXT_BYTES, &name.text_offset) ||
        !reserve(&arena->header.name_count, 1, WIRE_NAMES - WIRE_OVERFLOW_NAME - 1, &id))
        return WIRE_OVERFLOW_NAME;
    id += WIRE_OVERFLOW_NAME + 1;
    memcpy(arena->name_text + name.text_offset, text, name.length);
    do
        arena->names[id] = name;
    while (!atomic_compare_exchange_weak_explicit(bucket, &name.next_in_bucket, id, memory_order_acq_rel,
                                                  memory_order_acquire));
    return id;
}

uint32_t judder_name_of_text(const struct session *session, const char *text)
{
    return text ? intern(session->arena, (struct wire_name){0}, text) : 0;
}

uint32_t judder_name_of(const struct session *session, struct wire_name name, const char *text)
{
    return intern(session->arena, name, text);
}

uint32_t judder_name_of_site(const struct session *session, struct judder_site *site)
{
    /* Pairs with the release below, for threads that take the id from the site. */
    uint64_t id = __atomic_load_n(&site->cached, __ATOMIC_ACQUIRE) ^ session->epoch;
    if (id < WIRE_NAMES)
        return (uint32_t)id;
    struct wire_name place = {.file = judder_name_of_text(session, site->file),
                              .category = judder_name_of_text(session, site->category),
                              .line = site->line};
    id = intern(session->arena, place, site->name);
    if (site->category)
        __atomic_store_n(
            &site->gate,
            wire_category_bit(site->category, judder_text_length(site->category, WIRE_MAX_NAME_BYTES)),
            __ATOMIC_RELAXED);
    __atomic_store_n(&site->cached, session->epoch | id, __ATOMIC_RELEASE);
    return (uint32_t)id;
}

uint32_t judder_name_at_site(const struct session *session, struct judder_site *site, const char *text)
{
    return intern(session->arena, session->arena->names[judder_name_of_site(session, site)], text);
}

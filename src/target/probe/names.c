#include "target/probe/names.h"

#include <string.h>

enum {
    /* A scribbled chain could be a loop. Giving up early only costs a second id for the same name. */
    LONGEST_CHAIN = 64,
    /* The first so many names hang from as many buckets, so most programs map one window of those. */
    EARLY_BUCKETS = VIEW_WINDOW_BYTES / sizeof(uint32_t),
};

uint32_t judder_text_length(const char *text, uint32_t limit)
{
    uint32_t length = text ? (uint32_t)strnlen(text, limit) : 0;
    for (int steps = 0; length && steps < 3 && ((uint8_t)text[length] & 0xc0) == 0x80; steps++)
        length--;
    return length;
}

static inline uint32_t find(struct arena_view *view, const _Atomic uint32_t *bucket,
                            const struct wire_name *wanted, const char *text)
{
    /* Pairs with the release in add(): who sees an id sees its name. */
    uint32_t id = bucket ? atomic_load_explicit(bucket, memory_order_acquire) : 0;
    for (int steps = 0; id > WIRE_OVERFLOW_NAME && id < WIRE_NAMES && steps < LONGEST_CHAIN; steps++) {
        const struct wire_name *shared = VIEW_ITEM(view, names, id);
        if (!shared)
            return 0;
        struct wire_name name = *shared;
        if (name.length == wanted->length && name.line == wanted->line && name.file == wanted->file &&
            name.category == wanted->category && name.text_offset <= WIRE_NAME_TEXT_BYTES - name.length) {
            const char *stored = VIEW_ITEM(view, name_text, name.text_offset);
            if (stored && !memcmp(stored, text, name.length))
                return id;
        }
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

static uint32_t add(struct arena_view *view, _Atomic uint32_t *bucket, struct wire_name name,
                    const char *text)
{
    struct wire_header *header = &view->head->header;
    uint32_t id = atomic_load_explicit(&header->name_count, memory_order_relaxed) % WIRE_NAMES;
    uint32_t text_used =
        atomic_load_explicit(&header->name_text_used, memory_order_relaxed) % WIRE_NAME_TEXT_BYTES;
    /* A process that cannot map the ends of the table must not use it up by trying again and again. */
    if (!bucket || !VIEW_ITEM(view, names, id) || !VIEW_ITEM(view, name_text, text_used) ||
        !reserve(&header->name_text_used, name.length, WIRE_NAME_TEXT_BYTES, &name.text_offset) ||
        !reserve(&header->name_count, 1, WIRE_NAMES - WIRE_OVERFLOW_NAME - 1, &id))
        return WIRE_OVERFLOW_NAME;
    id += WIRE_OVERFLOW_NAME + 1;
    struct wire_name *shared = VIEW_ITEM(view, names, id);
    char *stored = VIEW_ITEM(view, name_text, name.text_offset);
    if (!shared || !stored)
        return WIRE_OVERFLOW_NAME;
    memcpy(stored, text, name.length);
    name.next_in_bucket = atomic_load_explicit(bucket, memory_order_acquire);
    do
        *shared = name;
    while (!atomic_compare_exchange_weak_explicit(bucket, &name.next_in_bucket, id, memory_order_acq_rel,
                                                  memory_order_acquire));
    return id;
}

__attribute__((noinline)) static uint32_t intern_late(struct arena_view *view, uint32_t hash,
                                                      struct wire_name name, const char *text)
{
    bool is_early =
        atomic_load_explicit(&view->head->header.name_count, memory_order_relaxed) < EARLY_BUCKETS;
    _Atomic uint32_t *bucket = VIEW_ITEM(
        view, name_buckets,
        is_early ? hash % EARLY_BUCKETS : EARLY_BUCKETS + hash % (WIRE_NAME_BUCKETS - EARLY_BUCKETS));
    uint32_t id = find(view, bucket, &name, text);
    return id ? id : add(view, bucket, name, text);
}

static uint32_t intern(struct arena_view *view, struct wire_name name, const char *text)
{
    text = text ? text : "";
    name.length = judder_text_length(text, WIRE_MAX_NAME_BYTES);
    uint32_t hash = wire_hash(text, name.length) + name.line * 31 + name.file * 961;
    uint32_t id = find(view, VIEW_ITEM(view, name_buckets, hash % EARLY_BUCKETS), &name, text);
    return id ? id : intern_late(view, hash, name, text);
}

uint32_t judder_name_of_text(const struct session *session, const char *text)
{
    return text ? intern(session->view, (struct wire_name){0}, text) : 0;
}

uint32_t judder_name_of(const struct session *session, struct wire_name name, const char *text)
{
    return intern(session->view, name, text);
}

__attribute__((noinline)) static uint32_t learn_site(const struct session *session, struct judder_site *site)
{
    struct wire_name place = {.file = judder_name_of_text(session, site->file),
                              .category = judder_name_of_text(session, site->category),
                              .line = site->line};
    uint32_t id = intern(session->view, place, site->name);
    if (site->category)
        __atomic_store_n(
            &site->gate,
            wire_category_bit(site->category, judder_text_length(site->category, WIRE_MAX_NAME_BYTES)),
            __ATOMIC_RELAXED);
    __atomic_store_n(&site->cached, session->epoch | id, __ATOMIC_RELEASE);
    return id;
}

uint32_t judder_name_of_site(const struct session *session, struct judder_site *site)
{
    /* Pairs with the release above, for threads that take the id from the site. */
    uint64_t id = __atomic_load_n(&site->cached, __ATOMIC_ACQUIRE) ^ session->epoch;
    return id < WIRE_NAMES ? (uint32_t)id : learn_site(session, site);
}

uint32_t judder_name_at_site(const struct session *session, struct judder_site *site, const char *text)
{
    const struct wire_name *place = VIEW_ITEM(session->view, names, judder_name_of_site(session, site));
    return place ? intern(session->view, *place, text) : WIRE_OVERFLOW_NAME;
}

#include "analysis/heap_peak.h"

#include "analysis/walk_entries.h"

void heap_replay(struct capture *capture, int64_t end_ns, const char *label,
                 void (*on_change)(void *context, const struct entry *entry, int64_t size), void *context)
{
    entry_array loaded = {0};
    int64_t size = 0;
    array_each (block, &capture_heap(capture)->blocks) {
        if (block->first_ns >= end_ns)
            continue;
        capture_load_entries(capture, block, &loaded);
        array_each (entry, &loaded) {
            if (entry->time_ns >= end_ns || !entry_has_label(capture, entry, label))
                continue;
            /* An allocation may have lain in a damaged block. */
            size = MAX(size + (entry_ends_block(entry) ? -entry->weight : entry->weight), 0);
            on_change(context, entry, size);
        }
    }
    array_free(&loaded);
}

struct holding {
    int64_t bytes, count;
};

/* A new peak copies nothing: each holder saves what it had when it next changes. */
struct holder {
    uint32_t track, stack, label;
    uint32_t next; /* of those with the same track and stack */
    struct holding now, at_peak;
    uint64_t saved_peak;
};

struct peak_search {
    const interval_array *windows;
    size_t windows_begun;
    ARRAY(struct holder) holders;
    struct map numbers;
    uint64_t peaks;
    int64_t size, peak_size, peak_ns;
};

static struct holder *holder_of(struct peak_search *search, const struct entry *entry)
{
    uint32_t first = map_get(&search->numbers, map_key(entry->track, entry->stack));
    for (uint32_t number = first; number; number = search->holders.items[number - 1].next)
        if (search->holders.items[number - 1].label == entry->label)
            return &search->holders.items[number - 1];
    array_push(&search->holders, (struct holder){entry->track, entry->stack, entry->label, .next = first});
    map_put(&search->numbers, map_key(entry->track, entry->stack), (uint32_t)search->holders.count);
    return array_last(&search->holders);
}

static void consider(struct peak_search *search, int64_t time_ns)
{
    if (search->size <= search->peak_size || !intervals_touch(search->windows, time_ns, time_ns))
        return;
    search->peaks++;
    search->peak_size = search->size;
    search->peak_ns = time_ns;
}

/* The heap may be largest as a window begins. */
static void begin_windows(struct peak_search *search, int64_t time_ns)
{
    const interval_array *windows = search->windows;
    while (search->windows_begun < windows->count &&
           windows->items[search->windows_begun].start_ns <= time_ns)
        consider(search, windows->items[search->windows_begun++].start_ns);
}

static void save_peak(const struct peak_search *search, struct holder *holder)
{
    if (holder->saved_peak != search->peaks)
        holder->at_peak = holder->now;
    holder->saved_peak = search->peaks;
}

static void take_change(void *context, const struct entry *entry, int64_t size)
{
    struct peak_search *search = context;
    begin_windows(search, entry->time_ns);
    struct holder *holder = holder_of(search, entry);
    int64_t sign = entry_ends_block(entry) ? -1 : 1;
    save_peak(search, holder);
    holder->now.bytes = MAX(holder->now.bytes + sign * entry->weight, 0);
    holder->now.count += sign * entry->count;
    search->size = size;
    consider(search, entry->time_ns);
}

void heap_find_peak(struct capture *capture, const interval_array *windows, const char *label,
                    entry_array *holders)
{
    struct peak_search search = {.windows = windows};
    heap_replay(capture, array_last(windows)->end_ns, label, take_change, &search);
    begin_windows(&search, INT64_MAX);
    array_each (holder, &search.holders) {
        save_peak(&search, holder);
        if (holder->at_peak.count > 0)
            array_push(holders,
                       (struct entry){search.peak_ns, holder->at_peak.bytes, holder->track, holder->stack,
                                      (uint32_t)MIN(holder->at_peak.count, UINT32_MAX),
                                      .state = STATE_ALLOCATED, .label = holder->label});
    }
    array_free(&search.holders);
    map_free(&search.numbers);
}

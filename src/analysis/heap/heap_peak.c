#include "analysis/heap/heap_peak.h"

#include "analysis/query/coverage.h"
#include "analysis/query/walk_entries.h"

void heap_replay(struct capture *capture, int64_t end_ns, const char *label,
                 void (*on_change)(void *context, const struct entry *entry, int64_t size), void *context)
{
    entry_array loaded = {0};
    int64_t size = 0;
    interval_array kept = {0};
    bool is_thinned = coverage_find_kept(capture, &kept);
    array_each (block, &capture_heap(capture)->blocks) {
        if (block->first_ns >= end_ns)
            continue;
        capture_load_entries(capture, block, &loaded);
        array_each (entry, &loaded) {
            if (entry->time_ns >= end_ns || !entry_has_label(capture, entry, label) ||
                (is_thinned && !intervals_touch(&kept, entry->born_ns, entry->born_ns)))
                continue;
            /* An allocation may have lain in a damaged block. */
            size = MAX(size + (entry_ends_block(entry) ? -entry->weight : entry->weight), 0);
            on_change(context, entry, size);
        }
    }
    array_free(&loaded);
    array_free(&kept);
}

struct holding {
    int64_t bytes, count;
};

/* A new peak copies nothing: each holder saves what it had when it next changes. */
struct holder {
    uint32_t track, stack, label;
    struct holding now, at_peak;
    uint64_t saved_peak;
};

static struct holder *holder_of(struct peak_search *search, const struct entry *entry)
{
    array_extend(&search->latest_holders, (size_t)entry->stack + 1);
    uint32_t *latest = &search->latest_holders.items[entry->stack];
    struct holder *holder = *latest ? &search->holders.items[*latest - 1] : NULL;
    if (holder && holder->track == entry->track && holder->label == entry->label)
        return holder;
    const uint32_t key[] = {entry->track, entry->stack, entry->label};
    *latest = intern_bytes(&search->numbers, key, sizeof key);
    if (*latest > search->holders.count)
        array_push(&search->holders, (struct holder){entry->track, entry->stack, .label = entry->label});
    return &search->holders.items[*latest - 1];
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

void peak_search_take(void *context, const struct entry *entry, int64_t size)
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

void peak_search_finish(struct peak_search *search, entry_array *holders)
{
    begin_windows(search, INT64_MAX);
    array_each (holder, &search->holders) {
        save_peak(search, holder);
        if (holder->at_peak.count > 0)
            array_push(holders,
                       (struct entry){search->peak_ns, holder->at_peak.bytes, holder->track, holder->stack,
                                      (uint32_t)MIN(holder->at_peak.count, UINT32_MAX),
                                      .state = STATE_ALLOCATED, .label = holder->label});
    }
    array_free(&search->holders);
    array_free(&search->latest_holders);
    intern_free(&search->numbers);
}

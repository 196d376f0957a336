#include "analysis/heap/heap_summary.h"

#include "analysis/heap/heap_peak.h"
#include "analysis/query/stack_paths.h"
#include "analysis/query/walk_entries.h"
#include "base/error.h"

#include <errno.h>

struct summing {
    struct heap_summary *summary;
    const struct selection *selection;
    struct peak_search peak;
    struct interval window; /* the latest that an entry fell in */
    size_t stretches_begun;
    struct map site_numbers;
};

static void add_to(struct heap_amount *amount, const struct entry *entry)
{
    amount->count += entry->count;
    amount->bytes += entry->weight;
}

static void begin_stretches(struct summing *summing, int64_t time_ns)
{
    struct heap_stretch *all = summing->summary->stretches.items;
    for (; summing->stretches_begun < summing->summary->stretches.count &&
           all[summing->stretches_begun].start_ns <= time_ns;
         summing->stretches_begun++)
        all[summing->stretches_begun].largest = all[summing->stretches_begun].last = summing->peak.size;
}

static bool is_selected(struct summing *summing, const struct entry *entry)
{
    const interval_array *windows = &summing->selection->windows;
    if (entry->time_ns < summing->window.start_ns || entry->time_ns >= summing->window.end_ns)
        summing->window = windows->items[intervals_first_after(windows, entry->time_ns)];
    return entry->time_ns >= summing->window.start_ns &&
           selection_has_track(summing->selection, entry->track);
}

static void take_change(void *context, const struct entry *entry, int64_t size)
{
    struct summing *summing = context;
    struct heap_summary *summary = summing->summary;
    begin_stretches(summing, entry->time_ns);
    peak_search_take(&summing->peak, entry, size);
    if (summing->stretches_begun) {
        struct heap_stretch *stretch = &summary->stretches.items[summing->stretches_begun - 1];
        stretch->largest = MAX(stretch->largest, size);
        stretch->last = size;
    }
    if ((entry->state == STATE_ALLOCATED || entry->state == STATE_FREED_AT_ONCE) &&
        is_selected(summing, entry))
        add_to(entry->state == STATE_ALLOCATED ? &summary->allocated : &summary->temporary, entry);
}

static void add_to_site(struct summing *summing, heap_site_array *sites, struct heap_amount *sum,
                        const struct entry *entry)
{
    if (!selection_has_track(summing->selection, entry->track))
        return;
    uint32_t site = stack_own_site(summing->selection->capture, entry->stack);
    if (!map_get(&summing->site_numbers, site)) {
        array_push(sites, (struct heap_site){.site = site});
        map_put(&summing->site_numbers, site, (uint32_t)sites->count);
    }
    add_to(&sites->items[map_get(&summing->site_numbers, site) - 1].amount, entry);
    add_to(sum, entry);
}

static int compare_sites(const void *first, const void *second)
{
    const struct heap_site *a = first, *b = second;
    return a->amount.bytes != b->amount.bytes ? COMPARE(b->amount.bytes, a->amount.bytes)
                                              : COMPARE(a->site, b->site);
}

static void take_leak(void *context, const struct entry *entry, uint32_t zone)
{
    struct summing *summing = context;
    (void)zone;
    add_to_site(summing, &summing->summary->leakers, &summing->summary->leaked, entry);
}

static void take_growth(void *context, const struct entry *entry, uint32_t zone)
{
    const struct summing *summing = context;
    bool is_free = entry_ends_block(entry);
    if (!selection_has_track(summing->selection, is_free ? entry->other_track : entry->track))
        return;
    array_extend(&summing->summary->growths, (size_t)zone + 1);
    struct zone_growth *growth = &summing->summary->growths.items[zone];
    *(is_free ? &growth->freed : &growth->allocated) += entry->weight;
    growth->self += is_free ? -entry->weight : entry->weight;
}

static int compare_growths(const void *first, const void *second)
{
    const struct zone_growth *a = first, *b = second;
    return llabs(a->self) != llabs(b->self) ? COMPARE(llabs(b->self), llabs(a->self))
                                            : COMPARE(a->path, b->path);
}

static void sum_growths(struct heap_summary *summary)
{
    struct zone_growth *growths = summary->growths.items;
    size_t kept = 0;
    for (size_t path = summary->growths.count; path-- > 1;) {
        struct zone_growth *parent = &growths[summary->zones.all.items[path].parent];
        parent->allocated += growths[path].allocated;
        parent->freed += growths[path].freed;
        growths[path].path = (uint32_t)path;
    }
    array_each (growth, &summary->growths)
        if (growth->path && (growth->allocated || growth->freed))
            growths[kept++] = *growth;
    summary->growths.count = kept;
    array_sort(&summary->growths, compare_growths);
}

int heap_summarize(struct heap_summary *summary, const struct selection *selection, size_t stretches)
{
    struct capture *capture = selection->capture;
    const interval_array *windows = &selection->windows;
    if (!capture_heap(capture))
        return fail(-ENOENT, "%s holds no allocations; record with --alloc", capture->path);
    *summary = (struct heap_summary){0};
    paths_start(&summary->zones, capture);
    if (!windows->count)
        return 0;
    int64_t start_ns = windows->items[0].start_ns, end_ns = array_last(windows)->end_ns;
    double length_ns = (double)(MIN(end_ns, capture->duration_ns) - start_ns);
    for (size_t i = 0; length_ns > 0 && i < stretches; i++)
        array_push(&summary->stretches,
                   (struct heap_stretch){.start_ns = start_ns +
                                                     (int64_t)(length_ns * (double)i / (double)stretches)});

    struct summing summing = {summary, selection, .peak.windows = windows};
    entry_array holders = {0};
    heap_replay(capture, end_ns, selection->query->label, take_change, &summing);
    begin_stretches(&summing, INT64_MAX);
    peak_search_finish(&summing.peak, &holders);
    summary->peak_ns = summing.peak.peak_ns;
    array_each (holder, &holders)
        add_to_site(&summing, &summary->holders, &summary->peak, holder);
    array_free(&holders);
    map_free(&summing.site_numbers);

    struct entry_walk walk = {capture,
                              &capture->heap_views[HEAP_LEAKS],
                              windows,
                              .on_entry = take_leak,
                              .context = &summing,
                              .label = selection->query->label};
    walk_entries(&walk);
    map_free(&summing.site_numbers);
    array_sort(&summary->holders, compare_sites);
    array_sort(&summary->leakers, compare_sites);

    walk.series = capture_has_zones(capture) ? capture_heap(capture) : NULL;
    walk.zones = &summary->zones;
    walk.on_entry = walk.on_free = take_growth;
    walk_entries(&walk);
    sum_growths(summary);
    return 0;
}

void heap_summary_free(struct heap_summary *summary)
{
    array_free(&summary->holders);
    array_free(&summary->leakers);
    array_free(&summary->stretches);
    array_free(&summary->growths);
    paths_free(&summary->zones);
}

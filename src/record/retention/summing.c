#include "record/retention/summing.h"

#include "base/units.h"
#include "capture/codec/records.h"
#include "capture/read/series_reader.h"

/* A killed recorder takes the latest sums with it. They are an eighth of the run at most, within these
 * bounds. */
#define SHORTEST_PERIOD_NS SECOND_NS
#define LONGEST_PERIOD_NS (60 * SECOND_NS)

#define SPAN_PATIENCE_NS (2 * SECOND_NS)

enum {
    MAX_WAITING_SPANS = 1 << 16
};

struct open_row {
    int64_t start_ns, end_ns;
    uint32_t number;
};

/* Each track keeps its outermost zones under a parent of its own, which has no row. */
static inline uint32_t zone_number(struct summing *summing, uint32_t track, uint32_t parent, uint32_t site)
{
    return trie_child(&summing->zones, parent ? parent : UINT32_MAX - track, site,
                      (struct total_row){.of = {parent, track, .site = site}});
}

static inline bool is_frame(const struct summing *summing, uint32_t frame_text, uint32_t site)
{
    return frame_text && capture_site(summing->known, site).name == frame_text;
}

static void add_frame(struct summing *summing, enum event_kind kind, uint32_t track, int64_t start_ns,
                      int64_t end_ns)
{
    array_push(&summing->frame_zones, (struct event){kind, track, start_ns, end_ns - start_ns,
                                                     .value = kind == EVENT_MARK ? MARK_ZONE : 0});
}

static void sum_zones(struct summing *summing, struct block_buffers *buffers, const struct block *block)
{
    struct zone_decoder started;
    struct cursor wide;
    if (!zone_decoder_start(&started, &wide, block, &buffers->contents, &buffers->open))
        return;
    const uint32_t track = block->track, frame_text = intern_find(&summing->known->texts, "frame");
    array_extend(&summing->open, buffers->open.count + started.count + 1);
    struct open_row *const root = summing->open.items, *open = root;
    root->number = 0;
    array_each (zone, &buffers->open) {
        open[1] =
            (struct open_row){zone->start, .number = zone_number(summing, track, open->number, zone->site)};
        open++;
    }
    for (struct zone_decoder decoder = started; decoder.at < decoder.count;) {
        int64_t before_ns = decoder.time_ns;
        uint32_t operation = zone_decoder_next(&decoder);
        struct total_row *row = open->number ? &summing->zones.items[open->number] : NULL;
        if (row)
            row->amount += decoder.time_ns - before_ns;
        if (operation >= FIRST_SITE) {
            open[1].start_ns = decoder.time_ns;
            open[1].number = zone_number(summing, track, open->number, operation);
            summing->zones.items[(++open)->number].count++;
        } else if (row && operation == ZONE_CUT) {
            row->unfinished++;
            open--;
        } else if (row) {
            int64_t duration_ns = decoder.time_ns - open--->start_ns;
            total_add_calls(row, 1, duration_ns, duration_ns, duration_ns);
            if (is_frame(summing, frame_text, row->of.site))
                add_frame(summing, EVENT_MARK, track, decoder.time_ns - duration_ns, decoder.time_ns);
        }
    }
    for (; open > root; open--)
        if (is_frame(summing, frame_text, summing->zones.items[open->number].of.site))
            add_frame(summing, EVENT_FRAME_OPEN, track, open->start_ns, open->start_ns);
}

static struct total_row *row_of(struct tally *tally, const struct entry *entry)
{
    uint32_t number = tally_number(tally, (struct total_key){0, entry->track, 0, entry->stack, entry->state,
                                                             entry->label, entry->other_track});
    return &tally->rows.items[number - 1];
}

static void add_calls(struct total_row *row, const struct entry *entry)
{
    int64_t each = entry->count > 1 ? entry->weight / (int64_t)entry->count : entry->weight;
    total_add_calls(row, (int64_t)entry->count, entry->weight, each, each);
}

static void end_long_wait(struct tally *tally, struct entry *wait)
{
    if (wait->count)
        add_calls(row_of(tally, wait), wait);
    wait->count = 0;
}

static void sum_entries(struct summing *summing, const entry_array *entries, uint16_t series)
{
    array_extend(&summing->tallies, (size_t)series + 1);
    struct tally *tally = &summing->tallies.items[series];
    array_extend(&summing->long_waits, (size_t)series + 1);
    entry_array *long_waits = &summing->long_waits.items[series];
    array_each (entry, entries) {
        struct total_row *row = row_of(tally, entry);
        row->count += (int64_t)entry_calls(entry);
        row->amount += entry->weight;
        if (entry_may_go_on(&summing->known->series.items[series - 1].is, entry)) {
            array_extend(long_waits, entry->track + 1);
            end_long_wait(tally, &long_waits->items[entry->track]);
            long_waits->items[entry->track] = *entry;
        } else if (entry_calls(entry)) {
            add_calls(row, entry);
        } else if (entry->track < long_waits->count) {
            struct entry *wait = &long_waits->items[entry->track];
            wait->weight += wait->time_ns + wait->weight == entry->time_ns ? entry->weight : 0;
        }
    }
}

static void end_long_waits(struct summing *summing, int64_t before_ns)
{
    array_each (of_series, &summing->long_waits)
        array_each (wait, of_series)
            if (wait->time_ns + wait->weight < before_ns)
                end_long_wait(&summing->tallies.items[of_series - summing->long_waits.items], wait);
}

static int parents_first(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    return a->track != b->track       ? COMPARE(a->track, b->track)
           : a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                      : COMPARE(b->duration_ns, a->duration_ns);
}

/* As in a report, a span's parent is the latest one that contains it and has no other child at the time. An
 * open row's start is where its latest child ended. */
static void sum_span(struct summing *summing, const struct event *span)
{
    int64_t end_ns = span->time_ns + span->duration_ns;
    while (summing->open.count && array_last(&summing->open)->end_ns <= span->time_ns)
        summing->open.count--;
    uint32_t parent = 0;
    for (size_t at = summing->open.count; at-- && !parent;) {
        struct open_row *open = &summing->open.items[at];
        if (open->end_ns >= end_ns && open->start_ns <= span->time_ns) {
            parent = open->number;
            open->start_ns = end_ns;
            summing->zones.items[parent].amount -= span->duration_ns;
        }
    }
    uint32_t number = zone_number(summing, span->track, parent, span->subject);
    struct total_row *row = &summing->zones.items[number];
    row->count++;
    row->amount += span->duration_ns;
    row->unfinished += span->kind != EVENT_SPAN;
    if (span->kind == EVENT_SPAN)
        total_add_calls(row, 1, span->duration_ns, span->duration_ns, span->duration_ns);
    if (summing->known->tracks.items[span->track].is.kind == TRACK_SPANS && summing->open.count < 1024)
        array_push(&summing->open, (struct open_row){span->time_ns, end_ns, number});
}

/* Sums the spans that began before `until_ns`, with all inside them. */
static void sum_spans(struct summing *summing, int64_t until_ns)
{
    array_sort(&summing->spans, parents_first);
    size_t kept = 0;
    uint32_t track = 0;
    array_each (span, &summing->spans) {
        summing->open.count = span->track == track ? summing->open.count : 0;
        track = span->track;
        if (span->time_ns < until_ns ||
            (summing->open.count && span->time_ns + span->duration_ns <= summing->open.items->end_ns))
            sum_span(summing, span);
        else
            summing->spans.items[kept++] = *span;
    }
    summing->spans.count = kept;
}

static void take_spans(struct summing *summing, const event_array *spans)
{
    uint32_t frame_text = intern_find(&summing->known->texts, "frame");
    array_each (span, spans) {
        array_push(&summing->spans, *span);
        if (span->kind == EVENT_SPAN && is_frame(summing, frame_text, span->subject))
            add_frame(summing, EVENT_MARK, span->track, span->time_ns, span->time_ns + span->duration_ns);
    }
    if (summing->spans.count > MAX_WAITING_SPANS)
        sum_spans(summing, INT64_MAX);
}

void summing_take(struct summing *summing, struct block_buffers *buffers, const struct raw_block *block)
{
    const struct block *header = &block->header;
    if (header->type == BLOCK_NOTES ||
        !block_unpack(&buffers->contents, block->payload, header->payload_bytes))
        return;
    if (header->type == BLOCK_ZONES) {
        sum_zones(summing, buffers, header);
    } else if (header->type == BLOCK_SPANS) {
        records_get_events(&buffers->contents, &buffers->events);
        take_spans(summing, &buffers->events);
    } else {
        capture_decode_entries(summing->known, header, &buffers->contents, &buffers->entries);
        sum_entries(summing, &buffers->entries, header->series);
    }
}

void summing_write(struct summing *summing, int64_t now_ns, bool is_end, struct thinned_writer *thinned)
{
    bool is_due =
        is_end || now_ns - summing->since_ns >= MIN(MAX(now_ns / 8, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
    is_due |= summing->zones.count > TALLY_BLOCK_ROWS / 2;
    array_each (tally, &summing->tallies)
        is_due |= tally->rows.count >= TALLY_BLOCK_ROWS / 2;
    if (!is_due)
        return;
    sum_spans(summing, is_end ? INT64_MAX : now_ns - SPAN_PATIENCE_NS);
    end_long_waits(summing, is_end ? INT64_MAX : now_ns - 4 * MIN_FIRST_PART_NS);
    trie_start(&summing->zones);
    tally_write(&(total_row_array){summing->zones.items + 1, summing->zones.count - 1, 0}, 0,
                summing->since_ns, now_ns, thinned);
    trie_free(&summing->zones);
    array_each (tally, &summing->tallies) {
        tally_write(&tally->rows, (uint16_t)(tally - summing->tallies.items), summing->since_ns, now_ns,
                    thinned);
        tally_free(tally);
    }
    summing->since_ns = now_ns;
}

void summing_free(struct summing *summing)
{
    array_each (tally, &summing->tallies)
        tally_free(tally);
    array_free(&summing->tallies);
    trie_free(&summing->zones);
    array_each (of_series, &summing->long_waits)
        array_free(of_series);
    array_free(&summing->long_waits);
    array_free(&summing->open);
    array_free(&summing->spans);
    array_free(&summing->frame_zones);
}

#include "formats/sorter.h"

#include "base/error.h"
#include "formats/output.h"

#include <errno.h>
#include <unistd.h>

enum {
    RUN_BYTES = 24 << 20,
    READ_BYTES = 32 * 1024,
};

/* In the file, each is followed by its payload: the fields, the text and padding. */
struct sort_item {
    struct sort_key key;
    uint32_t at; /* in `payloads` */
    uint32_t field_bytes : 12, text_bytes : 20;
};

struct run {
    int64_t offset, end;
    byte_array buffer;
    size_t at;
};

static size_t payload_bytes(const struct sort_item *item)
{
    return ((size_t)item->field_bytes + item->text_bytes + 7) & ~(size_t)7;
}

static inline bool comes_before(const struct sort_item *first, const struct sort_item *second)
{
    const struct sort_key *a = &first->key, *b = &second->key;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    return a->duration_ns != b->duration_ns ? a->duration_ns > b->duration_ns : a->order < b->order;
}

/* Merges two sorted halves. Files are mostly in order, so the ends that are in place stay untouched. */
static void merge(struct sort_item *start, struct sort_item *middle, const struct sort_item *end,
                  struct sort_item *spare)
{
    struct sort_item *to = middle;
    while (to > start && comes_before(middle, to - 1))
        to--;
    const struct sort_item *left = spare, *left_end = mempcpy(spare, to, (size_t)(middle - to) * sizeof *to);
    while (left < left_end)
        *to++ = middle < end && comes_before(middle, left) ? *middle++ : *left++;
}

static void sort_items(struct sorter *sorter)
{
    size_t count = sorter->items.count;
    struct sort_item *items = sorter->items.items;
    array_reserve(&sorter->spare, count);
    for (size_t width = 1; width < count; width *= 2)
        for (size_t at = 0; at + width < count; at += 2 * width)
            merge(items + at, items + at + width, items + MIN(at + 2 * width, count), sorter->spare.items);
}

static void spill(struct sorter *sorter)
{
    int fd = sorter->file || sorter->error ? 0 : temporary_file();
    if (fd < 0)
        sorter->error = -fd;
    else if (!sorter->file && !sorter->error && !(sorter->file = fdopen(fd, "w+")))
        abort();
    if (!sorter->error) {
        sort_items(sorter);
        byte_array batch = {0};
        array_each (item, &sorter->items) {
            bytes_append(&batch, item, sizeof *item);
            bytes_append(&batch, sorter->payloads.items + item->at, payload_bytes(item));
            if (batch.count >= (size_t)8 * READ_BYTES || item == array_last(&sorter->items)) {
                fwrite(batch.items, 1, batch.count, sorter->file);
                batch.count = 0;
            }
        }
        sorter->error = fflush(sorter->file) || ferror(sorter->file) ? errno : 0;
        array_push(&sorter->run_ends, ftello(sorter->file));
        array_free(&batch);
    }
    sorter->items.count = sorter->payloads.count = 0;
}

void sorter_add(struct sorter *sorter, struct sort_key key, const void *fields, size_t field_bytes,
                struct chars text)
{
    struct sort_item item = {key, (uint32_t)sorter->payloads.count, field_bytes, text.length};
    array_push(&sorter->items, item);
    sorter->payloads.count += payload_bytes(&item);
    array_reserve(&sorter->payloads, sorter->payloads.count);
    memset(sorter->payloads.items + sorter->payloads.count - 8, 0, 8);
    uint8_t *end = mempcpy(sorter->payloads.items + item.at, fields, field_bytes);
    if (text.length)
        memcpy(end, text.at, text.length);
    sorter->count++;
    if (sorter->items.count * sizeof item + sorter->payloads.count >=
        (sorter->run_bytes ? sorter->run_bytes : RUN_BYTES))
        spill(sorter);
}

static const struct sort_item *head_of(const struct run *run)
{
    return (const void *)(run->buffer.items + run->at);
}

static bool buffer_at_least(struct sorter *sorter, struct run *run, size_t least)
{
    size_t kept = run->buffer.count - run->at;
    if (kept >= least)
        return true;
    size_t wanted = MIN(MAX(least, READ_BYTES), (size_t)(run->end - run->offset));
    array_reserve(&run->buffer, kept + wanted);
    memmove(run->buffer.items, run->buffer.items + run->at, kept);
    if (pread(fileno(sorter->file), run->buffer.items + kept, wanted, run->offset) != (ssize_t)wanted)
        sorter->error = EIO;
    *run = (struct run){run->offset + (int64_t)wanted, run->end, run->buffer, 0};
    run->buffer.count = kept + wanted;
    return wanted && !sorter->error;
}

static bool load_head(struct sorter *sorter, struct run *run)
{
    return buffer_at_least(sorter, run, sizeof(struct sort_item)) &&
           buffer_at_least(sorter, run, sizeof(struct sort_item) + payload_bytes(head_of(run)));
}

static void sift_down(struct run **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(head_of(heap[child + 1]), head_of(heap[child]));
        if (!comes_before(head_of(heap[child]), head_of(heap[at])))
            break;
        array_swap(&heap[at], &heap[child]);
    }
}

static bool give(const struct sort_item *item, const void *payload, sorted_visitor *visit, void *context)
{
    return visit(context, &item->key, payload,
                 (struct chars){(const char *)payload + item->field_bytes, item->text_bytes});
}

static void merge_runs(struct sorter *sorter, sorted_visitor *visit, void *context)
{
    size_t run_count = sorter->run_ends.count, count = 0;
    struct run *runs = memory_zeroed(run_count, sizeof *runs);
    struct run **heap = memory_zeroed(run_count, sizeof(struct run *));
    for (size_t i = 0; i < run_count; i++) {
        runs[i] = (struct run){.offset = i ? runs[i - 1].end : 0, .end = sorter->run_ends.items[i]};
        if (load_head(sorter, &runs[i]))
            heap[count++] = &runs[i];
    }
    for (size_t at = count / 2; at--;)
        sift_down(heap, count, at);
    while (count && !sorter->error && give(head_of(*heap), head_of(*heap) + 1, visit, context)) {
        heap[0]->at += sizeof(struct sort_item) + payload_bytes(head_of(*heap));
        if (!load_head(sorter, *heap))
            *heap = heap[--count];
        sift_down(heap, count, 0);
    }
    for (size_t i = 0; i < run_count; i++)
        array_free(&runs[i].buffer);
    free(heap);
    free(runs);
}

int sorter_drain(struct sorter *sorter, sorted_visitor *visit, void *context)
{
    if (sorter->file || sorter->error) {
        spill(sorter);
        array_free(&sorter->items);
        array_free(&sorter->spare);
        array_free(&sorter->payloads);
        merge_runs(sorter, visit, context);
    }
    sort_items(sorter);
    array_each (item, &sorter->items)
        if (!give(item, sorter->payloads.items + item->at, visit, context))
            break;
    int error = sorter->error;
    sorter_free(sorter);
    return error ? fail(-error, "cannot sort in a temporary file: %s; set TMPDIR to a folder with room",
                        strerror(error))
                 : 0;
}

void sorter_free(struct sorter *sorter)
{
    if (sorter->file)
        fclose(sorter->file);
    array_free(&sorter->items);
    array_free(&sorter->spare);
    array_free(&sorter->payloads);
    array_free(&sorter->run_ends);
    *sorter = (struct sorter){.run_bytes = sorter->run_bytes};
}

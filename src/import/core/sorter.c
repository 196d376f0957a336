#include "import/core/sorter.h"

#include "base/error.h"
#include "import/core/output.h"

#include <errno.h>
#include <unistd.h>

enum {
    RUN_BYTES = 24 << 20,
    READ_BYTES = 32 * 1024,
    LONGEST_PACKED_ITEM = 5 * 10,
};

/* Its payload is the fields, the text and padding. */
struct sort_item {
    struct sort_key key;
    uint32_t at; /* in `payloads` */
    uint32_t field_bytes : 12, text_bytes : 20;
};

struct run {
    int64_t offset, end;
    byte_array buffer;
    size_t at; /* of the head's payload */
    struct sort_item head;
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

/* A third of the plain size, which spares the kernel most of its work on the file's pages. */
static void pack_item(byte_array *to, const struct sort_item *item, struct sort_key before)
{
    bytes_put(to, (uint64_t)item->key.time_ns - (uint64_t)before.time_ns);
    bytes_put(to, fold_sign(item->key.duration_ns));
    bytes_put(to, fold_sign((int64_t)(item->key.order - before.order)));
    bytes_put(to, item->field_bytes);
    bytes_put(to, item->text_bytes);
}

/* `item` holds the one before. */
static void unpack_item(struct cursor *from, struct sort_item *item)
{
    item->key.time_ns = (int64_t)((uint64_t)item->key.time_ns + cursor_get(from));
    item->key.duration_ns = unfold_sign(cursor_get(from));
    item->key.order += (uint64_t)unfold_sign(cursor_get(from));
    item->field_bytes = cursor_get(from);
    item->text_bytes = cursor_get(from);
}

static void spill(struct sorter *sorter)
{
    int fd = sorter->file || sorter->error ? 0 : temporary_file();
    if (fd < 0)
        sorter->error = -fd;
    else if (!sorter->file && !sorter->error)
        sorter->file = memory_require(fdopen(fd, "w+"));
    if (!sorter->error) {
        sort_items(sorter);
        byte_array batch = {0};
        array_each (item, &sorter->items) {
            pack_item(&batch, item, item == sorter->items.items ? (struct sort_key){0} : item[-1].key);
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

/* Or all that the run has left. */
static void buffer_at_least(struct sorter *sorter, struct run *run, size_t least)
{
    size_t kept = run->buffer.count - run->at;
    if (kept >= least || run->offset == run->end)
        return;
    size_t wanted = MIN(MAX(least, READ_BYTES), (size_t)(run->end - run->offset));
    array_reserve(&run->buffer, kept + wanted);
    memmove(run->buffer.items, run->buffer.items + run->at, kept);
    if (pread(fileno(sorter->file), run->buffer.items + kept, wanted, run->offset) != (ssize_t)wanted)
        sorter->error = EIO;
    run->offset += (int64_t)wanted;
    run->at = 0;
    run->buffer.count = kept + wanted;
}

static bool load_head(struct sorter *sorter, struct run *run)
{
    buffer_at_least(sorter, run, LONGEST_PACKED_ITEM);
    if (run->at == run->buffer.count || sorter->error)
        return false;
    struct cursor packed = {.at = run->buffer.items + run->at, .left = run->buffer.count - run->at};
    unpack_item(&packed, &run->head);
    run->at = run->buffer.count - packed.left;
    buffer_at_least(sorter, run, payload_bytes(&run->head));
    return !sorter->error;
}

static void sift_down(struct run **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1]->head, &heap[child]->head);
        if (!comes_before(&heap[child]->head, &heap[at]->head))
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
    while (count && !sorter->error) {
        struct run *run = *heap;
        sorter->payloads.count = 0; /* a copy, for the sake of its alignment */
        bytes_append(&sorter->payloads, run->buffer.items + run->at, payload_bytes(&run->head));
        run->at += sorter->payloads.count;
        if (!give(&run->head, sorter->payloads.items, visit, context))
            break;
        if (!load_head(sorter, run))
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

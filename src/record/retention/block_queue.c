#include "night/inbox.h"

#include "night/sift.h"

static void note_dropped(struct event *dropped, const struct block *block)
{
    int64_t end_ns = MAX(dropped->time_ns + dropped->duration_ns, block->last_ns);
    dropped->kind = EVENT_DROPPED;
    dropped->time_ns = dropped->value ? MIN(dropped->time_ns, block->first_ns) : block->first_ns;
    dropped->duration_ns = end_ns - dropped->time_ns;
    dropped->value += MAX(block->count, 1);
}

int inbox_put(void *context, const uint8_t *bytes, size_t length)
{
    struct inbox *inbox = context;
    pthread_mutex_lock(&inbox->lock);
    while (inbox->is_lossless && inbox->blocks.count >= inbox->most_bytes && !inbox->error)
        pthread_cond_wait(&inbox->has_changed, &inbox->lock);
    bool is_full = inbox->blocks.count >= inbox->most_bytes;
    struct block block;
    for (const uint8_t *end = bytes + length; bytes < end && block_decode_header(bytes, &block);
         bytes += BLOCK_HEADER_BYTES + block.payload_bytes) {
        if (is_full && block_is_detail(&block))
            note_dropped(&inbox->dropped, &block);
        else
            bytes_append(&inbox->blocks, bytes, BLOCK_HEADER_BYTES + block.payload_bytes);
    }
    int error = inbox->error;
    pthread_cond_broadcast(&inbox->has_changed);
    pthread_mutex_unlock(&inbox->lock);
    return error;
}

bool inbox_take(struct inbox *inbox, byte_array *blocks, struct event *dropped)
{
    pthread_mutex_lock(&inbox->lock);
    while (!inbox->blocks.count && !inbox->is_closed)
        pthread_cond_wait(&inbox->has_changed, &inbox->lock);
    blocks->count = 0;
    array_swap(blocks, &inbox->blocks);
    *dropped = inbox->dropped;
    inbox->dropped = (struct event){0};
    pthread_cond_broadcast(&inbox->has_changed);
    pthread_mutex_unlock(&inbox->lock);
    return blocks->count;
}

void inbox_close(struct inbox *inbox, int error)
{
    pthread_mutex_lock(&inbox->lock);
    inbox->is_closed = true;
    inbox->error = error ? error : inbox->error;
    pthread_cond_broadcast(&inbox->has_changed);
    pthread_mutex_unlock(&inbox->lock);
}

#include "record/retention/block_queue.h"

#include "capture/filter/thinning.h"

static void note_dropped(struct event *dropped, const struct block *block)
{
    int64_t end_ns = MAX(dropped->time_ns + dropped->duration_ns, block->last_ns);
    dropped->kind = EVENT_DROPPED;
    dropped->time_ns = dropped->value ? MIN(dropped->time_ns, block->first_ns) : block->first_ns;
    dropped->duration_ns = end_ns - dropped->time_ns;
    dropped->value += MAX(block->count, 1);
}

int block_queue_put(void *context, const uint8_t *bytes, size_t length)
{
    struct block_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (queue->is_lossless && queue->blocks.count >= queue->most_bytes && !queue->error)
        pthread_cond_wait(&queue->has_changed, &queue->lock);
    bool is_full = queue->blocks.count >= queue->most_bytes;
    struct block block;
    for (const uint8_t *end = bytes + length; bytes < end && block_decode_header(bytes, &block);
         bytes += BLOCK_HEADER_BYTES + block.payload_bytes) {
        if (is_full && block_is_detail(&block))
            note_dropped(&queue->dropped, &block);
        else
            bytes_append(&queue->blocks, bytes, BLOCK_HEADER_BYTES + block.payload_bytes);
    }
    int error = queue->error;
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
    return error;
}

bool block_queue_take(struct block_queue *queue, byte_array *blocks, struct event *dropped)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->blocks.count && !queue->is_closed)
        pthread_cond_wait(&queue->has_changed, &queue->lock);
    blocks->count = 0;
    array_swap(blocks, &queue->blocks);
    *dropped = queue->dropped;
    queue->dropped = (struct event){0};
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
    return blocks->count;
}

void block_queue_close(struct block_queue *queue, int error)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    queue->error = error ? error : queue->error;
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

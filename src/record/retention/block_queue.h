/* Carries the full recording from the thread that drains the program to the one that thins it, so that
 * neither a slow disk nor a compaction holds up the first. */
#ifndef JUDDER_RECORD_RETENTION_BLOCK_QUEUE_H
#define JUDDER_RECORD_RETENTION_BLOCK_QUEUE_H

#include "capture/codec/block.h"
#include "capture/model/model.h"

#include <pthread.h>

struct block_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    size_t most_bytes;
    bool is_lossless; /* when it is full, it waits rather than drops detail */
    byte_array blocks;
    struct event dropped;
    bool is_closed;
    int error; /* of the taker, which takes no more */
};

/* A writer's sink, whose context is the queue. */
int block_queue_put(void *context, const uint8_t *bytes, size_t length);

/* Waits for blocks, and swaps them for `blocks`. Returns false once it is closed and empty. */
bool block_queue_take(struct block_queue *queue, byte_array *blocks, struct event *dropped);

/* By either side. */
void block_queue_close(struct block_queue *queue, int error);

#endif

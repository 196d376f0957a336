/* Carries the full recording from the thread that drains the program to the one that thins it, so that
 * neither a slow disk nor a compaction holds up the first. */
#ifndef JUDDER_NIGHT_INBOX_H
#define JUDDER_NIGHT_INBOX_H

#include "capture/block.h"
#include "capture/model.h"

#include <pthread.h>

struct inbox {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    size_t most_bytes;
    bool is_lossless; /* when it is full, it waits rather than drops detail */
    byte_array blocks;
    struct event dropped;
    bool is_closed;
    int error; /* of the taker, which takes no more */
};

/* A writer's sink, whose context is the inbox. */
int inbox_put(void *context, const uint8_t *bytes, size_t length);

/* Waits for blocks, and swaps them for `blocks`. Returns false once it is closed and empty. */
bool inbox_take(struct inbox *inbox, byte_array *blocks, struct event *dropped);

/* By either side. */
void inbox_close(struct inbox *inbox, int error);

#endif

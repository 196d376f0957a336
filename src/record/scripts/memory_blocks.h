/* Reads a program's memory in blocks and keeps them, since a script's frames mostly lie side by side. */
#ifndef JUDDER_RECORD_SCRIPTS_MEMORY_BLOCKS_H
#define JUDDER_RECORD_SCRIPTS_MEMORY_BLOCKS_H

#include "base/memory.h"

enum {
    /* Each line of cache that is read costs the program a miss when it next writes there. */
    MEMORY_BLOCK_BYTES = 1024,
    KEPT_MEMORY_BLOCKS = 4,
};

/* Zeroed but for `tid`, it is empty. */
struct memory_blocks {
    pid_t tid;
    size_t count; /* of those that have been read */
    uint64_t starts[KEPT_MEMORY_BLOCKS];
    uint8_t bytes[KEPT_MEMORY_BLOCKS][MEMORY_BLOCK_BYTES];
};

bool memory_blocks_read(struct memory_blocks *blocks, uint64_t address, void *into, size_t length);

/* These two bypass the blocks. The first gives 0 where nothing can be read. */
uint64_t remote_word(pid_t tid, uint64_t address);
bool remote_bytes(pid_t tid, uint64_t address, void *into, size_t length);

static inline uint64_t word_at(const uint8_t *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static inline int32_t int_at(const uint8_t *bytes, size_t offset)
{
    int32_t number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

#endif

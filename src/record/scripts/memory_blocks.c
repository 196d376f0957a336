#include "record/scripts/memory_blocks.h"

#include "os/remote_memory.h"

bool remote_bytes(pid_t tid, uint64_t address, void *into, size_t length)
{
    return remote_memory_read(tid, address, into, length) == length;
}

uint64_t remote_word(pid_t tid, uint64_t address)
{
    uint64_t word;
    return remote_bytes(tid, address, &word, sizeof word) ? word : 0;
}

static const uint8_t *block_at(struct memory_blocks *blocks, uint64_t start)
{
    for (size_t i = 0; i < MIN(blocks->count, KEPT_MEMORY_BLOCKS); i++)
        if (blocks->starts[i] == start)
            return blocks->bytes[i];
    size_t slot = blocks->count++ % KEPT_MEMORY_BLOCKS;
    bool is_read = remote_bytes(blocks->tid, start, blocks->bytes[slot], MEMORY_BLOCK_BYTES);
    blocks->starts[slot] = is_read ? start : 1; /* no block starts there */
    return is_read ? blocks->bytes[slot] : NULL;
}

bool memory_blocks_read(struct memory_blocks *blocks, uint64_t address, void *into, size_t length)
{
    for (uint8_t *to = into; length;) {
        size_t offset = address % MEMORY_BLOCK_BYTES, part = MIN(length, MEMORY_BLOCK_BYTES - offset);
        const uint8_t *block = block_at(blocks, address - offset);
        if (!block)
            return false;
        memcpy(to, block + offset, part);
        to += part;
        address += part;
        length -= part;
    }
    return true;
}

/* Reads the memory of a running thread without disturbing it. That takes the permission to trace it. */
#ifndef JUDDER_OS_REMOTE_MEMORY_H
#define JUDDER_OS_REMOTE_MEMORY_H

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Returns how many bytes could be read, from the first on. */
size_t remote_memory_read(pid_t tid, uint64_t address, void *into, size_t length);

/* Reads `length` bytes at each address, one piece after the other. Returns how many pieces it read whole. */
size_t remote_memory_read_each(pid_t tid, const uint64_t *addresses, size_t count, void *into, size_t length);

/* Reads pieces of any length, one after the other. Returns how many bytes it read. */
size_t remote_memory_read_pieces(pid_t tid, const struct iovec *pieces, size_t count, void *into);

/* Reads the `length` bytes below `end`, a multiple of 4096 up to 64 KB, as far down as they go. Returns how
 * many of the last it read. */
size_t remote_memory_read_below(pid_t tid, uint64_t end, void *into, size_t length);

#endif

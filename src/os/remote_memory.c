#include "os/remote_memory.h"

#include <sys/param.h>

enum {
    MIN_PAGE_BYTES = 4096,
    MAX_PAGES_BELOW = 16,
    MAX_PIECES = 128,
};

/* The kernel copies page by page, and stops at the first that is not mapped. */
size_t remote_memory_read(pid_t tid, uint64_t address, void *into, size_t length)
{
    ssize_t got = process_vm_readv(tid, &(struct iovec){into, length}, 1,
                                   &(struct iovec){(void *)(uintptr_t)address, length}, 1, 0);
    return (size_t)MAX(got, 0);
}

size_t remote_memory_read_each(pid_t tid, const uint64_t *addresses, size_t count, void *into, size_t length)
{
    size_t done = 0;
    for (size_t asked = 0; done == asked && done < count;) {
        struct iovec remote[MAX_PIECES];
        size_t pieces = MIN(count - done, MAX_PIECES);
        for (size_t i = 0; i < pieces; i++)
            remote[i] = (struct iovec){(void *)(uintptr_t)addresses[asked++], length};
        ssize_t got = process_vm_readv(tid, &(struct iovec){(char *)into + done * length, pieces * length}, 1,
                                       remote, pieces, 0);
        done += (size_t)MAX(got, 0) / length;
    }
    return done;
}

size_t remote_memory_read_pieces(pid_t tid, const struct iovec *pieces, size_t count, void *into)
{
    size_t done = 0;
    for (size_t first = 0, asked = 0; done == asked && first < count; first += MAX_PIECES) {
        size_t taken = MIN(count - first, MAX_PIECES);
        for (size_t i = first; i < first + taken; i++)
            asked += pieces[i].iov_len;
        ssize_t got = process_vm_readv(tid, &(struct iovec){(char *)into + done, asked - done}, 1,
                                       pieces + first, taken, 0);
        done += (size_t)MAX(got, 0);
    }
    return done;
}

size_t remote_memory_read_below(pid_t tid, uint64_t end, void *into, size_t length)
{
    struct iovec local[MAX_PAGES_BELOW], remote[MAX_PAGES_BELOW];
    size_t pages = length / MIN_PAGE_BYTES;
    for (size_t page = 0; page < pages; page++) {
        size_t below = (page + 1) * MIN_PAGE_BYTES;
        local[page] = (struct iovec){(char *)into + length - below, MIN_PAGE_BYTES};
        remote[page] = (struct iovec){(void *)(uintptr_t)(end - below), MIN_PAGE_BYTES};
    }
    ssize_t got = process_vm_readv(tid, local, pages, remote, pages, 0);
    return (size_t)MAX(got, 0) / MIN_PAGE_BYTES * MIN_PAGE_BYTES;
}

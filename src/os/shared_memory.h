/* Memory that launched programs reach as target/probe/shared_file.h describes. It has no name in any file
 * system, so it goes with its last user however that ends. A thread hands it to those who ask, if they are of
 * this user and know the locator. */
#ifndef JUDDER_OS_SHARED_MEMORY_H
#define JUDDER_OS_SHARED_MEMORY_H

#include <stddef.h>

enum {
    SHARED_LOCATOR_BYTES = 128
};

struct shared_memory {
    void *start; /* NULL: closed */
    size_t bytes;
    int fd; /* a program may inherit it under this number */
    char locator[SHARED_LOCATOR_BYTES];
    struct sharing_thread *thread; /* NULL where no socket can be had */
};

/* Returns a negative errno without a message: -EFBIG where `ulimit -f` forbids the size. */
int shared_memory_open(struct shared_memory *memory, const char *name, size_t bytes);
void shared_memory_close(struct shared_memory *memory);

#endif

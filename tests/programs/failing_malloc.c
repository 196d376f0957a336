/* Preloaded, it refuses the allocations of one place in the code: the FAILING_PLACE-th that asks for any. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): libc's */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);

static bool refuses(void *place)
{
    static void *_Atomic places[1024];
    long number = 0;
    for (void *seen = NULL; !atomic_compare_exchange_strong(&places[number], &seen, place) && seen != place;
         seen = NULL)
        number++;
    if (number != strtol(getenv("FAILING_PLACE"), NULL, 10))
        return false;
    close(creat("refused", 0600));
    errno = ENOMEM;
    return true;
}

void *malloc(size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_calloc(count, bytes);
}

void *realloc(void *block, size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_realloc(block, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

#include "target/graphics/library/gl_contexts.h"

#include "target/graphics/library/gl_timestamps.h"
#include "target/graphics/library/timed_calls.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

HOOK_THREAD_LOCAL struct gl_context *gl_current;

/* A record is never freed, but serves the next context that gets its handle. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gl_context *contexts;
static uintptr_t group_count;

static struct gl_context *find_or_add(uintptr_t handle)
{
    for (struct gl_context *context = contexts; context; context = context->next)
        if (context->handle == handle)
            return context;
    struct gl_context *context = malloc(sizeof *context);
    if (context) {
        *context = (struct gl_context){handle, ++group_count, .next = contexts};
        contexts = context;
    }
    return context;
}

void gl_context_created(uintptr_t handle, uintptr_t shares_with)
{
    if (!handle)
        return;
    int callers_errno = errno;
    pthread_mutex_lock(&lock);
    const struct gl_context *other = shares_with ? find_or_add(shares_with) : NULL;
    struct gl_context *context = find_or_add(handle);
    if (context) {
        free(context->timestamps);
        *context = (struct gl_context){handle, other ? other->group : ++group_count, .next = context->next};
    }
    pthread_mutex_unlock(&lock);
    errno = callers_errno;
}

void gl_context_made_current(bool has_succeeded, uintptr_t handle, const char *look_up)
{
    if (!has_succeeded)
        return;
    int callers_errno = errno;
    pthread_mutex_lock(&lock);
    gl_current = handle ? find_or_add(handle) : NULL;
    pthread_mutex_unlock(&lock);
    if (services.wanted & WIRE_WANTS_GPU_TIME && gl_current && !gl_current->timestamps)
        gl_timestamps_open(gl_current, look_up);
    errno = callers_errno;
}

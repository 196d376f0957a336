/* Two threads add to one number with nothing to order them. */
#include <pthread.h>
#include <stdatomic.h>

static volatile int shared;
static atomic_bool has_added;

static void *add(void *unused)
{
    shared++;
    atomic_store_explicit(&has_added, 1, memory_order_relaxed);
    return unused;
}

int main(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, add, NULL))
        return 1;
    while (!atomic_load_explicit(&has_added, memory_order_relaxed))
        continue;
    shared++;
    return pthread_join(other, NULL);
}

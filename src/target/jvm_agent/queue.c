#include "target/jvm_agent/queue.h"

#include "target/jvm_agent/methods.h"
#include "wire/events.h"

#include <linux/futex.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its frames and its text follow. */
struct item {
    _Atomic uint32_t bytes; /* stored last; all of the ring that holds no item is zero */
    uint16_t depth, text_length;
    struct java_record record;
    jvmtiFrameInfo frames[];
};

enum {
    RING_BYTES = 8 << 20,
    LARGEST_ITEM_BYTES =
        sizeof(struct item) + sizeof(jvmtiFrameInfo[JAVA_MAX_DEPTH]) + WIRE_MAX_NAME_BYTES + 8,
};

/* An item that begins near the end runs on past it, and does not wrap. */
static alignas(struct item) char ring[RING_BYTES + LARGEST_ITEM_BYTES];
/* They change together, so that an empty queue can start over and keep to the same few pages. */
static _Atomic struct extent {
    alignas(uint64_t) uint32_t start;
    uint32_t bytes;
} extent;
static _Atomic int64_t losses[JAVA_KINDS];
static _Atomic uint32_t is_woken;

static struct item *item_at(uint32_t position)
{
    return (struct item *)(ring + position % RING_BYTES);
}

void queue_wake(void)
{
    if (!atomic_exchange(&is_woken, 1))
        syscall(SYS_futex, &is_woken, FUTEX_WAKE_PRIVATE, 1);
}

void queue_wait(int64_t until_ns)
{
    syscall(SYS_futex, &is_woken, FUTEX_WAIT_BITSET_PRIVATE, 0,
            &(struct timespec){until_ns / SECOND_NS, until_ns % SECOND_NS}, NULL, FUTEX_BITSET_MATCH_ANY);
    is_woken = 0;
}

/* A signal handler or a collector cannot wait: the agent's thread may need it to go on. */
static bool may_wait(enum java_kind kind)
{
    return agent_wants(JAVA_WANTS_NO_LOSS) && agent.is_running && kind != JAVA_SAMPLE &&
           kind != JAVA_COLLECTION;
}

static struct item *reserve(uint32_t bytes, enum java_kind kind)
{
    for (;;) {
        struct extent old = extent;
        uint32_t used = old.bytes + bytes;
        if (used > RING_BYTES / 4)
            queue_wake();
        /* The last eighth is kept for those that cannot wait, and for the frames. */
        bool is_plentiful = kind == JAVA_ALLOCATION || kind == JAVA_LOCK_WAIT;
        if (used <= RING_BYTES - (is_plentiful ? RING_BYTES / 8 : 0)) {
            if (atomic_compare_exchange_weak(&extent, &old, ((struct extent){old.start, used})))
                return item_at(old.start + old.bytes);
        } else if (may_wait(kind)) {
            usleep(200);
        } else {
            return NULL;
        }
    }
}

bool queue_put(const struct event *event)
{
    const struct java_record *record = &event->record;
    size_t frame_bytes = (size_t)event->depth * sizeof *event->frames;
    size_t text_length = event->text ? strnlen(event->text, WIRE_MAX_NAME_BYTES) : 0;
    uint32_t bytes = (uint32_t)(sizeof(struct item) + frame_bytes + text_length / 8 * 8 + 8);
    struct item *item = reserve(bytes, record->kind);
    if (!item) {
        losses[record->kind] += record->kind == JAVA_SAMPLE ? record->amount : 1;
        return false;
    }
    item->record = *record;
    item->depth = (uint16_t)event->depth;
    item->text_length = (uint16_t)text_length;
    if (frame_bytes)
        memcpy(item->frames, event->frames, frame_bytes);
    if (text_length)
        memcpy(item->frames + item->depth, event->text, text_length);
    /* Pairs with the acquire in queue_peek(). */
    atomic_store_explicit(&item->bytes, bytes, memory_order_release);
    /* A new method is named at once, while its class is still loaded. */
    if (!methods_are_known(event->frames, event->depth))
        queue_wake();
    return true;
}

bool queue_put_with_stack(struct event event, jvmtiFrameInfo *scratch)
{
    event.frames = scratch;
    if (JVMTI(GetStackTrace, NULL, 0, JAVA_MAX_DEPTH, scratch, &event.depth))
        event.depth = 0;
    return queue_put(&event);
}

bool queue_peek(struct event *out)
{
    struct extent now = extent;
    struct item *item = item_at(now.start);
    if (!atomic_load_explicit(&item->bytes, memory_order_acquire))
        return false;
    *out = (struct event){item->record, item->text_length ? (const char *)(item->frames + item->depth) : NULL,
                          item->frames, item->depth};
    return true;
}

void queue_pop(void)
{
    struct extent old = extent;
    uint32_t bytes = item_at(old.start)->bytes;
    memset(item_at(old.start), 0, bytes);
    while (!atomic_compare_exchange_weak(
        &extent, &old, ((struct extent){old.bytes > bytes ? old.start + bytes : 0, old.bytes - bytes})))
        continue;
}

int64_t queue_take_losses(enum java_kind kind)
{
    return losses[kind] ? atomic_exchange(&losses[kind], 0) : 0;
}

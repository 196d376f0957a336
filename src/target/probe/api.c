/* The functions of judder.h, which hand each call to the copy that serves the process. */
#include "target/probe/table.h"
#include "wire/clock.h"
#include "wire/events.h"

#include <stdatomic.h>
#include <string.h>

/* Until the constructor has run the gate stands open, so that an earlier zone comes here and connects. */
static const uint64_t open_gate = UINT64_MAX;
const uint64_t *judder_gate = &open_gate;
void (*judder_zone_begin_now)(struct judder_site *site) = judder_zone_begin;
void (*judder_zone_end_now)(void) = judder_zone_end;

static const struct probe_table *_Atomic connected;

__attribute__((noinline, cold)) static const struct probe_table *connect_to_server(void)
{
    const struct probe_table *table = judder_serving_table();
    __atomic_store_n(&judder_gate, table->gate(), __ATOMIC_RELEASE);
    __atomic_store_n(&judder_zone_begin_now, table->zone_begin, __ATOMIC_RELEASE);
    __atomic_store_n(&judder_zone_end_now, table->zone_end, __ATOMIC_RELEASE);
    /* Pairs with the acquire in server(). */
    atomic_store_explicit(&connected, table, memory_order_release);
    return table;
}

static inline const struct probe_table *server(void)
{
    const struct probe_table *table = atomic_load_explicit(&connected, memory_order_acquire);
    return __builtin_expect(table != NULL, 1) ? table : connect_to_server();
}

__attribute__((constructor(101))) static void connect_early(void)
{
    server();
}

uint64_t judder_now_ns(void)
{
    return wire_monotonic_ns();
}

void judder_zone_begin(struct judder_site *site)
{
    server()->zone_begin(site);
}

void judder_zone_begin_named(struct judder_site *site, const char *name)
{
    server()->zone_begin_named(site, name);
}

void judder_zone_end(void)
{
    server()->zone_end();
}

void judder_zone_text(const char *text)
{
    server()->text(WIRE_ZONE_TEXT, 0, text);
}

void judder_frame(const char *name)
{
    server()->mark(WIRE_MARK_PROBE, name);
}

void judder_value_integer(const char *name, int64_t value)
{
    server()->number(WIRE_INTEGER, name, (uint64_t)value);
}

void judder_value_real(const char *name, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    server()->number(WIRE_REAL, name, bits);
}

void judder_message(enum judder_level level, const char *text)
{
    server()->text(WIRE_MESSAGE, level, text);
}

void judder_save(const char *reason)
{
    server()->text(WIRE_MESSAGE, WIRE_SAVE_LEVEL, reason ? reason : "");
}

void judder_span(struct judder_site *site, const char *track, const char *name, uint64_t start_ns,
                 uint64_t end_ns)
{
    server()->span(site, track, name, start_ns, end_ns);
}

void judder_async_begin(struct judder_site *site, const char *name, uint64_t id)
{
    server()->async(WIRE_ASYNC_BEGIN, site, name, id);
}

void judder_async_end(const char *name, uint64_t id)
{
    server()->async(WIRE_ASYNC_END, NULL, name, id);
}

void judder_pause(void)
{
    server()->set_paused(1);
}

void judder_resume(void)
{
    server()->set_paused(0);
}

void judder_thread_name(const char *name)
{
    server()->thread_name(name);
}

struct judder_fiber *judder_fiber_create(const char *name)
{
    return server()->fiber_create(name);
}

void judder_fiber_switch(struct judder_fiber *fiber)
{
    server()->fiber_switch(fiber);
}

void judder_fiber_destroy(struct judder_fiber *fiber)
{
    server()->fiber_destroy(fiber);
}

void judder_alloc(const char *type, const void *pointer, size_t bytes)
{
    server()->allocate(type, pointer, bytes, &CALLER);
}

void judder_free(const char *type, const void *pointer)
{
    server()->free(type, pointer);
}

void judder_free_all(const char *type)
{
    server()->free_all(type);
}

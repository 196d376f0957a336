/* The two kinds of block in which Mono's logging profiler says what happened: a thread's events, and samples.
 */
#include "import/mono/mprof.h"

#include <inttypes.h>

enum event_type {
    METHOD_ENTER = 1,
    METHOD_EXIT = 3,
    ALLOCATION,
    METHOD_EVENT,
    CLASS_EVENT,
    OTHER_EVENT,
};

enum {
    SUBCODE_MASK = 15,
    IS_END = 16,
    METHOD_COMPILED = 0,
    CLASS_MONITOR = 3,
};

enum other_event {
    THREAD = 1,
    COLLECTION,
    MARK,
    SWEEP,
    HEAP_RESIZE,
    STOP_WORLD,
    START_WORLD,
    ALLOCATION_IN_JIT,
    STACK_SECTION,
};

struct events {
    struct mprof *mprof;
    struct mono_thread *thread;
    uint64_t counter;
};

static int64_t advance(struct events *events)
{
    return mprof_time_ns(events->mprof, events->counter += mprof_number(events->mprof));
}

static void read_allocation(struct events *events, uint64_t class_id)
{
    struct mprof *mprof = events->mprof;
    uint64_t bytes = mprof_number(mprof), caller = mprof_number_if(mprof, ALLOCATIONS_HAVE_CALLER);
    mprof_number_if(mprof, ALLOCATIONS_HAVE_OBJECT);
    uint32_t stack = caller && !events->thread->calls.count
                         ? mono_stack_with(&mprof->mono, 0, mprof_method(mprof, caller))
                         : 0;
    mono_allocate(&mprof->mono, events->thread, mprof_class(mprof, class_id).string, bytes, stack,
                  mprof_time_ns(mprof, events->counter));
}

static void read_stack_section(struct events *events)
{
    struct mprof *mprof = events->mprof;
    uint64_t keep = mprof_number(mprof);
    u32_array sites = {0};
    events->thread->calls.count = MIN(events->thread->calls.count, keep);
    for (uint64_t left = mprof_number(mprof); left && mprof_goes_on(mprof); left--)
        array_push(&sites, mprof_method(mprof, mprof_number(mprof) >> 1));
    while (sites.count)
        mono_push(&mprof->mono, events->thread, sites.items[--sites.count]);
    array_free(&sites);
}

static void read_other(struct events *events, unsigned detail)
{
    static const char *const phases[] = {[MARK] = "mark",
                                         [SWEEP] = "sweep",
                                         [STOP_WORLD] = "stop the world",
                                         [START_WORLD] = "start the world"};
    struct mprof *mprof = events->mprof;
    struct mono_profile *mono = &mprof->mono;
    unsigned subcode = detail & SUBCODE_MASK;
    if (subcode == STACK_SECTION) {
        read_stack_section(events);
        return;
    }
    uint64_t subject = mprof_number(mprof);
    if (subcode == ALLOCATION_IN_JIT) {
        read_allocation(events, subject);
    } else if (subcode == HEAP_RESIZE) {
        mprof_number(mprof);
        mono_heap_size(mono, events->thread, subject, mprof_time_ns(mprof, events->counter));
    } else if (subcode == THREAD) {
        advance(events);
    } else if (subcode && subcode <= START_WORLD) {
        uint32_t name = subcode == COLLECTION
                            ? mono_text(mono, "gc of generation %u", (unsigned)(subject & 0xff))
                            : mono_text(mono, "gc: %s", phases[subcode]);
        (detail & IS_END ? mono_end : mono_begin)(mono, events->thread, mono_runtime_site(mono, "gc", name),
                                                  advance(events));
    } else {
        input_fail(mono->input, "an event has the unknown subcode %u", subcode);
    }
}

static void read_event(struct events *events, enum event_type type, unsigned detail)
{
    struct mprof *mprof = events->mprof;
    struct mono_profile *mono = &mprof->mono;
    uint64_t id = mprof_number(mprof);
    if (type == ALLOCATION) {
        read_allocation(events, id << 5 | detail);
        return;
    }
    int64_t time_ns = advance(events);
    if (type == METHOD_ENTER || type == METHOD_EXIT) {
        (type == METHOD_ENTER ? mono_enter : mono_leave)(mono, events->thread,
                                                         mprof_method(mprof, id << 5 | detail), time_ns);
    } else if (type == METHOD_EVENT && (detail & SUBCODE_MASK) == METHOD_COMPILED) {
        (detail & IS_END ? mono_end : mono_begin)(
            mono, events->thread, mono_runtime_site(mono, "jit", mono_text(mono, "jit")), time_ns);
    } else if (type == CLASS_EVENT && (detail & SUBCODE_MASK) == CLASS_MONITOR) {
        uint64_t happening = mprof_number(mprof);
        mprof_number(mprof);
        mono_monitor(mono, events->thread, happening, mprof_class(mprof, id).string, 0, time_ns);
    } else if (type != METHOD_EVENT && type != CLASS_EVENT) {
        input_fail(mono->input, "an event has the unknown type %u", type);
    }
}

void mprof_read_events(struct mprof *mprof)
{
    mprof_clock(mprof);
    struct events events = {mprof, .thread = mono_thread(&mprof->mono, mprof_number(mprof))};
    events.counter = mprof_number(mprof);
    for (uint8_t head; mprof_goes_on(mprof) && (head = mono_get_byte(&mprof->block));) {
        if ((head & 7) == OTHER_EVENT)
            read_other(&events, head >> 3);
        else
            read_event(&events, head & 7, head >> 3);
    }
}

enum sample_item {
    MANAGED_FRAME = 1,
    KNOWN_NATIVE_FRAME,
    NEW_NATIVE_FRAME,
    UNNAMED_FRAME,
    CALLERS,
    REGIONS = 7,
};

static void read_regions(struct mprof *mprof)
{
    while (mprof_number(mprof))
        continue;
    for (uint64_t id; (id = mprof_number(mprof));) {
        for (int field = 0; field < 3; field++)
            mprof_number(mprof);
        uint32_t name =
            builder_string(mprof->mono.builder, chars_of(basename(mono_get_text(&mprof->block).at)));
        if (name)
            map_put(&mprof->regions, id, name);
    }
}

/* Returns its site. */
static uint32_t read_frame(struct mprof *mprof, enum sample_item item, uint64_t id)
{
    struct builder *builder = mprof->mono.builder;
    if (item == MANAGED_FRAME)
        return mprof_method(mprof, id);
    if (item == KNOWN_NATIVE_FRAME && map_get(&mprof->natives, id))
        return map_get(&mprof->natives, id);
    struct site site = {.category = item == KNOWN_NATIVE_FRAME ? 0 : map_get(&mprof->regions, id)};
    uint64_t number = item == KNOWN_NATIVE_FRAME ? id : mprof_number(mprof);
    if (item == NEW_NATIVE_FRAME) {
        site.name = builder_string(builder, mono_get_text(&mprof->block));
        map_put(&mprof->natives, number, builder_site(builder, site));
    } else if (item == KNOWN_NATIVE_FRAME) {
        site.name = mono_text(&mprof->mono, "(function %" PRIu64 ")", number);
    } else {
        site.name = mono_text(&mprof->mono, "%s%s0x%" PRIx64, builder_string_text(builder, site.category),
                              site.category ? "+" : "", number);
    }
    return builder_site(builder, site);
}

static void add_sample(struct mprof *mprof, u32_array *sites)
{
    uint32_t stack = 0;
    if (!sites->count)
        return;
    while (sites->count)
        stack = mono_stack_with(&mprof->mono, stack, sites->items[--sites->count]);
    mono_sample(&mprof->mono, NULL, stack, 0);
}

void mprof_read_samples(struct mprof *mprof)
{
    u32_array sites = {0}; /* from the leaf on */
    uint64_t callers_left = 0;
    mprof_clock(mprof);
    for (uint64_t head; mprof_goes_on(mprof) && (head = mprof_number(mprof));) {
        enum sample_item item = head & 7;
        if (item == REGIONS) {
            read_regions(mprof);
        } else if (item == CALLERS) {
            callers_left = head >> 3;
        } else if (item >= MANAGED_FRAME && item <= UNNAMED_FRAME) {
            if (callers_left)
                callers_left--;
            else
                add_sample(mprof, &sites);
            uint32_t site = read_frame(mprof, item, head >> 3);
            array_push(&sites, site);
        } else {
            input_fail(mprof->mono.input, "a sample has an item with the unknown code %u", item);
        }
    }
    add_sample(mprof, &sites);
    array_free(&sites);
}

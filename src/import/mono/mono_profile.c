#include "import/mono/mono_profile.h"

#include <stdarg.h>
#include <stdio.h>

struct mono_thread *mono_thread(struct mono_profile *mono, uint64_t id)
{
    if (!map_get(&mono->thread_numbers, id)) {
        array_push(&mono->threads, (struct mono_thread){.track = builder_thread(mono->builder, mono->pid,
                                                                                (int64_t)(id & INT64_MAX))});
        map_put(&mono->thread_numbers, id, (uint32_t)mono->threads.count);
    }
    return &mono->threads.items[map_get(&mono->thread_numbers, id) - 1];
}

uint32_t mono_text(struct mono_profile *mono, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_format_list(format, arguments);
    va_end(arguments);
    uint32_t id = builder_string(mono->builder, chars_of(text));
    free(text);
    return id;
}

struct chars mono_get_text(struct cursor *from)
{
    const uint8_t *start = from->at, *end = from->left ? memchr(start, '\0', from->left) : NULL;
    if (!end) {
        *from = (struct cursor){.broken = true};
        return chars_of("");
    }
    from->at = end + 1;
    from->left -= (size_t)(from->at - start);
    return (struct chars){(const char *)start, (size_t)(end - start)};
}

uint8_t mono_get_byte(struct cursor *from)
{
    from->broken |= !from->left;
    return from->left ? (from->left--, *from->at++) : 0;
}

static uint32_t string_of(struct mono_profile *mono, const char *text)
{
    return builder_string(mono->builder, chars_of(text));
}

uint32_t mono_runtime_site(struct mono_profile *mono, const char *category, uint32_t name)
{
    return builder_site(mono->builder, (struct site){.name = name, .category = string_of(mono, category)});
}

static bool has_room(struct mono_profile *mono, size_t depth)
{
    if (depth >= DEPTH_LIMIT)
        input_fail(mono->input, "calls nest deeper than the limit of %s", spell_count(DEPTH_LIMIT).text);
    return depth < DEPTH_LIMIT;
}

void mono_begin(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns)
{
    if (!has_room(mono, thread->zones.count))
        return;
    array_push(&thread->zones, site);
    builder_begin(mono->builder, thread->track, site, time_ns);
}

void mono_end(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns)
{
    size_t depth = thread->zones.count;
    while (depth && thread->zones.items[depth - 1] != site)
        depth--;
    for (; depth && thread->zones.count >= depth; thread->zones.count--)
        builder_end(mono->builder, thread->track, time_ns, true);
}

uint32_t mono_stack_with(struct mono_profile *mono, uint32_t parent, uint32_t site)
{
    return builder_stack(mono->builder, parent,
                         builder_location(mono->builder, &(struct located_function){.site = site}, 1));
}

static uint32_t own_stack(const struct mono_thread *thread)
{
    return thread->calls.count ? array_last(&thread->calls)->stack : 0;
}

void mono_push(struct mono_profile *mono, struct mono_thread *thread, uint32_t site)
{
    struct mono_call call = {site, mono_stack_with(mono, own_stack(thread), site)};
    if (has_room(mono, thread->calls.count))
        array_push(&thread->calls, call);
}

void mono_enter(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns)
{
    mono_push(mono, thread, site);
    mono_begin(mono, thread, site, time_ns);
}

void mono_leave(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns)
{
    size_t depth = thread->calls.count;
    while (depth && thread->calls.items[depth - 1].site != site)
        depth--;
    thread->calls.count = depth ? depth - 1 : thread->calls.count;
    mono_end(mono, thread, site, time_ns);
}

static uint32_t series_of(struct mono_profile *mono, const char *name, const char *unit, struct series flags)
{
    flags.name = string_of(mono, name);
    flags.unit = string_of(mono, unit);
    return builder_series(mono->builder, flags);
}

/* Stacks that are empty, or hold only wrappers, would be missing from every row. */
static uint32_t stack_or_label(struct mono_profile *mono, const struct mono_thread *thread, uint32_t stack)
{
    stack = stack || !thread ? stack : own_stack(thread);
    return stack ? stack
                 : builder_stack(mono->builder, 0,
                                 builder_function(mono->builder,
                                                  (struct site){.name = string_of(mono, LABEL_NO_STACK)}));
}

void mono_allocate(struct mono_profile *mono, const struct mono_thread *thread, uint32_t type, uint64_t bytes,
                   uint32_t stack, int64_t time_ns)
{
    /* A heap rounds times down, which must not take this out of a call that began at the same instant. */
    builder_entry(mono->builder, series_of(mono, "allocs", "bytes", (struct series){.is_heap = true}),
                  (struct entry){.time_ns = time_ns + HEAP_STEP_NS - 1,
                                 .weight = (int64_t)MIN(bytes, UINT32_MAX),
                                 .track = thread->track,
                                 .stack = stack_or_label(mono, thread, stack),
                                 .count = 1,
                                 .state = STATE_ALLOCATED,
                                 .label = builder_function(mono->builder, (struct site){.name = type})});
}

static void end_wait(struct mono_profile *mono, struct mono_thread *thread, int64_t time_ns)
{
    thread->wait.weight = MAX(time_ns - thread->wait.time_ns, 0);
    if (thread->wait.count)
        builder_entry(mono->builder, series_of(mono, "locks", "ns", (struct series){.weights_last = true}),
                      thread->wait);
    thread->wait.count = 0;
}

void mono_monitor(struct mono_profile *mono, struct mono_thread *thread, uint64_t happening, uint32_t lock,
                  uint32_t stack, int64_t time_ns)
{
    end_wait(mono, thread, time_ns);
    builder_cover(mono->builder, time_ns);
    if (happening == MONO_CONTENTION)
        thread->wait = (struct entry){.time_ns = time_ns,
                                      .track = thread->track,
                                      .stack = stack_or_label(mono, thread, stack),
                                      .count = 1,
                                      .state = STATE_LOCK,
                                      .label = builder_function(mono->builder, (struct site){.name = lock})};
}

void mono_sample(struct mono_profile *mono, const struct mono_thread *thread, uint32_t stack, int64_t time_ns)
{
    uint32_t series = series_of(mono, "samples", "count", (struct series){.is_timeless = !thread});
    builder_choose_series(mono->builder, series);
    builder_entry(mono->builder, series,
                  (struct entry){.time_ns = time_ns,
                                 .weight = 1,
                                 .track = thread ? thread->track : 0,
                                 .stack = stack_or_label(mono, NULL, stack),
                                 .count = 1});
}

void mono_heap_size(struct mono_profile *mono, const struct mono_thread *thread, uint64_t bytes,
                    int64_t time_ns)
{
    builder_event(mono->builder,
                  &(struct event){EVENT_INTEGER, thread->track, time_ns,
                                  .subject = string_of(mono, "managed heap size"), .value = bytes});
}

void mono_finish(struct mono_profile *mono)
{
    if (mono->heap_snapshots)
        builder_warn(mono->builder, "skipped %s heap snapshot%s", spell_count(mono->heap_snapshots).text,
                     plural(mono->heap_snapshots));
    array_each (thread, &mono->threads) {
        if (thread->wait.count)
            end_wait(mono, thread, builder_last_ns(mono->builder));
        array_free(&thread->zones);
        array_free(&thread->calls);
    }
    array_free(&mono->threads);
    map_free(&mono->thread_numbers);
}

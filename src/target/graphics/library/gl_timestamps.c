#include "target/graphics/library/gl_timestamps.h"

#include "target/graphics/library/gl_binding.h"
#include "target/graphics/library/gpu_work.h"
#include "wire/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GL_RENDERER = 0x1F01,
    GL_VERSION = 0x1F02,
    GL_EXTENSIONS = 0x1F03,
    GL_QUERY_COUNTER_BITS = 0x8864,
    GL_QUERY_RESULT = 0x8866,
    GL_QUERY_RESULT_AVAILABLE = 0x8867,
    GL_TIMESTAMP = 0x8E28,
    GL_QUERY_BUFFER = 0x9192,
    GL_QUERY_BUFFER_BINDING = 0x9193,
};

enum {
    MAX_PENDING = 64,
    MAX_GROUPS = 32,
};

struct queried_work {
    struct gpu_work work;
    uint64_t flushed_ns;                   /* when the first commands were flushed here, or 0 */
    uint32_t queries[WIRE_MAX_GPU_STAMPS]; /* each is made when first needed */
};

struct gl_timestamps {
    void (*generate)(int count, uint32_t *queries);
    void (*stamp)(uint32_t query, uint32_t target);
    void (*read)(uint32_t query, uint32_t what, uint64_t *result);
    void (*get)(uint32_t what, int64_t *result);
    void (*flush)(void); /* unless the driver keeps the order of commands without it */
    void (*bind_buffer)(uint32_t target, uint32_t buffer); /* where there are buffers for queries */
    unsigned char (*is_buffer)(uint32_t buffer);
    unsigned bits; /* 0: the context has no timestamps */
    bool is_in_list, is_open, has_queue;
    uint32_t queue;
    struct gpu_clock clock;
    uint32_t groups[MAX_GROUPS], group_count;
    uint64_t first, end; /* count the work that is pending, of which the one at `end` may be open */
    struct queried_work ring[MAX_PENDING];
};

static void *find(void *(*look_up)(const char *), const char *name, bool is_embedded)
{
    char full[64];
    snprintf(full, sizeof full, "%s%s", name, is_embedded ? "EXT" : "");
    return look_up(full);
}

/* Each call here is one that the context's version is known to take without an error. */
static void examine(struct gl_timestamps *times, void *(*look_up)(const char *))
{
    static const char embedded[] = "OpenGL ES ";
    const char *(*text_of)(uint32_t) = (const char *(*)(uint32_t))look_up("glGetString");
    const char *text = text_of ? text_of(GL_VERSION) : NULL;
    if (!text)
        return;
    bool is_embedded = !strncmp(text, embedded, strlen(embedded));
    char *rest;
    long version = 10 * strtol(text + is_embedded * strlen(embedded), &rest, 10);
    version += *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (is_embedded ? version < 30 || !strstr(text_of(GL_EXTENSIONS) ?: "", "GL_EXT_disjoint_timer_query")
                    : version < 33)
        return;
    void (*get_query)(uint32_t, uint32_t, int *) =
        (void (*)(uint32_t, uint32_t, int *))find(look_up, "glGetQueryiv", is_embedded);
    times->generate = (__typeof__(times->generate))find(look_up, "glGenQueries", is_embedded);
    times->stamp = (__typeof__(times->stamp))find(look_up, "glQueryCounter", is_embedded);
    times->read = (__typeof__(times->read))find(look_up, "glGetQueryObjectui64v", is_embedded);
    times->get = (__typeof__(times->get))look_up("glGetInteger64v");
    /* It runs all commands for one tile before the next, and a timestamp keeps the time of the last tile. */
    if (strstr(text_of(GL_RENDERER) ?: "", "llvmpipe"))
        times->flush = (void (*)(void))look_up("glFlush");
    if (!is_embedded && version >= 44) {
        times->bind_buffer = (__typeof__(times->bind_buffer))look_up("glBindBuffer");
        times->is_buffer = (__typeof__(times->is_buffer))look_up("glIsBuffer");
    }
    int bits = 0;
    if (get_query && times->generate && times->stamp && times->read && times->get)
        get_query(GL_TIMESTAMP, GL_QUERY_COUNTER_BITS, &bits);
    times->bits = bits > 0 && bits <= 64 ? (unsigned)bits : 0;
}

void gl_timestamps_open(struct gl_context *context, const char *look_up)
{
    void *function = gl_system_function(look_up);
    struct gl_timestamps *times = context->timestamps = calloc(1, sizeof *times);
    if (!times || !function)
        return;
    times->clock.tick_ns = 1;
    examine(times, (void *(*)(const char *))function);
    context->awaits_work = times->bits;
}

static struct gl_timestamps *usable(void)
{
    struct gl_timestamps *times = gl_current ? gl_current->timestamps : NULL;
    return times && times->bits && !times->is_in_list ? times : NULL;
}

static struct queried_work *open_work(struct gl_timestamps *times)
{
    return &times->ring[times->end % MAX_PENDING];
}

static void write_stamp(struct gl_timestamps *times, int stamp)
{
    if (stamp < 0)
        return;
    int callers_errno = errno;
    uint32_t *query = &open_work(times)->queries[stamp];
    if (!*query)
        times->generate(1, query);
    times->stamp(*query, GL_TIMESTAMP);
    if (stamp <= 1)
        open_work(times)->flushed_ns = stamp && times->flush ? wire_monotonic_ns() : 0;
    if (stamp && times->flush)
        times->flush();
    errno = callers_errno;
}

static uint64_t read_clock(const void *times)
{
    int64_t now = 0;
    ((const struct gl_timestamps *)times)->get(GL_TIMESTAMP, &now);
    return (uint64_t)now;
}

/* Returns false if the GPU has yet to finish it. Queries end in their order. */
static bool try_to_report(struct gl_timestamps *times, const struct queried_work *pending)
{
    uint64_t is_available = 0, ticks[WIRE_MAX_GPU_STAMPS] = {0};
    times->read(pending->queries[pending->work.stamp_count - 1], GL_QUERY_RESULT_AVAILABLE, &is_available);
    if (!is_available)
        return false;
    for (uint32_t i = 0; i < pending->work.stamp_count; i++)
        times->read(pending->queries[i], GL_QUERY_RESULT, &ticks[i]);
    gpu_clock_refresh(&times->clock, read_clock, times);
    /* The first stamp shares its tiles with the commands after it, which began as they were flushed. */
    uint64_t flushed = times->clock.ticks + pending->flushed_ns - times->clock.time_ns;
    ticks[0] = pending->flushed_ns && flushed < ticks[0] ? flushed : ticks[0];
    if (!gpu_work_report(&pending->work, times->queue, &times->clock, ticks, times->bits))
        gpu_work_report_loss(&pending->work, times->queue);
    return true;
}

/* Asking for a result that the driver has yet to be given would make it flush. */
static void collect(struct gl_timestamps *times)
{
    if (times->first == times->end)
        return;
    int callers_errno = errno;
    /* A result would be written into that buffer. One that another context has deleted cannot be bound again.
     */
    int64_t buffer = 0;
    if (times->bind_buffer)
        times->get(GL_QUERY_BUFFER_BINDING, &buffer);
    bool sets_aside = buffer && times->is_buffer((uint32_t)buffer);
    if (sets_aside)
        times->bind_buffer(GL_QUERY_BUFFER, 0);
    while ((!buffer || sets_aside) && times->first < times->end &&
           try_to_report(times, &times->ring[times->first % MAX_PENDING]))
        times->first++;
    if (sets_aside)
        times->bind_buffer(GL_QUERY_BUFFER, (uint32_t)buffer);
    errno = callers_errno;
}

void gl_timestamps_begin(void)
{
    struct gl_timestamps *times = usable();
    if (!times)
        return;
    gl_current->awaits_work = false;
    if (times->is_open)
        return;
    times->queue = times->has_queue ? times->queue : gpu_new_queue_number();
    times->has_queue = times->is_open = true;
    collect(times);
    if (times->end - times->first == MAX_PENDING)
        gpu_work_report_loss(&times->ring[times->first++ % MAX_PENDING].work, times->queue);
    struct gpu_work *work = &open_work(times)->work;
    gpu_work_submit(work);
    write_stamp(times, gpu_work_begin(work));
    for (uint32_t i = 0; i < times->group_count; i++)
        write_stamp(times, gpu_work_push(work, i < MAX_GROUPS ? times->groups[i] : 0, true));
}

void gl_timestamps_pause(void)
{
    struct gl_timestamps *times = usable();
    if (!times)
        return;
    collect(times);
    if (!times->is_open)
        return;
    /* A program may sleep between its last group and the present. */
    if (!gl_current->awaits_work)
        write_stamp(times, gpu_work_end(&open_work(times)->work));
    times->end++;
    times->is_open = false;
    gl_current->awaits_work = true;
}

void gl_timestamps_push_group(const char *name, int length)
{
    struct gl_timestamps *times = usable();
    if (!times)
        return;
    uint32_t id = gpu_zone_name(name, length);
    if (times->group_count < MAX_GROUPS)
        times->groups[times->group_count] = id;
    times->group_count++;
    if (times->is_open)
        write_stamp(times, gpu_work_push(&open_work(times)->work, id, true));
}

void gl_timestamps_pop_group(void)
{
    struct gl_timestamps *times = usable();
    if (!times || !times->group_count)
        return;
    times->group_count--;
    if (!times->is_open)
        return;
    gpu_work_pop(&open_work(times)->work);
    int stamp = gpu_work_next_end(&open_work(times)->work);
    write_stamp(times, stamp);
    gl_current->awaits_work |= stamp >= 0;
}

void gl_timestamps_set_in_list(bool is_in_list)
{
    if (gl_current && gl_current->timestamps)
        gl_current->timestamps->is_in_list = is_in_list;
}

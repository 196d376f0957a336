/* Mono's log profiler, data version 17. The file is read twice: for its names, then for what happened. */
#include "import/mono/mlpd_events.h"
#include "import/mono/mlpd_names.h"

#include <inttypes.h>

#define FILE_MAGIC "\1ZPM"
#define BUFFER_MAGIC "\1LPM"

enum {
    DATA_VERSION = 17,
    FIXED_HEADER_BYTES = 38,
    HEADER_TEXTS = 3,
    BUFFER_HEADER_BYTES = 48,
    BEFORE_STOPPING_WORLD = 6,
    WORLD_RESTARTED = 9,
};

struct mlpd {
    struct mono_profile mono;
    struct mlpd_names names;
    struct chars all;
    struct mlpd_event event;
    uint64_t skipped_buffers;
};

static uint64_t fixed_at(const char *at, size_t bytes)
{
    uint64_t value = 0;
    while (bytes--)
        value = value << 8 | (uint8_t)at[bytes];
    return value;
}

static void take_names(struct mlpd *mlpd, const struct mlpd_buffer *buffer)
{
    const struct mlpd_event *event = &mlpd->event;
    const uint64_t *fields = event->numbers;
    (void)buffer;
    if (event->tag == MLPD_COMPILED)
        mlpd_name_code(&mlpd->names, fields[0],
                       (struct mlpd_code){fields[1], fields[2], event->text, .is_managed = true});
    else if (event->tag == MLPD_NATIVE_SYMBOL)
        mlpd_name_code(&mlpd->names, 0, (struct mlpd_code){fields[0], fields[1], .name = event->text});
    else if (event->tag == MLPD_LOADED && fields[0] == MLPD_CLASS)
        mlpd_name_class(&mlpd->names, fields[1], fields[2], event->text);
    else if (event->tag == MLPD_LOADED && fields[0] == MLPD_IMAGE)
        mlpd_name_image(&mlpd->names, fields[1], event->text);
    else if (event->tag == MLPD_LOADED && fields[0] == MLPD_VTABLE)
        mlpd_name_vtable(&mlpd->names, fields[1], fields[3]);
    else if (event->tag == MLPD_NAMED && fields[0] == MLPD_THREAD)
        builder_track(mlpd->mono.builder, mono_thread(&mlpd->mono, fields[1])->track)->name =
            builder_string(mlpd->mono.builder, event->text);
}

static uint32_t backtrace_of(struct mlpd *mlpd)
{
    uint32_t stack = 0;
    array_each (method, &mlpd->event.methods)
        stack = mono_stack_with(&mlpd->mono, stack, mlpd_method(&mlpd->names, *method));
    return stack;
}

/* Its backtrace runs the other way, and holds only managed methods. */
static void take_sample(struct mlpd *mlpd, int64_t time_ns)
{
    const struct mlpd_event *event = &mlpd->event;
    uint32_t stack = 0, site = 0,
             leaf = event->first_listed ? mlpd_code_at(&mlpd->names, event->first_listed) : 0;
    for (size_t level = event->methods.count; level--;)
        stack = mono_stack_with(&mlpd->mono, stack,
                                site = mlpd_method(&mlpd->names, event->methods.items[level]));
    if (leaf && leaf != site)
        stack = mono_stack_with(&mlpd->mono, stack, leaf);
    mono_sample(&mlpd->mono, mono_thread(&mlpd->mono, event->numbers[0]), stack, time_ns);
}

static void take_happening(struct mlpd *mlpd, const struct mlpd_buffer *buffer)
{
    struct mono_profile *mono = &mlpd->mono;
    const uint64_t *fields = mlpd->event.numbers;
    int64_t time_ns = (int64_t)MIN(buffer->time_ns, TIME_LIMIT_NS);
    uint32_t site;
    switch (mlpd->event.tag) {
    case MLPD_ALLOCATION:
    case MLPD_TRACED_ALLOCATION:
        mono_allocate(mono, mono_thread(mono, buffer->thread), mlpd_type(&mlpd->names, fields[0]), fields[2],
                      backtrace_of(mlpd), time_ns);
        break;
    case MLPD_ENTER:
        mono_enter(mono, mono_thread(mono, buffer->thread), mlpd_method(&mlpd->names, fields[0]), time_ns);
        break;
    case MLPD_LEAVE:
    case MLPD_LEAVE_BY_EXCEPTION:
        mono_leave(mono, mono_thread(mono, buffer->thread), mlpd_method(&mlpd->names, fields[0]), time_ns);
        break;
    case MLPD_COMPILED: /* the log does not say when that began */
        site = mono_runtime_site(mono, "jit", mono_text(mono, "jit"));
        mono_begin(mono, mono_thread(mono, buffer->thread), site, time_ns);
        mono_end(mono, mono_thread(mono, buffer->thread), site, time_ns);
        break;
    case MLPD_GC_PHASE:
        site = mono_runtime_site(mono, "gc", mono_text(mono, "gc of generation %" PRIu64, fields[1]));
        if (fields[0] == BEFORE_STOPPING_WORLD || fields[0] == WORLD_RESTARTED)
            (fields[0] == WORLD_RESTARTED ? mono_end : mono_begin)(mono, mono_thread(mono, buffer->thread),
                                                                   site, time_ns);
        break;
    case MLPD_HEAP_RESIZE:
        mono_heap_size(mono, mono_thread(mono, buffer->thread), fields[0], time_ns);
        break;
    case MLPD_MONITOR:
    case MLPD_TRACED_MONITOR:
        mono_monitor(mono, mono_thread(mono, buffer->thread), fields[0],
                     mono_text(mono, "monitor at 0x%" PRIx64, fields[1]), backtrace_of(mlpd), time_ns);
        break;
    case MLPD_SAMPLE:
        take_sample(mlpd, time_ns);
        break;
    default:
        mono->heap_snapshots += mlpd->event.tag == MLPD_HEAP_SNAPSHOT;
        break;
    }
}

static void read_buffers(struct mlpd *mlpd, size_t offset,
                         void (*take)(struct mlpd *mlpd, const struct mlpd_buffer *buffer))
{
    struct input *input = mlpd->mono.input;
    for (mlpd->skipped_buffers = 0; offset < mlpd->all.length && !input->error;) {
        const char *header = mlpd->all.at + (input->place = offset);
        size_t left = mlpd->all.length - offset;
        if (memcmp(header, BUFFER_MAGIC, MIN(left, 4)) != 0)
            input_fail(input, "no buffer starts here");
        if (left < BUFFER_HEADER_BYTES) {
            input_cut_short(input);
            return;
        }
        size_t length = fixed_at(header + 4, 4), present = MIN(length, left - BUFFER_HEADER_BYTES);
        struct mlpd_buffer buffer = {{.at = (const uint8_t *)header + BUFFER_HEADER_BYTES, .left = present},
                                     fixed_at(header + 8, 8),
                                     fixed_at(header + 16, 8),
                                     fixed_at(header + 24, 8),
                                     fixed_at(header + 32, 8),
                                     fixed_at(header + 40, 8)};
        bool is_known = true;
        while (buffer.events.left && !input->error && (is_known = mlpd_next_event(&buffer, &mlpd->event)) &&
               !buffer.events.broken)
            take(mlpd, &buffer);
        if (present < length)
            input_cut_short(input);
        else if (!is_known)
            mlpd->skipped_buffers++;
        else if (buffer.events.broken)
            input_fail(input, "the buffer ends in the middle of an event");
        offset += BUFFER_HEADER_BYTES + present;
    }
}

static bool recognises(struct chars head)
{
    return chars_start_with(head, FILE_MAGIC);
}

static int read_mlpd(struct input *input, struct builder *builder)
{
    struct chars all = input_take_rest(input);
    if (!recognises(all) || all.length < FIXED_HEADER_BYTES)
        return input_fail(input, "the header of Mono's log is missing or cut short");
    if (all.at[6] != DATA_VERSION)
        return input_fail(input,
                          "the log has data version %d, and judder reads version %d, which Mono 6 writes",
                          (uint8_t)all.at[6], DATA_VERSION);
    size_t offset = FIXED_HEADER_BYTES;
    for (int text = 0; text < HEADER_TEXTS; text++)
        offset += 4 + (offset + 4 <= all.length ? fixed_at(all.at + offset, 4) : 0);
    if (offset > all.length)
        return input_fail(input, "the header of Mono's log is cut short");
    struct mlpd mlpd = {
        {input, builder, .pid = (int64_t)fixed_at(all.at + 32, 4)}, .names.mono = &mlpd.mono, .all = all};
    read_buffers(&mlpd, offset, take_names);
    mlpd_names_sort(&mlpd.names);
    read_buffers(&mlpd, offset, take_happening);
    if (mlpd.skipped_buffers)
        builder_warn(builder, "skipped the rest of %s buffer%s after an unknown event",
                     spell_count(mlpd.skipped_buffers).text, plural(mlpd.skipped_buffers));
    mono_finish(&mlpd.mono);
    mlpd_names_free(&mlpd.names);
    array_free(&mlpd.event.methods);
    return input->error;
}

const struct importer mlpd_importer = {"mlpd", recognises, .read = read_mlpd};

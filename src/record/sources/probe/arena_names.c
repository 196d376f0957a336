#include "record/sources/probe/arena_names.h"

#include "base/memory.h"

void arena_names_start(struct arena_names *names, struct wire_arena *arena, struct writer *writer)
{
    *names = (struct arena_names){arena, writer, memory_zeroed(WIRE_NAMES, sizeof(uint32_t)),
                                  memory_zeroed(WIRE_NAMES, sizeof(uint32_t)),
                                  memory_zeroed(WIRE_SHORT_LIMIT, sizeof(uint16_t))};
    names->short_operations[WIRE_SHORT_END] = ZONE_END + 1;
}

void arena_names_free(struct arena_names *names)
{
    free(names->operations);
    free(names->strings);
    free(names->short_operations);
}

static bool is_handed_out(const struct arena_names *names, uint64_t id)
{
    return id >= WIRE_FIRST_NAME && id < WIRE_NAMES &&
           id - WIRE_OVERFLOW_NAME <=
               atomic_load_explicit(&names->arena->header.name_count, memory_order_relaxed);
}

struct wire_name arena_names_get(const struct arena_names *names, uint64_t id)
{
    return is_handed_out(names, id) ? names->arena->names[id] : (struct wire_name){0};
}

size_t arena_names_copy(const struct arena_names *names, uint64_t id, char text[WIRE_MAX_NAME_BYTES + 1])
{
    if (id == WIRE_OVERFLOW_NAME)
        return (size_t)(stpcpy(text, "(too many names)") - text);
    struct wire_name name = arena_names_get(names, id);
    const char *shared = wire_name_text(names->arena, &name);
    size_t length = shared ? name.length : 0;
    *(char *)mempcpy(text, shared ? shared : "", length) = '\0';
    return length;
}

static uint32_t copy_text(struct arena_names *names, uint64_t id)
{
    /* The writer reads its text more than once, and must find it unchanged. */
    char text[WIRE_MAX_NAME_BYTES + 1];
    return writer_string(names->writer, text, arena_names_copy(names, id, text));
}

uint32_t arena_names_string(struct arena_names *names, uint64_t id)
{
    if (id < WIRE_NAMES && !names->strings[id] && is_handed_out(names, id))
        names->strings[id] = copy_text(names, id);
    return id < WIRE_NAMES ? names->strings[id] : 0;
}

uint32_t arena_names_site(struct arena_names *names, uint64_t id)
{
    if (id < WIRE_FIRST_NAME || id >= WIRE_NAMES || (!names->operations[id] && !is_handed_out(names, id)))
        return 0;
    if (!names->operations[id]) {
        struct wire_name name = names->arena->names[id];
        struct site site = {.name = arena_names_string(names, id), .line = name.line};
        site.file = arena_names_string(names, name.file);
        site.category = arena_names_string(names, name.category);
        names->operations[id] = writer_site(names->writer, site) + 1;
    }
    if (id < WIRE_SHORT_LIMIT && names->operations[id] <= UINT16_MAX)
        names->short_operations[id] = (uint16_t)names->operations[id];
    return names->operations[id] - 1;
}

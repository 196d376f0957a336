#include "base/units.h"
#include "capture/model/object_model.h"
#include "record/sources/graphics/graphics.h"
#include "wire/graphics.h"

#include <stdio.h>

enum {
    MAX_OBJECTS = 1 << 18
};

static uint32_t name_location(struct graphics *graphics, uint32_t location, uint32_t site, bool is_system)
{
    location = location ?: sampler_add_location(sampled_sampler(graphics->sampled));
    if (location)
        series_writer_name_location(sampled_series_writer(graphics->sampled), location,
                                    &(struct located_function){site, .is_system = is_system}, 1);
    return location;
}

static uint32_t location_of(struct graphics *graphics, uint32_t site, bool is_system)
{
    uint32_t location = map_get(&graphics->locations, site);
    if (!location && (location = name_location(graphics, 0, site, is_system)))
        map_put(&graphics->locations, site, location);
    return location;
}

uint32_t graphics_stack(struct graphics *graphics, uint32_t parent, uint32_t site, bool is_system)
{
    uint32_t stack = map_get(&graphics->stacks, map_key(parent, site));
    if (stack)
        return stack;
    stack =
        sampler_add_below(sampled_sampler(graphics->sampled), parent, location_of(graphics, site, is_system));
    map_put(&graphics->stacks, map_key(parent, site), stack);
    sampled_collect(graphics->sampled);
    return stack;
}

static void spell_object(const struct wire_graphics_call *call, char *name, size_t room)
{
    const uint32_t *extent = call->extent;
    int length = snprintf(name, room, "%.*s", WIRE_OBJECT_NAME_BYTES - 1, call->object_name);
    for (int i = 0; extent[0] && i < 3 && (i < 2 || extent[i] > 1); i++)
        length += snprintf(name + length, room - (size_t)length, "%s%u", i ? " x " : "", extent[i]);
    if (call->bytes)
        snprintf(name + length, room - (size_t)length, length ? " (%s)" : "%s", spell_size(call->bytes).text);
}

/* An object with a serial has a location of its own, so that a label which comes later reaches its calls. */
static uint32_t label_of(struct graphics *graphics, const struct graphics_record *record,
                         const struct wire_graphics_call *call)
{
    static const enum object_type types[WIRE_GRAPHICS_OBJECTS] = {[WIRE_SHADER] = OBJECT_SHADER,
                                                                  [WIRE_PIPELINE] = OBJECT_PIPELINE,
                                                                  [WIRE_IMAGE] = OBJECT_IMAGE,
                                                                  [WIRE_BUFFER] = OBJECT_BUFFER,
                                                                  [WIRE_FENCE] = OBJECT_FENCE};
    uint64_t key = map_key(record->process->serial, call->serial);
    uint32_t location = call->serial ? map_get(&graphics->objects, key) : 0;
    if (!call->object || (location && record->name) || (!location && !record->name))
        return location;
    bool has_room = graphics->objects.count + graphics->locations.count < MAX_OBJECTS;
    const char *type = object_type_name(types[call->object]);
    char name[2 * WIRE_OBJECT_NAME_BYTES] = "";
    if (has_room || location)
        spell_object(call, name, sizeof name);
    uint32_t site =
        writer_site(graphics->writer, (struct site){writer_text(graphics->writer, *name ? name : type),
                                                    .category = writer_text(graphics->writer, type)});
    if (!location && (!call->serial || !has_room))
        return location_of(graphics, site, true);
    location = name_location(graphics, location, site, true);
    map_put(&graphics->objects, key, location);
    return location;
}

static uint32_t stack_of(struct graphics *graphics, uint32_t name, bool is_first_draw)
{
    struct writer *writer = graphics->writer;
    uint32_t stack = graphics_stack(graphics, 0, writer_site(writer, (struct site){.name = name}), true);
    return is_first_draw
               ? graphics_stack(
                     graphics, stack,
                     writer_site(writer, (struct site){.name = writer_text(writer, LABEL_FIRST_DRAW)}), true)
               : stack;
}

bool graphics_take_call(struct graphics *graphics, const struct graphics_record *record)
{
    struct wire_graphics_call call;
    uint32_t name = arena_names_string(record->names, record->name);
    if (record->body_bytes < sizeof call || !record->track || (record->name && !name))
        return false;
    memcpy(&call, record->body, sizeof call);
    if (call.object >= WIRE_GRAPHICS_OBJECTS)
        return false;
    int64_t start_ns = MIN(timebase_ns(graphics->timebase, call.start_ticks), record->time_ns);
    uint32_t label = label_of(graphics, record, &call);
    if (!name)
        return true;
    if (!graphics->call_series)
        graphics->call_series = sampled_add_series(graphics->sampled, GRAPHICS_SERIES, "ns",
                                                   (struct series){.weights_last = true});
    series_writer_add_entry(sampled_series_writer(graphics->sampled), graphics->call_series,
                            &(struct entry){start_ns, record->time_ns - start_ns, record->track,
                                            stack_of(graphics, name, call.is_first_draw), 1, .label = label});
    return true;
}

void graphics_free(struct graphics *graphics)
{
    map_free(&graphics->locations);
    map_free(&graphics->objects);
    map_free(&graphics->stacks);
}

/* The wrappers of graphics calls as a source. Their records come through the probe's drain. */
#include "base/error.h"
#include "base/units.h"
#include "record/sources/graphics/graphics.h"
#include "record/sources/source.h"
#include "wire/graphics.h"

#include <errno.h>

struct graphics_in_use {
    struct recording *recording;
    struct graphics graphics;
};

static int plan_graphics(const struct judder_record_options *options, struct recording_plan *plan)
{
    bool wants_gpu_time = options->flags & JUDDER_RECORD_GPU_TIME;
    if (options->process)
        return wants_gpu_time ? fail(-EINVAL, "--gpu must launch the program") : 0;
    if (wants_gpu_time || !(options->flags & JUDDER_RECORD_NO_SAMPLING))
        plan->arena.graphics = WIRE_WANTS_GRAPHICS_CALLS | (wants_gpu_time ? WIRE_WANTS_GPU_TIME : 0);
    plan->needs_sampler |= wants_gpu_time;
    return 0;
}

static int open_graphics(struct recording *recording, void **self)
{
    if (!recording->plan.arena.graphics)
        return 0;
    struct graphics_in_use *used = *self = memory_zeroed(1, sizeof *used);
    used->recording = recording;
    return 0;
}

static bool measures_gpu_time(const struct graphics_in_use *used)
{
    return used->recording->plan.arena.graphics & WIRE_WANTS_GPU_TIME;
}

static void begin_graphics(void *self)
{
    struct graphics_in_use *used = self;
    const struct pipeline *pipeline = &used->recording->pipeline;
    used->graphics =
        (struct graphics){pipeline->writer, pipeline->sampled, .timebase = &used->recording->timebase};
    drain_take_graphics(pipeline->drain, &used->graphics);
    if (measures_gpu_time(used))
        writer_property(pipeline->writer, PROPERTY_GPU_TIME, "1");
}

static int finish_graphics(void *self)
{
    const struct graphics_in_use *used = self;
    if (measures_gpu_time(used) && !used->graphics.gpu_series)
        recording_warn(
            used->recording,
            string_copy("no GPU time was measured; --gpu needs a program that draws with OpenGL 3.3, "
                        "OpenGL ES 3.0 or Vulkan 1.1, and a driver that has timestamps"));
    uint64_t count = used->graphics.unmeasured_count;
    if (count)
        recording_warn(
            used->recording,
            string_format("%s submission%s to the GPU could not be measured, as when a command buffer is "
                          "submitted again before it has run; such a frame has no GPU time",
                          spell_count(count).text, count == 1 ? "" : "s"));
    return 0;
}

static void close_graphics(void *self)
{
    graphics_free(&((struct graphics_in_use *)self)->graphics);
    free(self);
}

const struct record_source graphics_source = {
    .plan = plan_graphics,
    .open = open_graphics,
    .begin = begin_graphics,
    .finish = finish_graphics,
    .close = close_graphics,
};

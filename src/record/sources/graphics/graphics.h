/* Writes what the wrappers of graphics calls report: the calls as the series "graphics", and the GPU's work
 * as spans and as the series "gpu". */
#ifndef JUDDER_RECORD_SOURCES_GRAPHICS_GRAPHICS_H
#define JUDDER_RECORD_SOURCES_GRAPHICS_GRAPHICS_H

#include "capture/model/gpu_model.h"
#include "record/process_tracks.h"
#include "record/sources/probe/arena_names.h"
#include "record/timebase.h"

/* Zeroed but for the first three, it is ready. */
struct graphics {
    struct writer *writer;
    struct sampled *sampled;
    const struct timebase *timebase;
    uint32_t call_series, gpu_series;
    uint64_t unmeasured_count; /* of submissions to the GPU */
    struct map locations;      /* by site */
    struct map objects;        /* the locations of those that may be renamed, by process and serial */
    struct map stacks;         /* by parent and site */
};

/* A record of a stream, which may hold anything. */
struct graphics_record {
    struct arena_names *names;
    struct process_tracks *processes;
    struct process *process;
    uint32_t track, name;
    int64_t time_ns;
    const void *body;
    size_t body_bytes;
};

/* Both return false for garbage. */
bool graphics_take_call(struct graphics *graphics, const struct graphics_record *record);
bool graphics_take_gpu_work(struct graphics *graphics, const struct graphics_record *record);

/* The stack that has this site below `parent`. */
uint32_t graphics_stack(struct graphics *graphics, uint32_t parent, uint32_t site, bool is_system);

void graphics_free(struct graphics *graphics);

#endif

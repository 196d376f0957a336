/* A stretch of work for the GPU with the timestamps that were put into it, from the recording of its commands
 * to its report. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GPU_WORK_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GPU_WORK_H

#include "wire/graphics.h"

#include <stdbool.h>

struct gpu_work {
    uint64_t submitted_ns, submitted_ticks; /* the second is on the clock of the frames' marks */
    uint32_t stamp_count;
    uint32_t names[WIRE_MAX_GPU_STAMPS];
    uint32_t depth;    /* of the zones that are open */
    uint64_t measured; /* a bit for each of those that has a stamp */
    uint32_t owed;     /* ends of zones that came where no stamp could stand */
};

/* Relates a GPU's timestamps to CLOCK_MONOTONIC. */
struct gpu_clock {
    uint64_t ticks, time_ns; /* of one moment */
    double tick_ns;
};

/* Each returns the number of the stamp to write now, or -1 for none. */
int gpu_work_begin(struct gpu_work *work);
int gpu_work_push(struct gpu_work *work, uint32_t name, bool can_stamp);
void gpu_work_pop(struct gpu_work *work);
int gpu_work_next_end(struct gpu_work *work); /* of the zones that were popped */
int gpu_work_end(struct gpu_work *work);

/* A zone's name, or 0 while nothing is recorded. A length below 0 is that of a C string. */
uint32_t gpu_zone_name(const char *text, int length);

uint32_t gpu_new_queue_number(void);

void gpu_work_submit(struct gpu_work *work);

/* Reads the GPU's clock now and then. `read` returns 0 if it fails. */
void gpu_clock_refresh(struct gpu_clock *clock, uint64_t (*read)(const void *context), const void *context);

/* Returns false, and reports nothing, if the timestamps cannot be those of this work. They have `bits` valid
 * bits. */
bool gpu_work_report(const struct gpu_work *work, uint32_t queue, const struct gpu_clock *clock,
                     const uint64_t *ticks, unsigned bits);

/* Of work that will never be reported. */
void gpu_work_report_loss(const struct gpu_work *work, uint32_t queue);

#endif

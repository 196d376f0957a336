/* Cuts a capture into frames, by its marks or by its zones. */
#ifndef JUDDER_ANALYSIS_FRAMES_H
#define JUDDER_ANALYSIS_FRAMES_H

#include "analysis/query.h"
#include "capture/reader.h"

struct frame {
    int64_t start_ns, duration_ns;
    uint32_t track; /* 0: it belongs to every thread */
};

static inline int64_t frame_end_ns(const struct frame *frame)
{
    return frame->start_ns + frame->duration_ns;
}

/* The marks of one source and name on one thread. */
struct loop {
    enum mark_source source;
    uint32_t name, track;
    uint64_t mark_count;
};

typedef ARRAY(struct loop) loop_array;

/* A frame's position is its number. */
struct frames {
    ARRAY(struct frame) all;
    char *origin;         /* what they were cut by, in words; NULL if there is nothing */
    const char *function; /* whose calls they are, or NULL */
    size_t left_out;      /* stretches between two marks that overlap a pause or lost marks */
};

int frames_find(struct frames *frames, struct capture *capture, const struct query *query);
void frames_free(struct frames *frames);

/* The default loop comes first. */
void frames_list_loops(const struct capture *capture, loop_array *loops);

/* For frames_find(). `chosen` is by track, or NULL for the default. */
int frames_from_marks(struct frames *frames, const struct capture *capture, const struct query *query,
                      const bool *chosen);
int frames_from_zones(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen);

#endif

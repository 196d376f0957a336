/* Cuts a capture into frames, by its marks, its zones or the turns of its loops. */
#ifndef JUDDER_ANALYSIS_FRAMES_FRAMES_H
#define JUDDER_ANALYSIS_FRAMES_FRAMES_H

#include "analysis/query/query.h"
#include "base/intervals.h"
#include "capture/read/reader.h"

struct frame {
    int64_t start_ns, duration_ns;
    uint32_t track;   /* 0: it belongs to every thread */
    bool is_averaged; /* its time is the mean of a run of frames */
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

typedef ARRAY(struct frame) frame_array;

/* One that spans turns of its server's loop. */
struct timed_request {
    struct frame frame;
    int64_t peer_time_ns; /* these two find its entry among the peers */
    uint32_t mark_track;
    struct interval turn; /* its longest part in which a turn served it or held it up */
};

typedef ARRAY(struct timed_request) timed_request_array;

struct track_progress {
    size_t blocks, frames;
    bool has_any; /* unfinished zones count here, and only here */
};

struct capture_loops;
struct loop_facts;

/* What holds beside a frame's standing out from the others. Zeroed, nothing does. */
struct spike_rule {
    int64_t least_ns;    /* a shorter frame is no spike */
    int64_t deadline_ns; /* but a longer one than this always is */
    int64_t stall_ns;    /* and so is one of this length among far shorter ones, however many there are */
};

/* How much of the capture the frames have been cut from. */
struct frames_progress {
    loop_array loops; /* in the order of their first marks */
    struct map loop_numbers;
    size_t marks, calls, gaps;
    struct loop loop;
    size_t threads;                      /* that mark it */
    bool moves;                          /* between them */
    size_t judged_marks, judged_threads; /* of its process, when that was last asked */
    bool has_opening;
    uint32_t edition, revision; /* of the capture */

    size_t sites;    /* that match */
    bool is_pattern; /* since no site has that very name */
    size_t stops;
    uint64_t zone_offset, span_offset;
    ARRAY(struct track_progress) tracks;
    frame_array joined; /* in lockstep, also those that some threads have yet to finish */

    struct capture_loops *found; /* may be NULL */
    uint32_t found_edition, found_number;
    bool skips_glances;
    size_t turns;
};

/* A frame's position is its number, and they are in the order of their ends. */
struct frames {
    frame_array all;
    char *origin;         /* what they were cut by, in words; NULL if there is nothing */
    const char *function; /* whose calls they are, or NULL */
    size_t left_out;      /* stretches between two marks that overlap a pause, a stop or lost marks */
    struct frame opening; /* the latest mark, where marks begin frames; else its track is 0 */
    bool are_turns;       /* of a loop that was found; the opening is then one that takes long */
    int64_t unparted_ns;  /* of full load, in which only stalls are frames */
    struct spike_rule rule;
    bool are_requests;
    timed_request_array requests; /* those of them that are no turns */
    size_t unchanged;             /* how many the latest update left as they were */
    bool has_backlog;             /* that update stopped at its limit */
    const struct capture *capture;
    struct frames_progress progress;
};

int frames_find(struct frames *frames, struct capture *capture, const struct query *query);

/* Catches up with a capture that has grown, from zeroed frames on, and always for the same query. It decodes
 * the zones of about `byte_limit` bytes of the file at most. */
int frames_update(struct frames *frames, struct capture *capture, const struct query *query,
                  uint64_t byte_limit);

/* The options that choose frames, for PROPERTY_FRAME_OPTIONS. The caller frees them. */
char *frames_spell_options(const struct query *query);

/* The copy cannot be updated. */
void frames_copy(struct frames *copy, const struct frames *frames, struct capture *capture);

/* The position of the first frame that ends after `time_ns`. */
size_t frames_first_after(const struct frames *frames, int64_t time_ns);
void frames_free(struct frames *frames);

/* The default loop comes first. */
int loops_best_first(const void *a, const void *b);
void frames_list_loops(const struct capture *capture, loop_array *loops);

/* For frames_update(). `chosen` is by track, or NULL for the default. */
int frames_from_marks(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen);
int frames_from_zones(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen, uint64_t byte_limit);

int frames_from_loops(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen);

int frames_from_requests(struct frames *frames, struct capture *capture, const bool *chosen);

/* Adds the loop's new turns. */
void frames_take_turns(struct frames *frames, const struct capture *capture,
                       const struct capture_loops *loops, const struct loop_facts *loop, const bool *chosen);
struct spike_rule spike_rule_of_loop(const struct loop_facts *loop);

/* Adds those of the calls that are new and on these tracks, or with NULL on any. */
void frames_take_calls(struct frames *frames, const struct capture *capture, const event_array *calls,
                       const bool *marking);

/* Merges the frames from `first_new` on into those before. */
void frames_sort_new(struct frames *frames, size_t first_new);

#endif

/* Where the time of a few frames went, on every track: by zone, and by stack. */
#ifndef JUDDER_ANALYSIS_LEDGER_H
#define JUDDER_ANALYSIS_LEDGER_H

#include "analysis/cause.h"
#include "analysis/frames.h"
#include "analysis/stack_paths.h"

/* How long one path of zones was innermost. */
struct ledger_cell {
    uint32_t track, path;
    uint64_t count;
    int64_t ns;
    /* Of its stretches, which may end after the frame does. */
    int64_t longest_ns, longest_end_ns, last_end_ns;
};

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_BLOCKED,
    ACTIVITY_PREEMPTED,
    ACTIVITIES
};

/* A sample or a wait. A few from just after the frame are there too, with no weight. */
struct piece {
    uint32_t track, other_track;
    uint32_t path, zone;
    enum activity activity;
    enum cause_kind kind;
    bool is_caller_guessed;
    int64_t start_ns, end_ns; /* these may lie outside the frame */
    double ns;
    uint32_t lock, release_path; /* of a wait that --locks recorded */
};
typedef ARRAY(struct piece) piece_array;

/* The allocations of one stack in one zone. */
struct allocation_cell {
    struct piece place;
    uint32_t stack;
    uint64_t count;
    int64_t bytes;
};

struct ledger {
    const struct frame *frame;
    bool wants_cells; /* of both kinds */
    ARRAY(struct ledger_cell) cells;
    ARRAY(struct allocation_cell) allocations;
    struct map index, allocation_index;
    piece_array pieces, lock_waits; /* the latter only until they are tidied into the former */
};

/* Whether it proves that the frame ran its functions. A wait that is timed by polling may leak across an
 * edge, and some stacks are borrowed from an earlier sample. */
static inline bool ledger_holds_whole(const struct ledger *ledger, const struct piece *piece)
{
    return piece->ns > 0 && piece->activity != ACTIVITY_PREEMPTED && !piece->is_caller_guessed &&
           (piece->ns * 2 > (double)(piece->end_ns - piece->start_ns) ||
            piece->ns * 2 > (double)ledger->frame->duration_ns);
}

struct run_time {
    double self, below;
};

/* The names of what ledgers hold. */
struct ledger_paths {
    struct paths zones, functions;
    struct stack_paths stacks;
    ARRAY(uint8_t) kinds;          /* by path of functions: what its names say of any time in it */
    ARRAY(struct run_time) run_ns; /* by path of functions; see other_uses.h */
    int64_t period_ns;             /* between samples; 0 without any */
    bool has_waits;
    const char *frame_function; /* as the user named it, or NULL */
};

void ledger_paths_start(struct ledger_paths *paths, const struct capture *capture,
                        const char *frame_function);
void ledger_paths_free(struct ledger_paths *paths);

/* Each ledger comes with its first two fields set. */
void ledgers_fill(struct ledger *ledgers, size_t count, struct capture *capture, struct ledger_paths *paths);
void ledger_free(struct ledger *ledger);

/* A slow frame beside typical ones. */
struct comparison {
    const struct ledger_paths *paths;
    const struct ledger *slow;
    const struct ledger *const *typical;
    size_t typical_count;
    int64_t typical_ns; /* their mean length */
    const bool *chosen; /* by track: where to look. NULL: on the frame's own thread. */
};

enum {
    LEAST_SHARE_DIVISOR = 10, /* a cause holds a tenth of the frame's excess */
    BULK_PERCENT = 75,
};

/* Which part of a ledger is compared: one track, or as below. */
#define OWN_TRACK UINT32_MAX
#define OTHER_TRACKS (UINT32_MAX - 1)

static inline bool ledger_takes(const struct ledger *ledger, uint32_t track, uint32_t tracks)
{
    if (tracks == OWN_TRACK || tracks == OTHER_TRACKS)
        return (track == ledger->frame->track) == (tracks == OWN_TRACK);
    return track == tracks;
}

/* The parts of the slow frame in which to look for causes. */
void comparison_list_tracks(const struct comparison *comparison, u32_array *parts);

#endif

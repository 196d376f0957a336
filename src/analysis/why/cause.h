/* One reason why a frame took longer than typical ones. */
#ifndef JUDDER_ANALYSIS_WHY_CAUSE_H
#define JUDDER_ANALYSIS_WHY_CAUSE_H

#include "analysis/why/roles.h"
#include "capture/model/object_model.h"

/* Samples come at a steady rate, so a function's count in a frame strays by about one. */
#define CONVINCING_SAMPLES 2.5

enum cause_kind {
    CAUSE_UNKNOWN,
    CAUSE_CPU,
    CAUSE_KERNEL,
    CAUSE_FAULTS,
    CAUSE_ALLOC,
    CAUSE_BLOCKED,
    CAUSE_LOCK,
    CAUSE_PREEMPTED,
    CAUSE_GPU,
    CAUSE_GC,
    CAUSE_LATE,
    CAUSE_KINDS
};

/* Each nanosecond of a thread is in one of these, unless a collector has paused its process. */
enum time_state {
    TIME_RUNNING,
    TIME_BLOCKED,
    TIME_PREEMPTED,
    TIME_LATE,
    TIME_STATES,
    TIME_PAUSED,
    TIME_UNKNOWN, /* only zones tell of it, or nothing */
};

enum cause_manner {
    MANNER_UNKNOWN,
    MANNER_NEW, /* typical frames do not run it */
    MANNER_MORE_OFTEN,
    MANNER_SLOWER,
    MANNER_BOTH,
};

/* A zone or a function, with all that it holds, in the slow frame and on average in the typical ones. */
struct finding {
    uint32_t path; /* a root: nothing can be named */
    enum cause_manner manner;
    int64_t total_ns, typical_ns;
    uint64_t count;
    double typical_count;
};

/* What a function allocated in the slow frame, and on average in the typical ones. */
struct allocation_finding {
    uint64_t count;
    int64_t bytes;
    double typical_count, typical_bytes;
    uint32_t site; /* where most of it was */
};

/* What a culprit waited for, or who had its processor. */
struct object_finding {
    enum object_type type;
    uint32_t label;  /* of the one that took longest, or 0 */
    uint32_t others; /* how many more there were, if that one took less than the bulk */
    uint32_t waits;
    bool is_count_estimated;
};

struct culprit {
    uint32_t track;
    enum cause_kind kind;
    enum time_state state;
    bool is_caller_guessed; /* its kernel time has no known caller */
    int64_t excess_ns;
    int64_t end_ns; /* of its longest stretch, or its last sample */
    struct finding zone, function;
    /* These three are paths of functions. */
    uint32_t departure; /* where it leaves typical frames; the function, unless that has a better name */
    uint32_t leaf;      /* the deepest that has most of its excess */
    uint32_t activity;  /* where the activity begins that it mostly is, or 0 */
    enum role activity_role;
    struct object_finding object;
    struct allocation_finding allocations; /* where they are unusual */
};
typedef ARRAY(struct culprit) culprit_array;

/* How a thread stands to the one that waited for it. */
enum link_kind {
    LINK_HOLDER,
    LINK_JOINED,
    LINK_RIVAL, /* it had the processor */
    LINK_PEER,  /* its process has the other end, or is the child */
    LINK_WAKER,
    LINK_GPU, /* one of its queues */
};

/* One step of a chain of waits. */
struct link {
    struct culprit culprit;
    enum link_kind kind;
    bool is_inferred;
    bool closes_cycle;     /* it waits for a thread earlier in the chain */
    uint32_t release_path; /* where the holder gave up the lock, or 0 */
};
typedef ARRAY(struct link) link_array;

struct cause {
    struct culprit culprit;
    uint32_t first_link, link_count; /* in the links that all causes share */
    enum object_type shortage;       /* of the whole machine at the time, that accounts for it */
    float samples, typical_samples;  /* of its function, if it was running */
    bool is_beyond_chance;           /* however few those are */
    bool is_wait_of_request;         /* and not of its thread; any object is inferred */
    bool is_gpu_as_usual;            /* which leaves the display to have been waited for */
};
typedef ARRAY(struct cause) cause_array;

static inline int compare_causes(const void *first, const void *second)
{
    const struct culprit *a = &((const struct cause *)first)->culprit,
                         *b = &((const struct cause *)second)->culprit;
    if (a->excess_ns != b->excess_ns)
        return COMPARE(b->excess_ns, a->excess_ns);
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    int order = COMPARE(a->function.path + a->zone.path, b->function.path + b->zone.path);
    return order ? order : COMPARE(a->kind, b->kind);
}

#endif

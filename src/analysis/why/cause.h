/* One reason why a frame took longer than typical ones. */
#ifndef JUDDER_ANALYSIS_CAUSE_H
#define JUDDER_ANALYSIS_CAUSE_H

#include "base/memory.h"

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
    CAUSE_KINDS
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

struct culprit {
    uint32_t track;
    int64_t excess_ns;
    int64_t end_ns; /* of its longest stretch, or its last sample */
    struct finding zone, function;
    uint32_t leaf; /* the deepest path below the function that has most of its excess */
    enum cause_kind kind;
    bool is_caller_guessed;                /* its kernel time has no known caller */
    uint32_t lock;                         /* its name, or 0 */
    struct allocation_finding allocations; /* where they are unusual */
};
typedef ARRAY(struct culprit) culprit_array;

struct cause {
    struct culprit culprit;
    struct culprit behind; /* what the thread waited for; its track is 0 if nothing is known */
    bool is_behind_inferred;
    uint32_t release_path; /* where the holder gave up the lock, or 0 */
    bool is_sampled;       /* its times are only as good as its samples */
    double samples, typical_samples;
};
typedef ARRAY(struct cause) cause_array;

static inline int compare_causes(const void *first, const void *second)
{
    const struct culprit *a = &((const struct cause *)first)->culprit,
                         *b = &((const struct cause *)second)->culprit;
    if (a->excess_ns != b->excess_ns)
        return COMPARE(b->excess_ns, a->excess_ns);
    return a->track != b->track ? COMPARE(a->track, b->track)
                                : COMPARE(a->function.path + a->zone.path, b->function.path + b->zone.path);
}

#endif

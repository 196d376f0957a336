/* What a capture holds, as the writer takes it and the reader gives it. The numbers here are stored in files.
 * Times are nanoseconds from the start of the capture. */
#ifndef JUDDER_CAPTURE_MODEL_MODEL_H
#define JUDDER_CAPTURE_MODEL_MODEL_H

#include "base/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIME_LIMIT_NS (INT64_C(1) << 61) /* leaves room to add two times */
#define NO_NUMBER INT64_C(-1)            /* the pid or tid of a track that has none */

/* Properties that change how a capture is read. */
#define PROPERTY_CUT "cut"                     /* what it was imported from was cut short */
#define PROPERTY_LOCKSTEP "lockstep"           /* frames from zones are in lockstep */
#define PROPERTY_FRAME_OPTIONS "frame_options" /* the marks stand for the zones that these options chose */
#define PROPERTY_THINNED "thinned" /* only the stretches of EVENT_KEPT have detail; names the recording */

#define PROPERTY_KEEP_SLOW "keep_slow" /* nanoseconds, or "auto" */
#define PROPERTY_MAX_SIZE "max_size"
#define PROPERTY_ALLOC_INTERVAL "alloc_interval"
#define PROPERTY_FRAME_FUNCTION "frame_function" /* of --frame-on or --frame-call */
/* When the program was killed or left running, and perhaps the pid of a wrapper, which exited by itself. */
#define PROPERTY_CUT_OFF "cut_off"
/* "FROM_NS ORIGIN_UNIX_NS OFFSET_S;" for each time from which on the wall clock had another origin or zone.
 */
#define PROPERTY_WALL_CLOCK "wall_clock"
#define PROPERTY_UNHOOKED "unhooked"
#define PROPERTY_FRAMES_HZ                                                           \
    "frames_hz" /* the rate of samples in a runtime's threads, which make the frames \
                 */
#define PROPERTY_COLLECTIONS "collections"
#define COLLECTION_ZONE "garbage collection"
#define PROPERTY_GPU_TIME "gpu_time" /* it was asked for, and the tracks that are named so have it */
#define GPU_TRACK_PREFIX "GPU queue "
#define GPU_WORK_ZONE "GPU work"
#define JAVA_CATEGORY "java" /* of a method's site */

/* The categories of script functions. In brackets, each stands for such functions that could not be read. */
#define SCRIPT_CATEGORIES "Python", "Lua", "JavaScript", ".NET", "GDScript"

/* With a category after it, this property holds how many of its stacks were read, and how many were missed.
 */
#define PROPERTY_SCRIPT_STACKS "stacks:"

/* Functions of those categories that stand for a part of the runtime. They have no file. */
#define SCRIPT_COLLECTOR "gc"
#define SCRIPT_LOCK_WAIT "take_gil"
#define UNHOOKED_WARNING \
    "a program is linked statically or lost LD_PRELOAD, so its allocations and locks are missing"

enum {
    ID_LIMIT = 1 << 24, /* of strings, sites and tracks */
    DEPTH_LIMIT = 16000,
    TEXT_LIMIT = 1 << 16, /* bytes of a string, a property or an event's text */
};

enum track_kind {
    TRACK_THREAD = 0,
    TRACK_FIBER = 1,
    TRACK_SPANS = 2,  /* holds spans, which nest where one contains another */
    TRACK_ASYNC = 3,  /* holds spans, which never nest */
    TRACK_UNSEEN = 4, /* holds CPU time that no known thread accounts for */
    TRACK_KINDS
};

static inline const char *track_kind_name(enum track_kind kind)
{
    static const char *const names[TRACK_KINDS] = {"thread", "fiber", "spans", "async", "unseen"};
    return names[kind];
}

/* Tracks are numbered from 1. Names are string ids. */
struct track {
    enum track_kind kind;
    uint32_t process; /* tells processes apart where a pid was reused or kept across exec */
    int64_t pid, tid;
    uint32_t name, process_name;
    int64_t start_ns, end_ns;
    bool has_ended;
};

/* What a zone is called and where it stands in the source, as string ids. */
struct site {
    uint32_t name, file, category, line;
};

enum {
    HINTS_OF_A_KIND = 3,
    /* The positions in `struct code_facts`, which are those in the file. */
    FACT_PATH = 0,
    FACT_BUILD_ID = 1, /* in hexadecimal */
    FACT_OWN_NAME = 2,
    FACT_STRINGS = 3,
    FACT_CALLS = FACT_STRINGS + HINTS_OF_A_KIND,
    FACTS = FACT_CALLS + HINTS_OF_A_KIND
};

/* What is known of a function that has no name, and of its module, as string ids. Any other site has zeros.
 */
struct code_facts {
    uint32_t strings[FACTS];
};

static inline bool code_facts_exist(const struct code_facts *facts)
{
    return facts && memcmp(facts, &(struct code_facts){0}, sizeof *facts) != 0;
}

/* A track's zones are a run of operations: one of these, or the id of the site of a zone that begins. */
enum {
    ZONE_END = 0,
    ZONE_CUT = 1, /* ends it as unfinished */
    FIRST_SITE = 2,
};

/* Everything sparser than zones is an event. The comments say what `subject` and `value` hold. */
enum event_kind {
    /* Marks, which a reader keeps in memory. Their subject is the string that names the loop, or 0. */
    EVENT_MARK = 0,     /* value: enum mark_source */
    EVENT_MARK_RUN = 1, /* value: a struct mark_run, whose frames end at even steps up to the event's end */

    /* Gaps and other facts about the recording itself, which a reader keeps in memory too. */
    EVENT_PAUSE = 16, /* of the track's whole process, or without a track of all */
    EVENT_RESUME = 17,
    EVENT_DROPPED = 18,       /* value: how many events */
    EVENT_DROPPED_MARKS = 19, /* value: how many of those were marks */
    EVENT_GARBLED = 20,       /* value: how many runs of shared memory made no sense */
    EVENT_STRAY_ENDS = 21,    /* value: how many ends had no begin */
    EVENT_BAD_SPANS = 22,     /* value: how many spans had impossible times */
    EVENT_STALL = 23,         /* the thread waited for a lossless recorder */
    EVENT_SPAN_OPENED = 24,   /* subject: site; value: a serial. The span is still open. */
    EVENT_SPAN_CLOSED = 25,   /* value: that serial. An EVENT_SPAN now stands for it. */
    EVENT_DAMAGE = 26, /* never stored: the reader's own note of when a damaged block may have held marks */
    EVENT_MISSED_SAMPLES = 27, /* value: how many */
    EVENT_UNKNOWN_FREES = 28,  /* likewise */
    EVENT_TRIMMED = 29,        /* all but the marks of this stretch was left out */
    EVENT_KEPT = 30,           /* a thinned capture has this stretch in detail; value 1: and all after it */
    EVENT_SAVE = 31,           /* the user or the program asked for the last seconds */
    EVENT_FRAME_OPEN = 32,     /* a call or zone that will be a frame began then, and is taking long */
    EVENT_STOP = 33,           /* the track's whole process was stopped, as by Ctrl-Z; these may overlap */
    EVENT_SHORTAGE = 34, /* subject: the name of an object_type; value: nanoseconds lost to it meanwhile */

    /* Notes. */
    EVENT_INTEGER = 48, /* subject: its name; value: its bits */
    EVENT_REAL = 49,
    EVENT_MESSAGE = 50,      /* value: enum judder_level; with text */
    EVENT_ZONE_INTEGER = 51, /* subject: the site of the track's innermost zone */
    EVENT_ZONE_REAL = 52,
    EVENT_ZONE_TEXT = 53,
    EVENT_FIBER = 54, /* subject: the track that this thread runs from now on, or 0 for its own; value: 0 or
                         FIBER_SEEN */

    /* Spans. Their subject is a site. */
    EVENT_SPAN = 80,
    EVENT_UNFINISHED_SPAN = 81,
    EVENT_KINDS = 96
};

/* The switch was seen from outside, as a goroutine's is. The thread keeps its zones. Such an event is
 * repeated while it holds, and says nothing of the time more than SEEN_FIBER_NS after it. */
#define FIBER_SEEN 1
#define SEEN_FIBER_NS INT64_C(400000000)

#define SPAN_UNLISTED (UINT64_C(1) << 63) /* in a span's value: it is for statistics, and not for the log */

/* Frames come from the source with the highest rank unless the user picks one. */
enum mark_source {
    MARK_PROBE = 0,
    MARK_PRESENT = 1,
    MARK_FUNCTION = 2, /* a function was entered */
    MARK_CALL = 3,     /* with a duration: one call of a function, which is a whole frame */
    MARK_TURN = 4,     /* likewise: one busy stretch of a loop that was found in the waits */
    MARK_REQUEST = 5,  /* likewise: from a client's request to its reply */
    MARK_SOURCES,
    MARK_ZONE = 7, /* with a duration: a zone named "frame", which a thinned capture may lack otherwise */
};

/* Frames of which only the mean time is known. */
struct mark_run {
    enum mark_source source;
    uint32_t count;
    int64_t mean_ns; /* of calls and zones */
};

enum {
    MARK_RUN_LIMIT = 1 << 16
};

static inline uint64_t mark_run_pack(struct mark_run run)
{
    return (uint64_t)run.mean_ns << 19 | (run.count - 1) << 3 | run.source;
}

static inline struct mark_run mark_run_unpack(uint64_t value)
{
    return (struct mark_run){value & 7, (value >> 3) % MARK_RUN_LIMIT + 1, (int64_t)(value >> 19)};
}

struct event {
    enum event_kind kind;
    uint32_t track; /* 0: none in particular */
    int64_t time_ns;
    int64_t duration_ns;
    uint32_t subject;
    uint32_t text_bytes;
    uint64_t value;
    const char *text;
};

typedef ARRAY(struct event) event_array;

#endif

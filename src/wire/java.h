/* What the agent in a JVM is asked for, and what it tells. Both sides come from one installation, so this is
 * no promise. */
#ifndef JUDDER_WIRE_JAVA_H
#define JUDDER_WIRE_JAVA_H

#include "wire/agent.h"

#include <inttypes.h>

#define JAVA_AGENT_FILE "libjudder-jvm.so"
#define JAVA_AGENT_VARIABLE "JUDDER_JVM" /* the option that the hooks give each new JVM, or empty */

/* The agent's options are these five fields, with colons between. With none it only brings in the probe. */
struct java_settings {
    unsigned flags;
    int64_t period_ns;
    int64_t frameless_period_ns;  /* of CPU samples, until a Java thread marks a frame */
    int64_t alloc_interval_bytes; /* 0: no allocations */
    char method[512];             /* whose calls make the frames, or empty */
};

enum {
    JAVA_WANTS_SAMPLES = 1 << 0,
    JAVA_WANTS_SNAPSHOTS = 1 << 1,
    JAVA_WANTS_LOCKS = 1 << 2,
    JAVA_WANTS_CALLS = 1 << 3, /* a frame lasts from the method's entry to its return */
    JAVA_WANTS_NO_LOSS = 1 << 4,
    JAVA_MAY_USE_PERF = 1 << 5,
    JAVA_WANTS_ALL_THREADS = 1 << 6, /* nobody else can sample those that run no Java code */
};

/* What loading the agent into a running JVM returns. */
enum java_outcome {
    JAVA_STARTED = 0,
    JAVA_NOT_READY = 101,
    JAVA_NOT_HOTSPOT,
    JAVA_OLD_PROBE,
    JAVA_NO_RESOURCES,
};

/* The comments say what the fields of a record hold. */
enum java_kind {
    JAVA_PROGRESS, /* all that is older has been sent. It comes first, and last with a time of INT64_MAX. */
    JAVA_LOSS,     /* amount: how many; detail: their kind */
    JAVA_WARNING,  /* name */
    JAVA_THREAD_BEGIN, /* name, if it is a Java thread. The agent samples it from now on. */
    JAVA_THREAD_NAME,  /* name */
    JAVA_THREAD_END,
    JAVA_SAMPLE,   /* amount: how many of period_ns; detail: enum java_mode; id: enum java_gap */
    JAVA_SNAPSHOT, /* at a thread off the processor. detail: enum java_state; amount: ns between snapshots */
    JAVA_ALLOCATION, /* id; name: the class; amount: bytes */
    JAVA_FREE,       /* id; name: likewise */
    JAVA_LOCK_WAIT,  /* name: the lock's class */
    JAVA_LOCK_WAIT_END,
    JAVA_COLLECTION,   /* amount: the pause in ns */
    JAVA_METHOD_FOUND, /* detail: enum java_finding */
    JAVA_RATE,         /* amount: the ns between samples from now on */
    JAVA_MARK,         /* amount: the call's length in ns, if that is wanted */
    JAVA_LONG_CALL,    /* began then, and has not returned */
    JAVA_KINDS
};

enum java_finding {
    JAVA_METHOD_IS_WATCHED,
    JAVA_METHOD_IS_NATIVE,
    JAVA_BREAKPOINTS_TAKEN,
};

enum java_mode {
    JAVA_IN_USER_MODE,
    JAVA_IN_KERNEL,
    JAVA_IN_FAULT,
};

enum java_state {
    JAVA_RUNNABLE,
    JAVA_BLOCKED,
    JAVA_WAITING,
    JAVA_TIMED_WAITING,
    JAVA_HELD_BY_VM, /* RUNNABLE to Java, but waiting inside the JVM, as for free memory */
    JAVA_STATES
};

/* What a sample's stack lacks. Up to JAVA_AT_SAFEPOINT these are the failures of AsyncGetCallTrace(),
 * negated. */
enum java_gap {
    JAVA_NO_FRAMES = 0,
    JAVA_UNKNOWN_NATIVE = 3,
    JAVA_UNWALKABLE_NATIVE,
    JAVA_UNKNOWN_JAVA,
    JAVA_UNWALKABLE_JAVA,
    JAVA_AT_SAFEPOINT = 10,
    JAVA_NATIVE_THREAD,
    JAVA_BETWEEN_TICKS,
    JAVA_OTHER_FAILURE,
    /* Only the leaf is missing. */
    JAVA_ENTRY_OR_EXIT,
    JAVA_DISPATCH,
    JAVA_IN_VM,
    JAVA_INTRINSIC,
    JAVA_WHOLE
};

enum {
    JAVA_MAX_DEPTH = 1024
};

/* The body of a WIRE_AGENT record is the word WIRE_JAVA_AGENT, this record, and a stack from the leaf on: for
 * each call a name with its file and line. A last 0 says that the stack is cut. */
struct java_record {
    uint32_t kind;
    int32_t tid;
    int64_t time_ns; /* on CLOCK_MONOTONIC */
    int64_t amount;
    uint64_t id;
    union {
        uint32_t name, period_ns;
    };
    uint32_t detail;
};

#endif

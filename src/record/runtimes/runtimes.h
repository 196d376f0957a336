/* The runtimes whose own functions or fibers judder can follow, each a row of the table in runtimes.c. */
#ifndef JUDDER_RECORD_RUNTIMES_RUNTIMES_H
#define JUDDER_RECORD_RUNTIMES_RUNTIMES_H

#include "record/doctor/doctor.h"
#include "record/sources/source.h"

struct runtime {
    /* Its part in a recording, if any. The source plans and opens whether or not it was asked for. */
    const struct record_source *source;

    /* How the sampler reads its scripts' stacks from outside, if it does. */
    const struct script_runtime *script;

    /* Its line in `judder doctor`, unless it needs no more than the sampler does. */
    struct diagnosis (*examine)(void);

    /* The JUDDER_RECORD_ flag that loads its agent, which then stands in for the native sources of
     * allocations, locks and frames from a function. A runtime that needs no option leaves out this and the
     * rest. */
    uint64_t agent_flag;

    /* These find it where it was not asked for: in a running process, and in a launched one's arena. */
    bool (*is_loaded_in)(pid_t pid);
    bool (*has_signed)(const struct wire_arena *arena);

    /* Returns what the user is then told, as a new string. */
    char *(*advise)(void);
};

/* NULL after the last. */
const struct runtime *runtime_at(size_t position);

bool runtimes_use_agent(const struct judder_record_options *options);
void runtimes_examine(diagnosis_array *diagnoses);

/* Gives advice, once for each runtime, when one turns out to be recorded without its agent. */
extern const struct record_source runtimes_source;

#endif

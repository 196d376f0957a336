/* Python's part of a native stack. Each call from native code into Python has an *evaluator* there, and under
 * that a *run* of native functions, down to the next. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_EVALUATORS_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_EVALUATORS_H

#include "record/runtimes/python/reading.h"

/* Zeroed but for `host`, it is ready. */
struct evaluators {
    const struct script_host *host;
    struct weaving *weaving;
    u32_array positions;
    struct map line_numbers; /* by line of cache: the position in `bytecodes` of what lies there, plus 1 */
    ARRAY(struct remote_extent) bytecodes; /* that have been seen */
    struct map live_variables; /* by call in the evaluator: the one that has the instruction, plus 1 */
    uint64_t unfit_variables;  /* a bit for each that has failed to hold the start of the running bytecode */
    uint64_t trials;
};

struct run {
    const struct woven_frame *frames;
    size_t count;
    bool is_outer; /* it lies above all evaluators instead */
};

/* Starts on another stack. The reading may be NULL. */
void evaluators_find(struct evaluators *evaluators, struct weaving *weaving,
                     const struct python_reading *reading);
void evaluators_free(struct evaluators *evaluators);

const struct woven_frame *evaluator_frame(const struct evaluators *evaluators, size_t evaluator);
struct run evaluator_run(const struct evaluators *evaluators, size_t evaluator);
struct run evaluators_outer_run(const struct evaluators *evaluators);

enum run_part {
    PART_FOREIGN,
    PART_INTERPRETER,
    PART_EVALUATOR,
    PART_COLLECTOR,
};

enum run_part run_part_at(const struct evaluators *evaluators, struct run run, size_t at);
bool run_has(const struct evaluators *evaluators, struct run run, enum run_part part);

/* Whether anything of it is left when the interpreter's functions are folded away. */
static inline bool run_shows(const struct evaluators *evaluators, struct run run)
{
    return run_has(evaluators, run, PART_FOREIGN) || run_has(evaluators, run, PART_COLLECTOR);
}

/* Whether the evaluator was running that frame's code when the native stack was copied. */
bool evaluator_runs(struct evaluators *evaluators, size_t evaluator, const struct read_frame *frame);

#endif

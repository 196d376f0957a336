/* Samples the stacks, waits and page faults of other threads, in three stages: reader.h copies stacks,
 * unwind_pool.h unwinds them, and attribution.h makes entries of them on the thread that takes those. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_SAMPLER_H
#define JUDDER_RECORD_SOURCES_SAMPLER_SAMPLER_H

#include "native/modules/debug_options.h"
#include "record/sources/sampler/fiber_follower.h"
#include "record/sources/sampler/sample_batch.h"

enum {
    DEFAULT_HZ = 1000,
    HIGHEST_HZ = 10000,
};

enum sampler_target {
    TARGET_LAUNCHED, /* a child that has yet to call exec, and its descendants */
    TARGET_RUNNING,  /* a running process and its descendants */
    TARGET_SELF,
};

struct sampler_options {
    enum sampler_target target;
    unsigned hz;
    bool wants_running, wants_blocked;
    struct debug_options debug;
    bool is_traced;                      /* by the watcher of a function */
    bool has_agent;                      /* of a runtime, which samples its own threads itself */
    const struct fiber_follower *fibers; /* these two may be NULL */
    struct scripts *scripts;
};

/* What the sampler can do here, which may be less than was asked. */
struct sampler_reach {
    int perf_errno; /* why perf events are not used, or 0 */
    unsigned hz;    /* 0: no CPU samples */
    bool has_waits, has_wait_stacks;
    bool samples_only_scripts;
};

struct sampler;

struct sampler *sampler_new(const struct sampler_options *options);

/* One that is never started: it follows no thread, and only names what a program reports of itself. */
struct sampler *sampler_new_passive(void);

/* Without perf events a launched program must preload the timer library, with this value in
 * TIMER_RING_VARIABLE. NULL when it need not. */
const char *sampler_timer_locator(const struct sampler *sampler);

/* Asked for neither running nor blocked threads, it only tells which threads there are. */
void sampler_start(struct sampler *sampler, pid_t pid, struct sampler_reach *reach);

/* Before the start: that child of the recorder is not the program's. */
void sampler_leave_out(struct sampler *sampler, pid_t child);

/* Before the start too. The scripts must outlast the sampler. */
void sampler_follow_scripts(struct sampler *sampler, struct scripts *scripts);

/* The CPU time of all the program's processes that the recorder has reaped so far. */
void sampler_note_reaped(struct sampler *sampler, int64_t cpu_ns);

/* Fills the caller's emptied batch with what was found. With `catch_up`, every thread that exists now is
 * among them. */
void sampler_take(struct sampler *sampler, struct sample_batch *batch, bool catch_up);

/* Whether every thread is known to sleep, so that there is little to take. */
bool sampler_is_resting(const struct sampler *sampler);

/* Makes all that has happened so far ready to be taken, with the waits that still go on. */
void sampler_settle(struct sampler *sampler);

/* These three bring what a program reports of itself into the same tables as the samples. */

/* Returns the module's id, or 0. */
uint32_t sampler_add_module(struct sampler *sampler, pid_t pid, const struct mapping *mapping);

/* `calls` starts at the leaf. Without any, the stack is LABEL_NO_STACK. */
uint32_t sampler_add_stack(struct sampler *sampler, const struct module_location *calls, size_t count,
                           bool is_cut);
uint32_t sampler_add_label(struct sampler *sampler, struct module_location variable, const char *label);

/* The next six serve a runtime's agent. The caller names the locations that it adds. */
uint32_t sampler_add_location(struct sampler *sampler);

/* `calls` starts at the leaf. */
uint32_t sampler_add_named_stack(struct sampler *sampler, const uint32_t *calls, size_t count, bool is_cut);
uint32_t sampler_add_below(struct sampler *sampler, uint32_t parent, uint32_t location);

/* `label` lasts for good. */
uint32_t sampler_add_leaf(struct sampler *sampler, uint32_t parent, const char *label);

/* Adds the leaf of another stack, or `label` if that has only a root. */
uint32_t sampler_move_leaf(struct sampler *sampler, uint32_t parent, uint32_t other, const char *label);

/* Adds what the innermost generated code of another stack has called, or `label` if that is unknown. */
uint32_t sampler_move_native_calls(struct sampler *sampler, uint32_t parent, uint32_t other,
                                   const char *label);

/* Meanwhile the thread gives only waits and faults. */
void sampler_leave_to_agent(struct sampler *sampler, pid_t tid, bool is_left);

/* The fiber at that address makes frames. The next batch has its track, if its runtime is being followed. */
void sampler_adopt_fiber(struct sampler *sampler, pid_t pid, uint64_t address);

/* These three are for the start of a function, and for one thread. The name is a new string, and comes at
 * once from the symbol table. File and line come later, under the tag that they were asked for with. */
char *sampler_symbol_at(struct sampler *sampler, struct module_location start);
void sampler_ask_for_source(struct sampler *sampler, uint32_t tag, struct module_location start);
bool sampler_take_source(struct sampler *sampler, struct found_source *out);

/* The name of a program on musl that it has seen, or NULL. It lasts as long as the sampler. */
const char *sampler_program_on_musl(struct sampler *sampler);

/* Ends every wait and thread. */
void sampler_stop(struct sampler *sampler);

/* After a stop: a new string that says why some threads went unsampled, or NULL. */
char *sampler_losses(const struct sampler *sampler);

/* After a stop, waits for the last locations to be named. sampler_take() then gives the rest. */
void sampler_finish_names(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

#endif

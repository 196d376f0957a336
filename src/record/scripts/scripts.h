/* Finds the runtimes of scripts in the recorded processes, and takes each stack through them. */
#ifndef JUDDER_RECORD_SCRIPTS_SCRIPTS_H
#define JUDDER_RECORD_SCRIPTS_SCRIPTS_H

#include "record/scripts/script_runtime.h"

/* All of a recording's. */
struct scripts;

/* The runtimes in one process. Its stacks keep it alive until they are unwound. */
struct script_process;

/* What they read beside one stack. */
struct script_readings;

/* What became of the stacks that were in a runtime's script code. */
struct script_tally {
    const char *runtime;
    uint64_t found, missed;
};

struct scripts *scripts_new(bool keeps_interpreter);
void scripts_add_runtime(struct scripts *scripts, const struct script_runtime *runtime);
void scripts_free(struct scripts *scripts);

/* Any thread may call these three. The first changes whenever a process turns out to have a runtime. */
uint64_t scripts_generation(const struct scripts *scripts);
struct script_tally scripts_tally(const struct scripts *scripts, size_t runtime); /* zeroed after the last */

/* A new string about a runtime that cannot be read, or NULL. Each comes once. */
char *scripts_take_problem(struct scripts *scripts);

/* The rest but for the last two are for the reader's thread. */
struct script_process *script_process_new(struct scripts *scripts, struct module_set *modules, pid_t pid);
void script_process_release(struct script_process *process);

/* Examines the modules at once, which otherwise is left to the unwinders. It may take long. */
void script_process_examine(struct script_process *process, const struct address_space *space);
size_t script_process_runtime_count(const struct script_process *process);
const char *script_process_language(const struct script_process *process); /* of the first, or NULL */

/* Whether a runtime of it can give stacks where there is no native one. */
bool script_process_needs_no_registers(const struct script_process *process);
void script_process_glance(struct script_process *process, const struct address_space *space,
                           struct script_moment *moment);

/* With `is_hurried`, nothing is read. */
struct script_readings *script_process_read(struct script_process *process, const struct address_space *space,
                                            struct script_moment *moment, bool is_hurried);
struct script_lock script_process_find_lock(struct script_process *process, pid_t tid, uint64_t futex);
void script_process_forget_thread(struct script_process *process, uint32_t thread);

/* Takes NULL. */
void script_readings_free(struct script_readings *readings);

/* Unwinds the stack with the runtimes' help, and weaves their scripts into it. */
struct unwind_result script_readings_unwind(struct script_readings *readings, struct unwinder *unwinder,
                                            const struct copied_stack *stack, struct stack_copy copy,
                                            struct module_location *locations);

#endif

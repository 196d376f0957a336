/* Runs a fixture, and takes from it what a sample would hold. */
#ifndef JUDDER_TESTS_SYMBOLS_TARGET_H
#define JUDDER_TESTS_SYMBOLS_TARGET_H

#include "support.h"

enum {
    TARGET_MAX_DEPTH = 128
};

struct target {
    struct bench *bench;
    pid_t pid, stopped_thread;
    struct address_space *space;
    struct user_registers registers;
    uint8_t stack[64 * 1024];
    size_t stack_bytes;
    struct module_location locations[TARGET_MAX_DEPTH];
    struct unwind_result result;
};

/* Starts a command, held before its first instruction. `environment` and `prepare` may be NULL. The latter
 * runs in the child first, and the test is skipped if it returns false. */
struct target *target_start(struct bench *bench, const char *const *command, const char *const *environment,
                            bool (*prepare)(struct bench *));
void target_end(struct target *target);

/* Each of these goes on to the next point, reloads the address space if need be, and unwinds. */
void target_run_to_stop(struct target *target);
bool target_step(struct target *target); /* false on reaching a STOP() */
void target_run_until_blocked(struct target *target, long system_call);
void target_run_to_system_call(struct target *target);

/* Start a scenario of the bench's variant of a fixture, or of chains.c. */
struct target *target_start_fixture(struct bench *bench, const char *name, const char *scenario);
struct target *target_start_scenario(struct bench *bench, const char *scenario);

void target_unwind(struct target *target, size_t stack_bytes, size_t capacity);

/* Gives the unwinder no register, only the readable memory within 64 KB of the stack pointer. */
void target_unwind_in_kernel(struct target *target, size_t capacity);

/* Function names, outermost first, with spaces between. */
struct text own_functions(const struct target *target);
struct text all_functions(const struct target *target);

#endif

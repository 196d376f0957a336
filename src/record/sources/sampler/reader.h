/* The sampler's first stage: a thread that follows the program and copies its stacks. It never waits for the
 * later stages. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_READER_H
#define JUDDER_RECORD_SOURCES_SAMPLER_READER_H

#include "record/sources/sampler/sampler.h"
#include "record/sources/sampler/unwind_pool.h"
#include "record/sources/waits/objects.h"

struct sample_reader;

/* The next four are the sampler's functions of the same names. */
struct sample_reader *sample_reader_new(const struct sampler_options *options, struct module_set *modules,
                                        struct objects *objects);
const char *sample_reader_timer_locator(const struct sample_reader *reader);
void sample_reader_leave_out(struct sample_reader *reader, pid_t child);
void sample_reader_follow_scripts(struct sample_reader *reader, struct scripts *scripts);
void sample_reader_note_reaped(struct sample_reader *reader, int64_t cpu_ns);

/* Returns the CPU time that a sample stands for. */
int64_t sample_reader_start(struct sample_reader *reader, pid_t pid, struct unwind_pool *pool,
                            struct sampler_reach *reach);

bool sample_reader_is_resting(const struct sample_reader *reader);

/* Runs a round on the calling thread, after which the news tell of every thread that exists. */
void sample_reader_catch_up(struct sample_reader *reader);

/* The same, and then gives the pool all that has happened so far. */
void sample_reader_settle(struct sample_reader *reader);

/* Adds the new and renamed threads, and the missed samples. A thread is among them before any batch with its
 * observations leaves the pool. */
void sample_reader_take_news(struct sample_reader *reader, struct sample_batch *batch);

void sample_reader_leave_to_agent(struct sample_reader *reader, pid_t tid, bool is_left);
void sample_reader_adopt_fiber(struct sample_reader *reader, pid_t pid, uint64_t address);
void sample_reader_stop(struct sample_reader *reader);
char *sample_reader_losses(const struct sample_reader *reader);
void sample_reader_free(struct sample_reader *reader);

#endif

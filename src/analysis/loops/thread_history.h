/* The recent waits and samples of one thread, from which its turns are cut. */
#ifndef JUDDER_ANALYSIS_LOOPS_THREAD_HISTORY_H
#define JUDDER_ANALYSIS_LOOPS_THREAD_HISTORY_H

#include "analysis/loops/wait_places.h"
#include "base/intervals.h"

struct past_wait {
    int64_t start_ns, end_ns;
    int64_t rested_ns; /* the thread's time so far in waits that are idle or may be, up to this one's end */
    uint32_t place;
    enum entry_state state : 8;
    bool has_timed_out : 1;
    bool is_idle; /* of an unseen one: only once it has been cut at */
    bool is_at_gate : 1;
    bool is_amid_work; /* the thread was mostly busy just before and just after it */
};

static inline bool past_wait_may_be_idle(const struct past_wait *wait)
{
    return wait->is_idle || wait->place == PLACE_UNSEEN;
}

struct past_sample {
    int64_t time_ns;
    uint32_t stack;
    bool is_in_kernel;
    bool is_at_idle_call;
};

struct thread_history {
    ARRAY(struct past_wait) waits;
    ARRAY(struct past_sample) samples;
};

/* The position of the first wait that ends after that time, or of the first sample from then on. */
size_t history_first_wait(const struct thread_history *history, int64_t time_ns);
size_t history_first_sample(const struct thread_history *history, int64_t time_ns);

/* Sorts the waits and samples from these positions on into those before. */
void history_sort(struct thread_history *history, size_t first_wait, size_t first_sample);

/* Forgets as many of the oldest. */
void history_forget(struct thread_history *history, size_t waits, size_t samples);
void history_free(struct thread_history *history);

#endif

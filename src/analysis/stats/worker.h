/* One core's part of a measurement: a call tree, and the sums that its jobs have found for its nodes. */
#ifndef JUDDER_ANALYSIS_STATS_WORKER_H
#define JUDDER_ANALYSIS_STATS_WORKER_H

#include "analysis/stats/frame_sums.h"
#include "analysis/stats/measuring.h"

enum {
    NO_NODE = 0,
    SITE_OF_NO_STACK = 1, /* no real site has this id */
};

/* What a row takes from a node. */
enum link_flag {
    TAKES_SELF = 1,     /* its own sums, as self and hits */
    TAKES_SUBTREE = 2,  /* the sums here and below, as total; not set if an ancestor gave them already */
    TAKES_OWN_PART = 4, /* its own sums, as total */
};

struct link {
    uint32_t row;
    uint8_t flags;
    bool is_to_cell; /* of the row that the link before leads to */
};

/* What a node is credited with. */
struct sums {
    int64_t amount, count, unfinished, live, live_count, net;
};

/* What the pass over zones touches for each event. */
struct node {
    int64_t amount, count; /* in the current segment */
    uint32_t parent, site;
};

/* The rest of a node. */
struct node_view {
    uint32_t first_link, link_count;
    bool is_hidden; /* it hands its sums to its parent */
    bool is_system, is_on_trail;
    uint32_t namesake; /* the nearest shown ancestor with that name */
    uint32_t name;     /* in the table */
    uint32_t shown;    /* the nearest node that the view shows: this one or an ancestor */
    uint32_t depth;    /* of that, from the end of --path */
    uint32_t path_row; /* of that */
    uint32_t group;    /* the row of its root's group */
    const char *rest;  /* of --path: empty on and below it, NULL off it */
};

/* A stretch of time throughout which the same window and the same frames apply. */
struct segment {
    struct interval time;
    int64_t window_start_ns; /* INT64_MAX where the job sums nothing */
    u32_array frames;
};

struct worker {
    struct measure *measure;
    struct capture capture; /* a shallow copy with buffers of its own */
    struct job job;
    struct interval all_time; /* of this job and the others that run with it */
    interval_array reach;     /* all the time that the job needs */
    struct segment segment;

    TRIE(struct node) nodes; /* the roots of the groups are the children of NO_NODE */
    ARRAY(struct node_view) views;
    ARRAY(struct link) links;
    struct map roots, of_stack, of_path;
    struct paths paths; /* of spans, and of the zones that entries fell in */
    u32_array chain;
    u32_array trail, innermost_of_name; /* the shown ancestors of the newest node, and those by name */

    ARRAY(sum_pair) sums[PAIR_KINDS];      /* by node */
    ARRAY(struct call_sums) calls;         /* by node, if they are wanted */
    distribution_array call_distributions; /* by node, if they are wanted */
    struct frame_sums frames;
    struct roll_up roll_up;
    struct distribution_scratch scratch;
};

/* call_tree.c */

/* The root for a thread or another group; `value` is a track, a label or the path of a zone. */
uint32_t tree_root(struct worker *worker, uint32_t value);
uint32_t tree_add_child(struct worker *worker, uint32_t parent, uint32_t site, bool is_system);
uint32_t tree_node_of_stack(struct worker *worker, uint32_t root, uint32_t stack);

/* All waits for a named lock end in the same few wrappers of a library, which tell nothing. For those this is
 * the innermost of the program's own functions above or at the node, and otherwise the node. */
uint32_t tree_skip_lock_wrappers(const struct worker *worker, uint32_t node, enum entry_state state,
                                 uint32_t label);
uint32_t tree_node_of_path(struct worker *worker, uint32_t root, uint32_t path);

static inline uint32_t child_key(uint32_t site, bool is_system)
{
    return site ^ (uint32_t)is_system << 30;
}

static inline uint32_t tree_child(struct worker *worker, uint32_t parent, uint32_t site, bool is_system)
{
    uint32_t child = trie_find(&worker->nodes, parent, child_key(site, is_system));
    return child ? child : tree_add_child(worker, parent, site, is_system);
}

/* views.c: links a new node to its rows. Needs the lock. */
void view_link(struct worker *worker, uint32_t node);
uint32_t view_group(struct measure *measure, uint32_t name, uint32_t number);

/* worker.c */

/* Credits the node in the whole selection, and in no frame. */
void worker_add(struct worker *worker, uint32_t node, const struct sums *sums);

/* Moves `segment` to the one that holds the instant, as `job` sees it. */
void segment_find(struct segment *segment, const struct measure *measure, const struct job *job,
                  int64_t time_ns);

static inline const struct segment *segment_at(struct segment *segment, const struct measure *measure,
                                               const struct job *job, int64_t time_ns)
{
    if (time_ns < segment->time.start_ns || time_ns >= segment->time.end_ns)
        segment_find(segment, measure, job, time_ns);
    return segment;
}

/* The quick way for an amount and a count. */
static inline void worker_credit_main(struct worker *worker, uint32_t node, const struct segment *segment,
                                      sum_pair pair)
{
    if (segment->window_start_ns != INT64_MAX)
        worker->sums[PAIR_MAIN].items[node] += pair;
    array_each (frame, &segment->frames)
        frame_records_add(&worker->frames.records[PAIR_MAIN], *frame, node, pair);
}

void worker_credit(struct worker *worker, uint32_t node, const struct segment *segment,
                   const struct sums *sums);
void worker_credit_at(struct worker *worker, uint32_t node, int64_t time_ns, struct sums sums);
void worker_credit_time(struct worker *worker, uint32_t node, int64_t start_ns, int64_t end_ns);

/* Takes a call, or an entry of `count` equal ones, if it lies wholly within the selection and ends in this
 * job. */
void worker_take_call(struct worker *worker, uint32_t node, struct interval time, int64_t amount,
                      int64_t count);

/* hand_in.c */

/* Brings `roll_up` up to the tree. */
void worker_prepare_roll_up(struct worker *worker);

/* Adds all that the worker has found to the tallies, and forgets its tree. */
void worker_hand_in(struct worker *worker);

/* The passes. */
void pass_over_zones(struct worker *worker);
void pass_over_spans(struct worker *worker);
void pass_over_entries(struct worker *worker);
void pass_over_totals(struct worker *worker);

#endif

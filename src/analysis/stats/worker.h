/* One core's part of a measurement: a call tree, and the sums that a job has found for its nodes. */
#ifndef JUDDER_STATS_WORKER_H
#define JUDDER_STATS_WORKER_H

#include "stats/measuring.h"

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
    uint32_t slot; /* in the worker's row_slots */
    unsigned flags;
};

/* What the pass over zones touches for each event. */
struct node {
    int64_t amount, count; /* in the current segment */
    struct call_sums calls;
    uint32_t parent, site;
    struct bag *bag;
};

/* The rest of a node. */
struct node_view {
    struct sums own, below;
    uint32_t first_link, link_count;
    bool is_listed;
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

/* What a node got in one frame, or part of it. */
struct frame_record {
    struct sums sums;
    uint32_t node;
    uint32_t earlier; /* the number of the frame's record before, or 0 */
};

struct worker {
    struct measure *measure;
    struct capture capture; /* a shallow copy with buffers of its own */
    struct job job;
    interval_array reach; /* all the time that the job needs */
    struct segment segment;
    uint64_t work;

    ARRAY(struct node) nodes;
    ARRAY(struct node_view) views;
    ARRAY(struct link) links;
    struct map children, roots, of_stack, of_path, slot_of_row;
    struct paths paths; /* of spans, and of the zones that entries fell in */
    u32_array chain;
    u32_array trail, innermost_of_name; /* the shown ancestors of the newest node, and those by name */

    u32_array listed; /* the nodes that have sums, each after its parent */
    ARRAY(struct row_slot) row_slots;
    u32_array filled_slots, slots_with_frames;
    ARRAY(struct frame_record) records;
    u32_array last_records; /* by frame */
    u32_array recorded_frames;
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

static inline uint64_t child_key(uint32_t parent, uint32_t site, bool is_system)
{
    return map_key(parent, site ^ (uint32_t)is_system << 30);
}

static inline uint32_t tree_child(struct worker *worker, uint32_t parent, uint32_t site, bool is_system)
{
    uint32_t child = map_get(&worker->children, child_key(parent, site, is_system));
    return child ? child : tree_add_child(worker, parent, site, is_system);
}

/* views.c: links a new node to its rows. Needs the lock. */
void view_link(struct worker *worker, uint32_t node);
uint32_t view_group(struct measure *measure, uint32_t name, uint32_t number);

/* worker.c */

/* Lists the node, after those of its ancestors that are missing. */
void worker_list(struct worker *worker, uint32_t node);

static inline void sums_add(struct sums *to, const struct sums *more)
{
    to->amount += more->amount;
    to->count += more->count;
    to->unfinished += more->unfinished;
    to->live += more->live;
    to->live_count += more->live_count;
    to->net += more->net;
}

static inline void worker_add(struct worker *worker, uint32_t node, const struct sums *sums)
{
    if (!worker->views.items[node].is_listed)
        worker_list(worker, node);
    sums_add(&worker->views.items[node].own, sums);
}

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

void worker_credit(struct worker *worker, uint32_t node, const struct segment *segment,
                   const struct sums *sums);
void worker_credit_at(struct worker *worker, uint32_t node, int64_t time_ns, struct sums sums);
void worker_credit_time(struct worker *worker, uint32_t node, int64_t start_ns, int64_t end_ns);

/* Takes a call, or an entry of `count` equal ones, if it lies wholly within the selection and ends in this
 * job. */
void worker_take_call(struct worker *worker, uint32_t node, struct interval time, int64_t amount,
                      int64_t count);

static inline struct bag *node_bag(struct node *node)
{
    return node->bag ? node->bag : (node->bag = memory_zeroed(1, sizeof *node->bag));
}

void worker_forget_tree(struct worker *worker);

/* roll_up.c */

uint32_t worker_slot(struct worker *worker, uint32_t row);

/* Adds what the job found to the tallies. */
void worker_finish_job(struct worker *worker);

/* The passes. */
void pass_over_zones(struct worker *worker);
void pass_over_spans(struct worker *worker);
void pass_over_entries(struct worker *worker);
void pass_over_totals(struct worker *worker);

#endif

/* The zones and functions that frame profiles refer to, and what is known of each. */
#ifndef JUDDER_ANALYSIS_WHY_PROFILE_PATHS_H
#define JUDDER_ANALYSIS_WHY_PROFILE_PATHS_H

#include "analysis/query/stack_paths.h"
#include "analysis/why/cause.h"
#include "base/units.h"

#define POLLING_ERROR_NS (2 * MILLISECOND_NS) /* of the ends of waits */

/* Of a path of functions. */
struct path_facts {
    uint64_t roles;       /* a bit for that of each function along it */
    uint32_t activity;    /* the path at which its outermost one begins, or 0 */
    enum role role;       /* of its last function */
    enum cause_kind kind; /* that its outermost telling role gives to any time in it */
    uint32_t called_from,
        ended_at; /* in a script: the first sites seen of its caller, and of itself as the leaf */
    bool is_named;
    bool is_in_script; /* a function along it is a script's, or an interpreter's */
};

struct run_time {
    double self, below;
};

struct profile_paths {
    struct paths zones, functions;
    struct stack_paths stacks;
    ARRAY(struct path_facts) facts;
    struct map roles;              /* by name and module, plus 1 */
    ARRAY(struct run_time) run_ns; /* by path of functions; see other_uses.h */
    bool has_sparse_frames;        /* typical ones show too few of the functions that they run */
    int64_t period_ns;             /* between samples; 0 without any */
    int64_t wait_error_ns;         /* how far off the end of a wait may be */
    bool has_waits;
    uint32_t collector_category; /* of zones, or 0 */
    const char *frame_function;  /* as the user named it, or NULL */
};

void profile_paths_start(struct profile_paths *paths, const struct capture *capture,
                         const char *frame_function);
void profile_paths_free(struct profile_paths *paths);

/* The path of a stack, with its facts made known. */
uint32_t profile_path(struct profile_paths *paths, uint32_t stack);

/* Likewise, of a path that no stack need have. */
uint32_t profile_child(struct profile_paths *paths, uint32_t parent, uint32_t site);

static inline const struct path_facts *facts_of(const struct profile_paths *paths, uint32_t path)
{
    return &paths->facts.items[path];
}

static inline bool path_has_role(const struct profile_paths *paths, uint32_t path, enum role role)
{
    return facts_of(paths, path)->roles >> role & 1;
}

/* The way in which a sample or a wait spent its time. */
enum cause_kind kind_of_time(const struct profile_paths *paths, uint32_t path, enum entry_state state);

bool path_lies_under(const struct paths *paths, uint32_t path, uint32_t ancestor);

/* The path's site. In a script, that has the line which leads on to `leaf`. */
uint32_t site_on_way_to(const struct profile_paths *paths, uint32_t path, uint32_t leaf);

#endif

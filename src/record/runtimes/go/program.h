/* One Go process, as the files of this folder share it. All of it belongs to the sampler's reader, and times
 * are on CLOCK_MONOTONIC. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_PROGRAM_H
#define JUDDER_RECORD_RUNTIMES_GO_PROGRAM_H

#include "record/runtimes/go/layout.h"
#include "record/sources/sampler/thread_table.h"

/* The runtime's numbers, which it never gives another meaning. */
enum go_status {
    GO_RUNNABLE = 1,
    GO_RUNNING = 2,
    GO_SYSCALL = 3,
    GO_WAITING = 4,
    GO_DEAD = 6,
    GO_PREEMPTED = 9,
    GO_LEAKED = 10,
    GO_DEAD_EXTRA = 11,
};

/* What one look at a g showed. */
struct g_state {
    uint64_t id, m, start, waiting;
    uint64_t stack_low, stack_high;
    uint64_t sp, pc; /* where it left its stack, unless it is running */
    enum go_status status;
    uint8_t runs; /* counts each time that it stops running */
};

/* Why a goroutine has no thread. */
enum absence {
    ABSENCE_NONE,
    ABSENCE_PARKED,
    ABSENCE_RUNNABLE,
    ABSENCE_WORLD_STOPPED,
    ABSENCE_SCANNED,
    ABSENCE_ENDED, /* until another goroutine gets its g */
};

enum go_purpose {
    PURPOSE_PROGRAMS,
    PURPOSE_RUNTIMES, /* the collector's workers and the like, which never wait for the program's sake */
    PURPOSE_LOOKOUT,  /* net/http starts one beside each handler, to notice if the client hangs up */
};

struct go_wait {
    enum absence absence;
    int64_t began_ns, since_ns; /* the time between them has been handed over */
    uint32_t object;
    bool is_for_input, is_for_lock;
    bool is_for_tick; /* in a select, which a timer is the likeliest to end */
    int64_t retry_ns; /* from when on it is worth another look at its stack, or 0 */
    uint32_t rival, rival_votes;
};

/* A g, which the runtime never frees, and gives to a new goroutine when its own has ended. */
struct goroutine {
    uint64_t address;
    struct g_state state;
    struct go_wait wait;
    uint32_t serial;                       /* of its track, or 0 */
    uint64_t named_id;                     /* that the track is named after, or 0 once others have followed */
    uint64_t poll;                         /* the number of the last that looked at it, or 0 */
    int64_t looked_ns, changed_ns;         /* it did not change before the one, or after the other */
    int64_t first_sight_ns, last_sight_ns; /* on a thread, since that look; or 0 */
    int64_t untold_ns;                     /* since when its wait has been left out, or 0 */
    int64_t untracked_ns;                  /* since when it has had no track */
    enum go_purpose purpose;
    bool is_hot;
    bool makes_frames;
};

/* A thread, and the goroutine that it was last seen to run. */
struct go_thread {
    uint32_t serial;
    pid_t tid, inner_tid;
    uint64_t m;
    uint64_t polled_g;     /* in the latest poll */
    struct g_state before; /* of that g in the poll before, if the thread had it then too; or else zeros */
    uint32_t guest;        /* a serial, or 0 */
    int64_t guest_since_ns, seen_ns, announced_ns;
    uint64_t poll;
};

struct go_program {
    struct thread_table *table;
    pid_t pid, live_tid;
    uint32_t serial;
    const struct module *module;
    uint64_t bias;
    const struct go_layout *layout; /* NULL if it is unknown */

    ARRAY(struct goroutine) goroutines;
    struct map numbers; /* by address: the position, plus 1 */
    uint64_t listed;    /* how much of the runtime's list has been read */
    u32_array hot;      /* the positions of those that every poll looks at */
    size_t next_cold;
    struct ordered_map threads; /* by serial */

    uint64_t poll;
    int64_t began_ns, polled_ns, swept_ns;
    int64_t unchanged_ns; /* until then, all was as in the latest poll */
    bool is_world_stopped;
    int stacks_left; /* in this poll */
};

static inline struct seen_process *process_of(const struct go_program *program)
{
    struct seen_process *process = thread_table_process(program->table, program->pid);
    return process && process->serial == program->serial ? process : NULL;
}

static inline struct goroutine *goroutine_at(const struct go_program *program, uint64_t address)
{
    uint32_t number = map_get(&program->numbers, address);
    return number ? &program->goroutines.items[number - 1] : NULL;
}

#endif

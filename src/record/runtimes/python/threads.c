#include "record/runtimes/python/threads.h"

#include "base/units.h"
#include "record/scripts/memory_blocks.h"

enum {
    MAX_INTERPRETERS = 64,
    MAX_STATES = 16384,
    NEWEST_STATES = 4, /* a thread that calls into Python now and then gets a new state each time */
    NEXT_STATE = 8,
    GLIBC_TID = 0x2d0, /* in what a pthread_t points to */
    GIL_HOLDER = 8,
    GIL_BYTES = 208,
};

static uint64_t frame_behind(struct python_memory memory, uint64_t pointer)
{
    unsigned minor = memory.layout->minor;
    return pointer && (minor == 11 || minor == 12) ? remote_word(memory.tid, pointer + (minor == 11 ? 8 : 0))
                                                   : pointer;
}

uint64_t python_innermost_frame(struct python_memory memory, uint64_t state)
{
    return frame_behind(memory, remote_word(memory.tid, state + memory.layout->offsets.thread.frame));
}

/* From 3.15 on, even an idle state has one, which has no caller. */
static bool has_frames(struct python_memory memory, const uint8_t *state)
{
    uint64_t frame = frame_behind(memory, word_at(state, memory.layout->offsets.thread.frame));
    return frame && (memory.layout->minor < 15 ||
                     remote_word(memory.tid, frame + memory.layout->offsets.frame.caller));
}

static bool read_state(struct python_memory memory, uint64_t address, uint8_t state[PYTHON_STRUCT_BYTES])
{
    return remote_bytes(memory.tid, address, state, PYTHON_STRUCT_BYTES);
}

/* Python's own note of the id is missing before 3.11, and stale after a fork in some versions. */
static pid_t tid_of(struct python_memory memory, const uint8_t *state)
{
    __auto_type at = memory.layout->offsets.thread;
    if (memory.layout->minor >= 12)
        return int_at(state, at.tid);
    return (pid_t)(uint32_t)remote_word(memory.tid, word_at(state, at.pthread) + GLIBC_TID);
}

static void remember(struct python_threads *threads, pid_t tid, struct known_state state)
{
    uint32_t number = map_get(&threads->numbers, (uint32_t)tid);
    if (number) {
        threads->states.items[number - 1] = state;
        return;
    }
    if (threads->states.count >= MAX_STATES) {
        map_free(&threads->numbers);
        threads->states.count = 0;
    }
    array_push(&threads->states, state);
    map_put(&threads->numbers, (uint32_t)tid, (uint32_t)threads->states.count);
}

/* Each list starts with its newest state. */
static void search(struct python_threads *threads, struct python_memory memory, size_t left)
{
    const struct python_offsets *at = &memory.layout->offsets;
    uint64_t interpreter = remote_word(memory.tid, threads->runtime + at->first_interpreter);
    for (threads->gils.count = 0; interpreter && threads->gils.count < MAX_INTERPRETERS;
         interpreter = remote_word(memory.tid, interpreter + at->next_interpreter)) {
        uint64_t gil = memory.layout->minor < 12 ? threads->runtime + at->gil
                                                 : remote_word(memory.tid, interpreter + at->gil);
        array_push(&threads->gils, gil);
        uint8_t state[PYTHON_STRUCT_BYTES];
        for (uint64_t address = remote_word(memory.tid, interpreter + at->first_thread);
             address && left && read_state(memory, address, state);
             address = word_at(state, NEXT_STATE), left--)
            if (has_frames(memory, state))
                remember(threads, tid_of(memory, state),
                         (struct known_state){address, word_at(state, at->thread.pthread)});
    }
}

static uint64_t recall(const struct python_threads *threads, struct python_memory memory, pid_t inner_tid)
{
    uint32_t number = map_get(&threads->numbers, (uint32_t)inner_tid);
    uint8_t state[PYTHON_STRUCT_BYTES];
    if (!number)
        return 0;
    struct known_state known = threads->states.items[number - 1];
    return read_state(memory, known.address, state) &&
                   word_at(state, memory.layout->offsets.thread.pthread) == known.pthread &&
                   has_frames(memory, state)
               ? known.address
               : 0;
}

uint64_t python_threads_find(struct python_threads *threads, struct python_memory memory, pid_t inner_tid)
{
    uint64_t state = recall(threads, memory, inner_tid);
    if (state)
        return state;
    int64_t start_ns = monotonic_ns();
    bool is_thorough = start_ns >= time_budget_opens_ns(&threads->searches);
    search(threads, memory, is_thorough ? MAX_STATES : NEWEST_STATES);
    if (is_thorough)
        time_budget_spend(&threads->searches, start_ns, monotonic_ns() - start_ns);
    return recall(threads, memory, inner_tid);
}

uint64_t python_threads_gil_at(const struct python_threads *threads, uint64_t futex)
{
    array_each (gil, &threads->gils)
        if (futex - *gil < GIL_BYTES)
            return *gil;
    return 0;
}

pid_t python_gil_holder(struct python_memory memory, uint64_t gil)
{
    struct {
        uint64_t state;
        int32_t is_locked;
    } holder;
    uint8_t state[PYTHON_STRUCT_BYTES];
    uint64_t address = gil + GIL_HOLDER + (memory.layout->is_free_threaded ? sizeof(uint64_t) : 0);
    return remote_bytes(memory.tid, address, &holder, sizeof holder) && holder.is_locked == 1 &&
                   read_state(memory, holder.state, state)
               ? tid_of(memory, state)
               : 0;
}

void python_threads_free(struct python_threads *threads)
{
    map_free(&threads->numbers);
    array_free(&threads->states);
    array_free(&threads->gils);
}

#include "os/procfs.h"
#include "os/remote_memory.h"
#include "record/runtimes/lua/vm.h"

/* Memory that is no state may soon become one. */
#define REJECTION_NS (20 * MILLISECOND_NS)
#define IDENTITY_NS (4 * MILLISECOND_NS)
#define LATE_NS (2 * MILLISECOND_NS)

static size_t slot_of(uint64_t word)
{
    return (word * UINT64_C(0x9e3779b97f4a7c15) >> 32) % LUA_KEPT_ADDRESSES;
}

bool lua_reader_wants(const struct lua_reader *reader, const struct script_moment *moment, uint64_t word)
{
    if (!lua_may_be_object(word) || word - moment->registers.sp < moment->stack.length ||
        reader->states.count == LUA_MAX_STATES)
        return false;
    array_each (state, &reader->states)
        if (state->address == word)
            return false;
    const struct kept_address *rejected = &reader->rejected[slot_of(word)];
    return rejected->address != word || rejected->until_ns < moment->time_ns;
}

void lua_reader_reject(struct lua_reader *reader, const struct script_moment *moment, uint64_t word)
{
    reader->rejected[slot_of(word)] = (struct kept_address){word, 0, moment->time_ns + REJECTION_NS};
}

const uint8_t *lua_reader_add_state(struct lua_reader *reader, pid_t tid, struct lua_state state)
{
    state.stack_bytes = MIN(state.stack_bytes, LUA_MAX_STACK_BYTES) / sizeof(uint64_t) * sizeof(uint64_t);
    array_reserve(&reader->copies, reader->copies.count + state.stack_bytes);
    uint8_t *copy = reader->copies.items + reader->copies.count;
    if (!remote_bytes(tid, state.stack, copy, state.stack_bytes))
        return NULL;
    reader->copies.count += state.stack_bytes;
    array_push(&reader->states, state);
    return copy;
}

void lua_reader_add_level(struct lua_reader *reader, struct lua_level level)
{
    struct lua_state *state = array_last(&reader->states);
    if (state->level_count == LUA_MAX_LEVELS)
        return;
    state->level_count++;
    array_push(&reader->levels, level);
}

/* A closure may be collected soon, while its prototype mostly stays. */
static void read_callees(struct lua_program *program, pid_t tid)
{
    struct lua_reader *reader = &program->reader;
    reader->closures.count = 0;
    array_each (level, &reader->levels)
        if (level->closure && (!reader->closures.count || *array_last(&reader->closures) != level->closure))
            array_push(&reader->closures, level->closure);
    size_t count = reader->closures.count;
    array_reserve(&reader->closure_bytes, count * LUA_CLOSURE_BYTES);
    uint8_t *bytes = reader->closure_bytes.items;
    for (size_t done = 0; done < count; done++) {
        done += remote_memory_read_each(tid, reader->closures.items + done, count - done,
                                        bytes + done * LUA_CLOSURE_BYTES, LUA_CLOSURE_BYTES);
        if (done < count)
            memset(bytes + done * LUA_CLOSURE_BYTES, 0, LUA_CLOSURE_BYTES);
    }
    size_t position = 0;
    array_each (level, &reader->levels) {
        if (!level->closure)
            continue;
        position += reader->closures.items[position] != level->closure;
        level->callee = program->vm->callee_in(program, tid, bytes + position * LUA_CLOSURE_BYTES);
    }
}

static void identify_callees(struct lua_program *program, const struct script_moment *moment)
{
    array_each (level, &program->reader.levels) {
        uint64_t key = level->callee.key;
        if (!key || level->callee.is_c)
            continue;
        struct kept_address *kept = &program->reader.prototypes[slot_of(key)];
        int64_t until_ns = moment->time_ns + IDENTITY_NS;
        if (kept->address != key ||
            kept->until_ns < (moment->kind == STACK_BLOCKED ? until_ns : moment->time_ns))
            *kept = (struct kept_address){key, program->vm->identify(program, moment->tid, key), until_ns};
        level->identity = kept->identity;
    }
}

static struct lua_reading *pack(const struct lua_reader *reader)
{
    size_t state_bytes = reader->states.count * sizeof(struct lua_state);
    size_t level_bytes = reader->levels.count * sizeof(struct lua_level);
    struct lua_reading *reading =
        memory_zeroed(1, sizeof *reading + state_bytes + level_bytes + reader->copies.count);
    struct lua_level *levels = (void *)(reading->states + reader->states.count);
    uint8_t *copies = memcpy(levels + reader->levels.count, reader->copies.items, reader->copies.count);
    if (level_bytes)
        memcpy(levels, reader->levels.items, level_bytes);
    array_each (state, &reader->states) {
        state->levels = levels;
        state->copy = copies;
        levels += state->level_count;
        copies += state->stack_bytes;
        reading->states[reading->state_count++] = *state;
    }
    return reading;
}

/* While a state runs, it points to the place on the thread's stack at which errors are caught. */
static bool runs_on(pid_t tid, const struct thread_state *thread, uint64_t address)
{
    enum {
        STATE_WORDS = 24,
        STACK_REACH = 512 << 10
    };
    uint64_t words[STATE_WORDS];
    size_t count = remote_memory_read(tid, address, words, sizeof words) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        if (words[i] - (thread->sp - STACK_REACH) < 2 * STACK_REACH)
            return true;
    return false;
}

static bool add_running(struct lua_program *program, const struct script_moment *moment,
                        const struct thread_state *thread, uint64_t address)
{
    size_t count = program->reader.states.count;
    address &= LUA_ADDRESS_BITS;
    return lua_reader_wants(&program->reader, moment, address) && runs_on(moment->tid, thread, address) &&
           program->vm->read_state(program, moment, address) && program->reader.states.count > count;
}

/* A coroutine is the first argument of coroutine.resume, or the upvalue of what coroutine.wrap has made. */
static bool add_resumed(struct lua_program *program, const struct script_moment *moment,
                        const struct thread_state *thread)
{
    const struct lua_reader *reader = &program->reader;
    struct lua_state state = *array_last(&reader->states);
    for (size_t i = 1; i <= state.level_count; i++) {
        struct lua_level level = reader->levels.items[reader->levels.count - i];
        if (state.top_base && level.base != state.top_base)
            continue;
        uint64_t argument = state.top_base ?: level.slot + program->vm->slot_bytes;
        return add_running(program, moment, thread, remote_word(moment->tid, argument)) ||
               (level.closure &&
                add_running(program, moment, thread,
                            remote_word(moment->tid, level.closure + program->layout->c_upvalue_offset)));
    }
    return false;
}

static void read_states(struct lua_program *program, const struct script_moment *moment)
{
    struct lua_reader *reader = &program->reader;
    struct thread_state *thread = &reader->threads[moment->thread % LUA_KEPT_ADDRESSES];
    if (moment->kind == STACK_NONE) {
        bool has_more =
            thread->thread == moment->thread && add_running(program, moment, thread, thread->address);
        while (has_more)
            has_more = add_resumed(program, moment, thread);
        return;
    }
    program->vm->read_states(program, moment);
    array_each (state, &reader->states)
        if (state->is_active && moment->kind == STACK_BLOCKED)
            *thread = (struct thread_state){moment->thread, state->address, moment->registers.sp};
}

struct lua_reading *lua_read(struct lua_program *program, const struct script_moment *moment)
{
    struct lua_reader *reader = &program->reader;
    reader->states.count = reader->levels.count = reader->copies.count = 0;
    read_states(program, moment);
    if (!reader->states.count)
        return NULL;
    read_callees(program, moment->tid);
    identify_callees(program, moment);
    struct lua_reading *reading = pack(reader);
    reading->time_ns = moment->time_ns;
    reading->is_alone = moment->kind == STACK_NONE;
    reading->tid = moment->tid;
    reading->is_still = moment->kind == STACK_BLOCKED;
    reading->is_late = !reading->is_still && monotonic_ns() - moment->time_ns > LATE_NS;
    reading->may_stand_in = moment->may_move && !reading->is_late &&
                            !procfs_system_call(moment->pid, moment->tid, &(struct system_call){0});
    return reading;
}

void lua_reader_free(struct lua_reader *reader)
{
    array_free(&reader->states);
    array_free(&reader->levels);
    array_free(&reader->copies);
    array_free(&reader->closures);
    array_free(&reader->closure_bytes);
}

struct lua_state *lua_reading_state(const struct lua_reading *reading, uint64_t address)
{
    for (size_t i = 0; i < reading->state_count; i++)
        if (reading->states[i].address == address)
            return (struct lua_state *)&reading->states[i];
    return NULL;
}

struct lua_function *lua_level_function(struct lua_program *program, const struct lua_level *level)
{
    struct lua_function *function = lua_function_of(program, level->callee);
    return function && function->identity == level->identity ? function : NULL;
}

const uint8_t *lua_state_slot(const struct lua_program *program, const struct lua_state *state,
                              uint64_t address)
{
    uint64_t offset = address - state->stack;
    return offset < state->stack_bytes && state->stack_bytes - offset >= program->vm->slot_bytes
               ? state->copy + offset
               : NULL;
}

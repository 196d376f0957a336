/* Reads PUC Lua's lists of calls, and the variables of its interpreter, which may be anywhere in its frame.
 */
#include "record/runtimes/lua/puc.h"

enum {
    TYPE_THREAD = 8,
    STATE_BYTES = 88,
    CALL_BYTES = 64,
    CALL_PREVIOUS = 16,

    /* In 5.1 the calls are an array, and the state has the last one's pc. */
    OLD_STATE_PC = 48,
    OLD_STATE_CALLS = 80,
    OLD_CALL_BYTES = 40,

    STACK_MARGIN = 32 * PUC_SLOT_BYTES,
    MAIN_STATE_REACH = 512, /* the global state follows it */

    /* The interpreter's frame, and those of the callers that keep the state while it runs. */
    SOUGHT_WORDS = 96,
    MOST_TRIES = 32,
    MAX_FRAME_WORDS = 96,

    /* The interpreter's first bytes only make its frame. In the next it sets its variables, for each call. */
    PROLOGUE_BYTES = 32,
    SETUP_BYTES = 112,
};

struct call {
    uint64_t slot, base, top, pc;
};

/* From the last to the state's own, which has no function. Returns 0 if the list is broken or too long. */
static size_t read_calls(const struct puc_version *version, pid_t tid, const uint8_t *state,
                         struct call *calls)
{
    struct memory_blocks blocks = {.tid = tid};
    bool is_old = version->number == 501;
    uint64_t address = word_at(state, version->state.ci);
    for (size_t count = 0; count < LUA_MAX_LEVELS;) {
        uint8_t bytes[CALL_BYTES];
        if (!memory_blocks_read(&blocks, address, bytes, is_old ? OLD_CALL_BYTES : CALL_BYTES))
            return 0;
        struct call call = {word_at(bytes, version->call.func), word_at(bytes, version->call.base),
                            word_at(bytes, version->call.top),
                            is_old && !count ? word_at(state, OLD_STATE_PC)
                                             : word_at(bytes, version->call.savedpc)};
        if (!lua_may_be_object(call.slot))
            return 0;
        calls[count++] = call;
        if (is_old ? address == word_at(state, OLD_STATE_CALLS) : !word_at(bytes, CALL_PREVIOUS))
            return count;
        address = is_old ? address - OLD_CALL_BYTES : word_at(bytes, CALL_PREVIOUS);
    }
    return 0;
}

static void add_levels(struct lua_program *program, const uint8_t *copy, const struct call *calls,
                       size_t count)
{
    const struct lua_state *state = array_last(&program->reader.states);
    for (const struct call *call = calls + count - 1; call-- > calls;) {
        uint64_t offset = call->slot - state->stack;
        if (call->slot <= call[1].slot || offset + PUC_SLOT_BYTES > state->stack_bytes)
            return;
        struct lua_value value = program->vm->value_in(program, copy + offset);
        if (value.type != LUA_CLOSURE && value.type != LUA_C_POINTER)
            return;
        struct lua_level level = {call->base, call->slot, .link = call->pc};
        if (value.type == LUA_CLOSURE)
            level.closure = value.address;
        else
            level.callee = (struct lua_callee){value.address, true};
        lua_reader_add_level(&program->reader, level);
    }
}

bool puc_read_state(struct lua_program *program, const struct script_moment *moment, uint64_t address)
{
    pid_t tid = moment->tid;
    const struct puc_version *version = program->layout->version;
    uint8_t bytes[STATE_BYTES];
    if (!remote_bytes(tid, address, bytes, sizeof bytes) || bytes[PUC_TYPE_OFFSET] != TYPE_THREAD)
        return false;
    struct lua_state state = {address, .global = word_at(bytes, version->state.l_G)};
    if (!lua_may_be_object(state.global) || !lua_may_be_object(word_at(bytes, version->state.ci)))
        return false;
    struct call calls[LUA_MAX_LEVELS];
    size_t count = read_calls(version, tid, bytes, calls);
    state.is_main = state.global - address < MAIN_STATE_REACH;
    state.is_active = count > 1 && !bytes[version->state.status];
    state.stack = count ? calls[count - 1].slot : 0;
    state.stack_bytes = count ? calls[0].top - state.stack : 0;
    const uint8_t *copy = count ? lua_reader_add_state(&program->reader, tid, state) : NULL;
    if (copy)
        add_levels(program, copy, calls, count);
    return true;
}

static bool is_in_interpreter(const struct lua_program *program, uint64_t address)
{
    address -= program->host.bias;
    array_each (piece, &program->layout->interpreter)
        if (address >= piece->start && address < piece->end)
            return true;
    return false;
}

void puc_read_states(struct lua_program *program, const struct script_moment *moment)
{
    size_t count = moment->stack.length / sizeof(uint64_t), tries = 0;
    size_t sought_end = is_in_interpreter(program, moment->registers.ip) ? SOUGHT_WORDS : 0;
    for (size_t at = 0; at < count && tries < MOST_TRIES; at++) {
        uint64_t word = word_at(moment->stack.bytes, at * sizeof word);
        if (is_in_interpreter(program, word)) {
            sought_end = at + SOUGHT_WORDS;
        } else if (at < sought_end && lua_reader_wants(&program->reader, moment, word) &&
                   !puc_read_state(program, moment, word)) {
            lua_reader_reject(&program->reader, moment, word);
            tries++;
        }
    }
}

/* The calls and the stack were read one after the other, so each must bear out the other. */
static bool link_level(struct lua_program *program, struct lua_level *level, struct lua_level *caller)
{
    struct lua_function *function = lua_level_function(program, level);
    if (!function ||
        (!level->callee.is_c && level->link != function->code && !lua_function_holds(function, level->link)))
        return false;
    if (level->callee.is_c || program->layout->version->number >= 504)
        level->base = level->slot + PUC_SLOT_BYTES;
    level->caller = caller;
    level->is_entry = !level->callee.is_c;
    level->is_protected =
        caller && caller->callee.is_c && caller->function->name && !strcmp(caller->function->name, "pcall");
    if (caller && !caller->callee.is_c) {
        if (!lua_function_holds(caller->function, caller->link))
            return false;
        level->site = caller->link;
        uint32_t position = lua_instruction_before(caller->function, level->site);
        struct lua_op op = program->vm->decode(program, caller->function->instructions.items[position]);
        if (op.kind == OP_CALL || op.kind == OP_TAIL_CALL) {
            /* From 5.4 on, a function with varying arguments moves above them. */
            uint64_t slot = caller->base + (uint64_t)op.a * PUC_SLOT_BYTES;
            if (!level->callee.is_c && program->layout->version->number >= 504 ? level->slot < slot
                                                                               : level->slot != slot)
                return false;
            level->is_entry = false;
        } else if (level->callee.is_c && !program->reading->is_still) {
            return false; /* a metamethod's call cannot be checked, but for its entry on the native stack */
        }
    }
    level->function = function;
    return true;
}

void puc_link_levels(struct lua_program *program, struct lua_state *state)
{
    for (size_t i = 0; i < state->level_count && link_level(program, &state->levels[i], state->top); i++)
        state->top = &state->levels[i];
}

struct frame_words {
    uint64_t all[MAX_FRAME_WORDS]; /* the registers come first */
    size_t count;
};

static bool holds(const struct frame_words *words, uint64_t word)
{
    for (size_t i = 0; i < words->count; i++)
        if (words->all[i] == word)
            return true;
    return false;
}

static void gather_words(const struct weaving *weaving, size_t frame, struct frame_words *words)
{
    enum {
        SAVED_BYTES = 7 * sizeof(uint64_t)
    }; /* the caller's registers, and the return address */
    const struct unwind_state *state = weaving->in.items[frame].state, *caller = NULL;
    for (unsigned number = 0; number < DWARF_RIP; number++)
        words->all[words->count++] = state_knows(state, number) ? state->registers[number] : 0;
    while (!caller && frame)
        caller = weaving->in.items[--frame].state;
    uint64_t end = caller ? caller->registers[DWARF_RSP] - SAVED_BYTES : 0;
    for (uint64_t at = state->registers[DWARF_RSP]; at < end && words->count < MAX_FRAME_WORDS;
         at += sizeof at)
        if (state_read_stack(state, at, &words->all[words->count]) == STEP_OK)
            words->count++;
}

static struct lua_state *find_state(const struct lua_reading *reading, const struct frame_words *words)
{
    struct lua_state *found = NULL;
    for (size_t i = 0; i < words->count; i++) {
        struct lua_state *state = lua_reading_state(reading, words->all[i]);
        for (size_t j = 0; state && j < words->count; j++)
            if (words->all[j] - state->stack < state->stack_bytes)
                return state;
        found = found ?: state;
    }
    return found;
}

/* The interpreter holds its closure, and that one's constants. Other closures in its frame are left over. */
static struct lua_function *function_in(struct lua_program *program, const struct lua_state *state,
                                        const struct frame_words *words, size_t position)
{
    uint64_t word = position < words->count ? words->all[position] : 0;
    if (!lua_may_be_object(word) || word == state->address || word - state->stack <= state->stack_bytes)
        return NULL;
    struct lua_callee callee = {0};
    for (size_t i = 0; !callee.key && i < state->level_count; i++)
        if (state->levels[i].closure == word)
            callee = state->levels[i].callee;
    if (!callee.key)
        callee = lua_closure_callee(program, word);
    struct lua_function *function = callee.is_c ? NULL : lua_function_of(program, callee);
    if (!function || (function->constants && !holds(words, function->constants)))
        return NULL;
    function->closure = word;
    if (function->constants)
        program->closure_word = position;
    return function;
}

static bool is_within_start(const struct lua_program *program, const struct woven_frame *frame,
                            uint64_t bytes)
{
    return !frame->state->after_call &&
           frame->place.address - array_last(&program->layout->interpreter)->start < bytes;
}

bool puc_find_anchor(struct lua_program *program, struct lua_reading *reading, const struct weaving *weaving,
                     struct lua_anchor *anchor)
{
    const struct woven_frame *native = &weaving->in.items[anchor->frame];
    if (!lua_code_holds(program, &program->layout->interpreter, native->place))
        return false;
    if (!native->state) /* with registers known elsewhere, it has only been inferred */
        return !array_last(&weaving->in)->state;
    if (is_within_start(program, native, PROLOGUE_BYTES))
        return false;
    struct frame_words words = {0};
    gather_words(weaving, anchor->frame, &words);
    struct lua_state *state = anchor->state = find_state(reading, &words);
    if (!state)
        return true;
    anchor->may_be_left_over = is_within_start(program, native, SETUP_BYTES);
    struct lua_function *function = function_in(program, state, &words, program->closure_word);
    for (size_t i = words.count; !function && i--;)
        function = function_in(program, state, &words, i);
    anchor->at.function = function;
    anchor->has_base = true;
    int version = program->layout->version->number;
    bool has_pc = function && version != 502 && version != 503;
    for (size_t i = 0; i < words.count; i++) {
        if (has_pc && !anchor->at.pc && lua_function_holds(function, words.all[i]))
            anchor->at.pc = words.all[i];
        if (words.all[i] - state->stack < state->stack_bytes + STACK_MARGIN &&
            anchor->base_count < LUA_MAX_BASES)
            anchor->bases[anchor->base_count++] = words.all[i];
    }
    return true;
}

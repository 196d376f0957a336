/* Reads LuaJIT's Lua stacks, and its frames on the native stack, which it calls C frames. */
#include "record/runtimes/lua/luajit.h"
#include "record/runtimes/lua/luajit_traces.h"

enum {
    STATE_GLOBAL = 16,
    STATE_BASE = 32,
    STATE_STACK = 56,
    STATE_C_FRAME = 80,
    STATE_STACK_SLOTS = 88,
    FIRST_BASE = 2 * LUAJIT_SLOT_BYTES,
    STACK_MARGIN = 2048, /* above the highest base that is known */
    LARGEST_CALL_BYTES = 257 * LUAJIT_SLOT_BYTES,
    DISPATCH_BYTES = 4096, /* with the instructions of the functions in assembly */

    TRACE_FRAME_BYTES = 16, /* for r12 and r13 */
    FARTHEST_C_FRAME = 4096,
    DWARF_RDX = 1,
};

struct c_frame {
    uint64_t scratch;
    int32_t result_count, error_handler; /* the first is negative if the frame only catches errors */
    uint64_t state, pc, previous;
    uint64_t saved[4], return_address;
};

static const unsigned saved_registers[] = {DWARF_R14, DWARF_R15, DWARF_RBX, DWARF_RBP};

static bool may_be_c_frame(const struct c_frame *frame, uint64_t address)
{
    enum {
        LARGEST_STACK = 256 << 20,
        MOST_SLOTS = 1 << 20
    };
    return lua_may_be_object(frame->state) &&
           (!frame->previous || frame->previous - address < LARGEST_STACK) &&
           frame->result_count > -MOST_SLOTS && frame->result_count < MOST_SLOTS &&
           lua_may_be_object(frame->return_address & ~UINT64_C(7)) &&
           frame->return_address - address > FARTHEST_C_FRAME;
}

static void add_levels(struct lua_reader *reader, const uint8_t *copy)
{
    const struct lua_state *state = array_last(&reader->states);
    for (size_t at = 2 * FIRST_BASE; at < state->stack_bytes; at += LUAJIT_SLOT_BYTES) {
        struct lua_level level = {state->stack + at,
                                  .closure = luajit_object(word_at(copy, at - FIRST_BASE), LUAJIT_FUNCTION),
                                  .link = word_at(copy, at - LUAJIT_SLOT_BYTES)};
        if (!level.closure || !level.link || level.link >> 47)
            continue;
        lua_reader_add_level(reader, level);
        /* One C function makes all calls of the FFI, so its argument stands beside it. */
        level.closure = luajit_object(word_at(copy, at), LUAJIT_CDATA);
        if (level.closure)
            lua_reader_add_level(reader, level);
    }
}

bool luajit_read_state(struct lua_program *program, const struct script_moment *moment, uint64_t address)
{
    const struct lua_layout *layout = program->layout;
    uint8_t bytes[LUAJIT_STATE_BYTES];
    if (!remote_bytes(moment->tid, address, bytes, sizeof bytes) ||
        bytes[LUAJIT_TYPE_OFFSET] != LUAJIT_THREAD || bytes[LUAJIT_TYPE_OFFSET + 1] != 1)
        return false;
    struct lua_state state = {address, word_at(bytes, STATE_GLOBAL), .stack = word_at(bytes, STATE_STACK),
                              .top_base = word_at(bytes, STATE_BASE),
                              .is_active = word_at(bytes, STATE_C_FRAME)};
    state.is_main = state.global == address + LUAJIT_STATE_BYTES;
    uint64_t size = (uint64_t)(uint32_t)int_at(bytes, STATE_STACK_SLOTS) * LUAJIT_SLOT_BYTES;
    uint64_t dispatch = state.global - (uint64_t)layout->global_offset;
    uint64_t trace_base = layout->trace_base_offset
                              ? remote_word(moment->tid, dispatch + (uint64_t)layout->trace_base_offset)
                              : 0;
    if (trace_base - state.stack < size)
        state.top_base = trace_base;
    if (moment->kind == STACK_NONE) {
        uint32_t activity = ~(uint32_t)remote_word(moment->tid, dispatch + (uint64_t)layout->activity_offset);
        state.has_old_top = activity == LUAJIT_INTERPRETS;
        state.collects = activity == LUAJIT_COLLECTS;
    }
    uint64_t highest = state.top_base - state.stack;
    if (highest >= size)
        return false;
    if (moment->registers.dx - state.stack < size)
        highest = MAX(highest, moment->registers.dx - state.stack);
    state.stack_bytes = MIN(highest + STACK_MARGIN, size);
    const uint8_t *copy = lua_reader_add_state(&program->reader, moment->tid, state);
    if (copy)
        add_levels(&program->reader, copy);
    return true;
}

/* Each entry into the interpreter, and so each thread that runs Lua, has a C frame with its state. */
void luajit_read_states(struct lua_program *program, const struct script_moment *moment)
{
    enum {
        MOST_TRIES = 24
    };
    size_t tries = 0;
    for (size_t at = -moment->registers.sp % 16;
         at + sizeof(struct c_frame) <= moment->stack.length && tries < MOST_TRIES; at += 16) {
        struct c_frame frame;
        memcpy(&frame, (const uint8_t *)moment->stack.bytes + at, sizeof frame);
        if (!may_be_c_frame(&frame, moment->registers.sp + at) ||
            !lua_reader_wants(&program->reader, moment, frame.state))
            continue;
        tries++;
        if (!luajit_read_state(program, moment, frame.state))
            lua_reader_reject(&program->reader, moment, frame.state);
    }
}

static struct lua_level *level_at(const struct lua_state *state, struct lua_level *above, uint64_t base)
{
    struct lua_level *found = NULL;
    for (struct lua_level *level = above; level > state->levels && level[-1].base >= base; level--)
        if (level[-1].base == base && level[-1].function)
            found = level - 1;
    return found;
}

static bool is_lua(const struct lua_level *level)
{
    return level && level->function && !level->callee.is_c;
}

/* The link must follow a call in the caller's code that puts the callee just here. */
static bool link_to_lua(const struct lua_state *state, struct lua_level *level)
{
    for (struct lua_level *caller = level;
         caller-- > state->levels && level->base - caller->base <= LARGEST_CALL_BYTES;) {
        if (is_lua(caller) && lua_function_holds(caller->function, level->link) &&
            luajit_call_bytes(caller->function, level->link) == level->base - caller->base) {
            level->caller = caller;
            level->site = level->link;
            return true;
        }
    }
    return false;
}

static bool link_level(const struct lua_program *program, const struct lua_state *state,
                       struct lua_level *level)
{
    enum luajit_link kind = luajit_link_kind(level->link);
    if (kind == LINK_LUA)
        return link_to_lua(state, level);
    uint64_t base = level->base - luajit_link_bytes(level->link);
    struct lua_level *caller = level->caller = level_at(state, level, base);
    level->is_entry = kind == LINK_C;
    level->is_protected = kind == LINK_PCALL;
    if (!caller)
        return kind == LINK_C && base == state->stack + FIRST_BASE;
    if (kind == LINK_VARARG) { /* the function has moved above its arguments */
        if (caller->closure != level->closure)
            return false;
        level->caller = caller->caller;
        level->site = caller->site;
        level->is_entry = caller->is_entry;
        level->is_protected = caller->is_protected;
        caller->function = NULL;
    } else if (kind == LINK_CONTINUATION && is_lua(caller)) {
        const uint8_t *pc = lua_state_slot(program, state, level->base - FIRST_BASE - LUAJIT_SLOT_BYTES);
        level->site = pc ? word_at(pc, 0) : 0;
        return lua_function_holds(caller->function, level->site);
    } else if (kind == LINK_CONTINUATION) { /* a callback of the FFI */
        level->is_entry = true;
    }
    return kind != LINK_PCALL || !is_lua(caller);
}

void luajit_link_levels(struct lua_program *program, struct lua_state *state)
{
    for (struct lua_level *level = state->levels; level < state->levels + state->level_count; level++) {
        bool is_argument = level > state->levels && level[-1].base == level->base;
        if (is_argument && (!level[-1].function || !level[-1].callee.is_c))
            continue;
        if (link_level(program, state, level))
            level->function = lua_level_function(program, level);
        level->is_doubtful = level->base != state->top_base;
        if (level->function && level->caller)
            level->caller->is_doubtful = false;
    }
    state->top = level_at(state, state->levels + state->level_count, state->top_base);
    /* If that call has ended, one of its callers runs. */
    for (size_t i = state->level_count; !state->top && !program->reading->is_still && i--;)
        if (is_lua(&state->levels[i]) && (!state->levels[i].is_doubtful || !state->levels[i].caller) &&
            state->levels[i].base < state->top_base)
            state->top = &state->levels[i];
}

static bool read_c_frame(const struct lua_reading *reading, const struct unwind_state *state,
                         uint64_t address, struct c_frame *frame)
{
    uint64_t offset = address - state->stack_start;
    if (address % 16 || offset > state->stack_bytes || state->stack_bytes - offset < sizeof *frame)
        return false;
    memcpy(frame, state->stack + offset, sizeof *frame);
    return may_be_c_frame(frame, address) && lua_reading_state(reading, frame->state);
}

/* The address of the C frame that should be at `expected`, or 0. Where that may be wrong, it is the first. */
static uint64_t find_c_frame(const struct lua_reading *reading, const struct unwind_state *state,
                             uint64_t expected, size_t reach, struct c_frame *frame)
{
    if (read_c_frame(reading, state, expected, frame))
        return expected;
    uint64_t sp = state->registers[DWARF_RSP];
    for (uint64_t address = sp + -sp % 16; address - sp <= reach; address += 16)
        if (read_c_frame(reading, state, address, frame))
            return address;
    return 0;
}

static bool is_leaving_trace(const struct lua_program *program, const struct unwind_state *state)
{
    uint64_t address = state_code_address(state) - program->host.bias;
    return address >= program->layout->trace_exit.start && address <= program->layout->trace_exit.end;
}

static uint64_t find_interpreter_frame(const struct lua_program *program, const struct lua_reading *reading,
                                       const struct unwind_state *state, struct c_frame *frame)
{
    if (is_leaving_trace(program, state)) /* it has saved all registers, and one of them may be the state */
        return find_c_frame(reading, state, 1, FARTHEST_C_FRAME, frame);
    return find_c_frame(reading, state, state->registers[DWARF_RSP], TRACE_FRAME_BYTES, frame);
}

/* Traces keep the dispatch table in r14, as the interpreter does. */
static const struct luajit_trace *find_trace(struct lua_program *program, const struct lua_reading *reading,
                                             const struct unwind_state *state, bool *is_ours)
{
    *is_ours = false;
    for (const struct lua_state *each = reading->states; each < reading->states + reading->state_count;
         each++) {
        if (state_knows(state, DWARF_R14) &&
            state->registers[DWARF_R14] + (uint64_t)program->layout->global_offset != each->global)
            continue;
        const struct luajit_trace *trace = luajit_trace_at(program, each->global, state_code_address(state));
        *is_ours = trace || state_knows(state, DWARF_R14);
        if (*is_ours)
            return trace;
    }
    return NULL;
}

static uint64_t find_trace_frame(const struct lua_reading *reading, const struct luajit_trace *trace,
                                 const struct unwind_state *state, struct c_frame *frame)
{
    uint64_t expected = state->registers[DWARF_RSP] + TRACE_FRAME_BYTES + (trace ? trace->frame_bytes : 0);
    return find_c_frame(reading, state, expected, FARTHEST_C_FRAME, frame);
}

struct sequence {
    const char *code;
    size_t count;
    uint8_t offsets[5]; /* of instructions */
};

/* At which of a sequence's offsets the thread was interrupted, or -1. */
static int position_in(const struct lua_program *program, const struct unwind_state *state,
                       struct sequence sequence)
{
    for (size_t i = 0; !state->after_call && i < sequence.count; i++) {
        size_t available, length = strlen(sequence.code);
        uint64_t start = state_code_address(state) - program->host.bias - sequence.offsets[i];
        const uint8_t *code = module_bytes_at(program->host.module, start, &available);
        if (code && available >= length && !memcmp(code, sequence.code, length))
            return (int)i;
    }
    return -1;
}

/* How many registers lie above sp while the interpreter is entered or left, or else -1. */
static int pushed_registers(const struct lua_program *program, const struct unwind_state *state)
{
    static const struct sequence prologue = {LUAJIT_PROLOGUE, 5, {0, 1, 2, 4, 6}},
                                 epilogue = {"\x48\x83\xc4\x28\x41\x5e\x41\x5f\x5b\x5d", 5, {10, 9, 8, 6, 4}};
    return MAX(position_in(program, state, prologue), position_in(program, state, epilogue));
}

/* Whether the interpreter has yet to move its pc past the instruction that it is fetching. */
static bool is_fetching(const struct lua_program *program, const struct unwind_state *state)
{
    static const struct sequence first = {"\x8b\x0b\x0f\xb6\xe9\x0f\xb6\xcd\x48\x83\xc3\x04",
                                          4,
                                          {0, 2, 5, 8}},
                                 next = {"\x8b\x03\x0f\xb6\xcc\x0f\xb6\xe8\x48\x83\xc3\x04", 4, {0, 2, 5, 8}};
    return position_in(program, state, first) >= 0 || position_in(program, state, next) >= 0;
}

/* The interpreter's small subroutines have no frame, though its unwind table says so. Elsewhere it keeps the
 * stack aligned. */
static int registers_to_pop(const struct lua_program *program, const struct unwind_state *state)
{
    int count = pushed_registers(program, state);
    return count < 0 && state->registers[DWARF_RSP] % 16 && !is_leaving_trace(program, state) ? 0 : count;
}

static bool pop(struct unwind_state *state, uint64_t sp, size_t count)
{
    struct unwind_state caller = *state;
    uint64_t word;
    caller.known &= CALLEE_SAVED_BITS;
    for (size_t i = COUNT_OF(saved_registers) - count; i <= COUNT_OF(saved_registers);
         i++, sp += sizeof word) {
        if (state_read_stack(state, sp, &word) != STEP_OK)
            return false;
        state_set(&caller, i < COUNT_OF(saved_registers) ? saved_registers[i] : DWARF_RIP, word);
    }
    state_set(&caller, DWARF_RSP, sp);
    caller.after_call = true;
    *state = caller;
    return true;
}

bool luajit_step(struct lua_program *program, const struct lua_reading *reading,
                 const struct code_region *region, struct unwind_state *state)
{
    struct c_frame frame;
    uint64_t address = 0;
    if (region->module->kind == MODULE_JIT) {
        bool is_ours;
        const struct luajit_trace *trace = find_trace(program, reading, state, &is_ours);
        address = is_ours ? find_trace_frame(reading, trace, state, &frame) : 0;
    } else if (region->module == program->host.module && region->bias == program->host.bias &&
               spans_find(&program->layout->interpreter, state_code_address(state) - region->bias)) {
        int count = registers_to_pop(program, state);
        if (count >= 0)
            return pop(state, state->registers[DWARF_RSP], (size_t)count);
        address = find_interpreter_frame(program, reading, state, &frame);
    }
    uint64_t sp = state->registers[DWARF_RSP], r13;
    if (!address || !pop(state, address + offsetof(struct c_frame, saved), COUNT_OF(saved_registers)))
        return false;
    if (address != sp && state_read_stack(state, address - sizeof r13, &r13) == STEP_OK) {
        state_set(state, DWARF_R12, frame.scratch);
        state_set(state, DWARF_R13, r13);
    }
    return true;
}

static void add_base(struct lua_anchor *anchor, const struct unwind_state *state, unsigned number)
{
    if (state_knows(state, number) &&
        state->registers[number] - anchor->state->stack <= anchor->state->stack_bytes)
        anchor->bases[anchor->base_count++] = state->registers[number];
}

/* The function that the FFI is calling, unless that has called Lua again. */
static uint64_t foreign_callee(const struct lua_program *program, const struct weaving *weaving, size_t frame)
{
    uint64_t callee = 0;
    for (const struct woven_frame *inner = weaving->in.items + frame + 1; inner <= array_last(&weaving->in);
         inner++) {
        struct span call = program->layout->foreign_call;
        if (lua_code_holds(program, &program->layout->interpreter, inner->place))
            return 0;
        if (inner->place.module == program->host.module->id &&
            inner->place.address - call.start < call.end - call.start && inner->state &&
            state_knows(inner->state, DWARF_RBX))
            state_read_stack(inner->state, inner->state->registers[DWARF_RBX], &callee);
    }
    return callee;
}

static bool resumes_coroutine(const struct lua_program *program, const struct weaving *weaving, size_t frame)
{
    const struct woven_frame *inner = &weaving->in.items[frame + 1];
    if (frame + 1 == weaving->in.count || !inner->state)
        return false;
    if (lua_code_holds(program, &program->layout->interpreter, inner->place))
        return pushed_registers(program, inner->state) >= 0 || registers_to_pop(program, inner->state) < 0;
    const struct code_region *region =
        address_space_region_at(weaving->space, state_code_address(inner->state));
    return region && region->module->kind == MODULE_JIT;
}

/* Two functions in assembly resume coroutines. Which one a place lies in shows while its coroutine runs. */
static struct lua_function *resumer_at(struct lua_program *program, const struct lua_state *state,
                                       uint64_t place, uint64_t coroutine)
{
    const struct lua_state *resumed = lua_reading_state(program->reading, coroutine);
    const struct lua_level *top = state->top;
    if (!map_get(&program->resumers, place) && resumed && resumed->is_active && top && top->callee.is_c) {
        const uint8_t *argument = lua_state_slot(program, state, top->base);
        if ((argument && luajit_object(word_at(argument, 0), LUAJIT_THREAD) == coroutine) ||
            luajit_object(remote_word(program->tid, top->closure + LUAJIT_C_UPVALUES), LUAJIT_THREAD) ==
                coroutine)
            map_put(&program->resumers, place, top->function->serial);
    }
    uint32_t serial = map_get(&program->resumers, place);
    return serial ? program->functions.all.items[serial - 1] : NULL;
}

static void describe_interpreter(struct lua_program *program, const struct weaving *weaving,
                                 const struct c_frame *frame, struct lua_anchor *anchor)
{
    const struct unwind_state *state = weaving->in.items[anchor->frame].state;
    if (is_leaving_trace(program, state) || !state_knows(state, DWARF_RBX))
        return;
    uint64_t pc = state->registers[DWARF_RBX];
    if (resumes_coroutine(program, weaving, anchor->frame)) {
        pc = frame->pc; /* the link of the function that resumes */
        if (luajit_link_kind(pc) != LINK_LUA) {
            anchor->at.function =
                resumer_at(program, anchor->state, state_code_address(state), frame->scratch);
            return;
        }
    }
    pc += is_fetching(program, state) ? sizeof(uint32_t) : 0;
    uint64_t dispatch = anchor->state->global - (uint64_t)program->layout->global_offset;
    if (pc > anchor->state->global && pc < dispatch) { /* the instruction of all C functions */
        uint64_t foreign = foreign_callee(program, weaving, anchor->frame);
        anchor->is_foreign = foreign;
        if (foreign || (state->after_call && state_knows(state, DWARF_R15)))
            anchor->at.function =
                lua_function_of(program, (struct lua_callee){foreign ?: state->registers[DWARF_R15], true});
    } else {
        if (pc - dispatch < DISPATCH_BYTES)
            anchor->at.function =
                lua_function_if_known(program, (struct lua_callee){pc - sizeof(uint32_t), true});
        if (!anchor->at.function)
            anchor->at = (struct lua_step){luajit_function_at(program, pc), pc};
    }
    add_base(anchor, state, DWARF_RDX);
    anchor->has_base = anchor->base_count;
    if (!anchor->at.function && anchor->has_base &&
        program->reading->may_stand_in) { /* amid a call or a return */
        const struct lua_level *level =
            level_at(anchor->state, anchor->state->levels + anchor->state->level_count, anchor->bases[0]);
        anchor->at = (struct lua_step){level ? level->function : NULL, 0};
    }
    add_base(anchor, state, DWARF_RBP); /* where it goes during some calls */
}

bool luajit_find_anchor(struct lua_program *program, struct lua_reading *reading,
                        const struct weaving *weaving, struct lua_anchor *anchor)
{
    const struct woven_frame *native = &weaving->in.items[anchor->frame];
    const struct unwind_state *state = native->state;
    struct c_frame frame;
    if (lua_code_holds(program, &program->layout->interpreter, native->place)) {
        if (state && registers_to_pop(program, state) >= 0)
            return false;
        if (!state || !find_interpreter_frame(program, reading, state, &frame))
            return true;
        if (frame.result_count < 0)
            return false;
        anchor->state = lua_reading_state(reading, frame.state);
        describe_interpreter(program, weaving, &frame, anchor);
        return true;
    }
    const struct code_region *region =
        state ? address_space_region_at(weaving->space, state_code_address(state)) : NULL;
    if (!region || region->module->kind != MODULE_JIT)
        return false;
    bool is_ours;
    const struct luajit_trace *trace = find_trace(program, reading, state, &is_ours);
    if (!is_ours || !find_trace_frame(reading, trace, state, &frame))
        return is_ours;
    anchor->state = lua_reading_state(reading, frame.state);
    if (trace)
        luajit_trace_describe(program, trace, state_code_address(state), anchor);
    for (unsigned number = 0; number < DWARF_RIP; number++)
        add_base(anchor, state, number);
    return true;
}

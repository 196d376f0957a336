#include "record/runtimes/lua/names.h"

#include "record/runtimes/lua/global_names.h"
#include "record/runtimes/lua/values.h"

enum {
    EAGER_TRIES = 4,
    TRUSTED_SIGHTINGS = 3, /* of a call that cannot be checked; a torn reading seldom comes again */
    SEARCHED_LEVELS = 32,
    SEARCHED_FIELDS = 128,
    SEARCHED_TAIL_CALLS = 8,
};

enum verdict {
    CALL_UNCHECKED,
    CALL_PROVEN,
    CALL_REFUTED,
    CALL_THROUGH_TAIL, /* another function may be there next time, so it is always checked */
};

struct known_call {
    enum verdict verdict;
    uint32_t sightings, clear_sightings; /* the second were not doubtful */
};

struct lua_names {
    struct global_names globals;
    ARRAY(struct known_call) calls;
    struct map call_numbers;
};

struct lua_names *lua_names_new(void)
{
    return memory_zeroed(1, sizeof(struct lua_names));
}

void lua_names_free(struct lua_names *names)
{
    global_names_free(&names->globals);
    array_free(&names->calls);
    map_free(&names->call_numbers);
    free(names);
}

size_t lua_names_count(const struct lua_names *names)
{
    return names->calls.count;
}

/* At first each time, then ever more rarely. */
static bool is_due(uint32_t tries)
{
    return tries <= EAGER_TRIES || !(tries & (tries - 1));
}

static bool is_same(struct lua_callee a, struct lua_callee b)
{
    return a.key == b.key && a.is_c == b.is_c;
}

static bool is_lua(const struct lua_level *level)
{
    return level->function && !level->callee.is_c;
}

static char *read_name(const struct lua_program *program, uint64_t address)
{
    char text[LUA_TEXT_BYTES];
    return lua_read_text(program->tid, address, text) && text[0] != '(' ? string_copy(text) : NULL;
}

static char *global_name(struct lua_program *program, const struct lua_state *state,
                         const struct lua_function *function, bool takes_any)
{
    struct lua_value globals = {0};
    uint64_t closure = function->callee.is_c ? 0 : lua_closure_of(program, function, 0);
    if (closure)
        globals = program->vm->globals(program, function, closure);
    for (size_t i = 0; state && globals.type != LUA_TABLE && i < MIN(state->level_count, SEARCHED_LEVELS);
         i++)
        if (is_lua(&state->levels[i]))
            globals = program->vm->globals(program, state->levels[i].function, state->levels[i].closure);
    struct global_names *names = &program->names->globals;
    uint64_t table = globals.type == LUA_TABLE ? globals.address : names->globals;
    return table ? global_names_find(names, program, table, function->callee, takes_any) : NULL;
}

/* As in `local function f`, and unlike a parameter or a loop's variable. */
static bool defines(const struct lua_program *program, const struct lua_function *owner,
                    const struct lua_variable *local, const struct lua_function *function)
{
    size_t at = (size_t)local->first_instruction - 1 -
                (program->layout->lists_upvalues ? function->upvalues.count : 0);
    if (function->callee.is_c || owner->chunk_name != function->chunk_name || at >= owner->lines.count)
        return false;
    return owner->lines.items[at] >= function->first_line && owner->lines.items[at] <= function->last_line &&
           program->vm->decode(program, owner->instructions.items[at]).kind == OP_CLOSURE;
}

static char *local_name(const struct lua_program *program, const struct lua_state *state,
                        const struct lua_function *function)
{
    for (size_t i = 0; i < MIN(state->level_count, SEARCHED_LEVELS); i++) {
        const struct lua_level *level = &state->levels[i];
        if (!is_lua(level))
            continue;
        array_each (local, &level->function->locals) {
            if (!defines(program, level->function, local, function))
                continue;
            uint32_t slot = 0;
            for (const struct lua_variable *other = level->function->locals.items; other < local; other++)
                slot += other->end_instruction > local->first_instruction;
            if (is_same(lua_value_callee(program, lua_slot_value(program, state, level->base, slot)),
                        function->callee))
                return read_name(program, lua_variable_text(program, level->function, local));
        }
    }
    return NULL;
}

static char *upvalue_name(const struct lua_program *program, const struct lua_state *state,
                          const struct lua_function *function)
{
    for (size_t i = 0; state && i < MIN(state->level_count, SEARCHED_LEVELS); i++) {
        const struct lua_level *level = &state->levels[i];
        for (uint32_t number = 0; is_lua(level) && number < level->function->upvalues.count; number++)
            if (is_same(lua_value_callee(program, program->vm->upvalue(program, level->closure, number)),
                        function->callee))
                return read_name(program, lua_variable_text(program, level->function,
                                                            &level->function->upvalues.items[number]));
    }
    return NULL;
}

/* One of a metamethod's first two arguments has it in its metatable. */
static char *metamethod_name(const struct lua_program *program, const struct lua_call *call)
{
    lua_fields fields = {0};
    for (uint32_t slot = 0; call->callee_base && slot < 2; slot++) {
        struct lua_value object = lua_slot_value(program, call->state, call->callee_base, slot);
        if (object.type == LUA_TABLE || object.type == LUA_USERDATA)
            program->vm->read_fields(program, program->vm->metatable(program, object).address, &fields);
    }
    char *name = NULL;
    for (size_t i = 0; !name && i < MIN(fields.count, SEARCHED_FIELDS); i++)
        if (is_same(lua_value_callee(program, fields.items[i].value), call->callee->callee))
            name = read_name(program, program->vm->text_of(program, program->tid, fields.items[i].key));
    array_free(&fields);
    return name;
}

/* Many functions may pass through one local variable, so its name alone would merge them. */
static char *source_name(const struct lua_program *program, const struct lua_call *call,
                         const struct lua_source *source)
{
    const struct lua_function *function = call->callee;
    char *name = read_name(program, source->name);
    if (!name || !source->local || function->callee.is_c ||
        defines(program, call->caller.function, source->local, function))
        return name;
    char *longer = string_format("%s <%s:%u>", name, basename(function->file), function->first_line);
    free(name);
    return longer;
}

static void seek(struct lua_program *program, const struct lua_call *call, const struct lua_source *source)
{
    struct lua_function *function = call->callee;
    if (function->name || function->is_main || function->is_shared ||
        !(is_due(++function->naming_tries) || source))
        return;
    char *name = NULL;
    for (size_t i = 0; !name && i < program->reading->state_count; i++)
        name = local_name(program, &program->reading->states[i], function);
    if (!name)
        name = global_name(program, call->state, function, false);
    if (!name && source)
        name = source_name(program, call, source);
    if (!name && !function->callee.is_c)
        name = metamethod_name(program, call) ?: upvalue_name(program, call->state, function) ?: global_name(program, call->state, function, true);
    function->name = name;
}

void lua_names_seek(struct lua_program *program, const struct lua_state *state, struct lua_function *function)
{
    seek(program, &(struct lua_call){state, .callee = function}, NULL);
}

static struct known_call *known_call(struct lua_names *names, const struct lua_call *call)
{
    const uint64_t facts[] = {call->caller.function->serial, call->caller.pc, call->callee->serial};
    uint64_t key = lua_hash(0, facts, sizeof facts);
    uint32_t number = map_get(&names->call_numbers, key);
    if (number)
        return &names->calls.items[number - 1];
    array_push(&names->calls, (struct known_call){0});
    map_put(&names->call_numbers, key, (uint32_t)names->calls.count);
    return array_last(&names->calls);
}

/* Bindings often make many closures of one C function. */
static void check_sharing(const struct lua_program *program, const struct lua_call *call,
                          const struct lua_source *source)
{
    struct lua_function *function = call->callee;
    char text[LUA_TEXT_BYTES];
    if (!function->callee.is_c || !function->name || !call->callee_closure ||
        call->callee_closure == function->closure || !lua_read_text(program->tid, source->name, text))
        return;
    const char *dot = strrchr(function->name, '.');
    if (!strcmp(dot ? dot + 1 : function->name, text))
        return;
    free(function->name);
    function->name = NULL;
    function->is_shared = true;
}

/* Seeks the callee among the tail calls of the function that the caller's code calls. */
static enum verdict follow_tail_calls(struct lua_program *program, struct lua_call *call,
                                      struct lua_function *other, struct lua_source *source)
{
    struct lua_call tail = *call;
    tail.caller_base = tail.argument_slot = 0;
    tail.caller_closure = source->closure;
    size_t tries = 0;
    for (size_t i = 0;
         other->makes_tail_calls && i < other->instructions.count && tries < SEARCHED_TAIL_CALLS; i++) {
        if (program->vm->decode(program, other->instructions.items[i]).kind != OP_TAIL_CALL)
            continue;
        tries++;
        tail.caller = (struct lua_step){other, other->code + (i + 1) * sizeof(uint32_t)};
        struct lua_source found = lua_source_of(program, &tail);
        if (!is_same(found.callee, call->callee->callee))
            continue;
        other->closure = source->closure;
        seek(program, &(struct lua_call){call->state, call->caller, .callee = other}, source);
        call->tail_caller = tail.caller;
        *source = found;
        source->local = NULL;
        return CALL_THROUGH_TAIL;
    }
    return other->makes_tail_calls ? CALL_UNCHECKED : CALL_REFUTED;
}

static void check(struct lua_program *program, struct lua_call *call, struct known_call *known)
{
    struct lua_source source = lua_source_of(program, call);
    bool is_callee = is_same(source.callee, call->callee->callee);
    struct lua_function *other =
        is_callee || source.is_guess ? NULL : lua_function_of(program, source.callee);
    if (is_callee)
        known->verdict = CALL_PROVEN;
    else if (other)
        known->verdict = follow_tail_calls(program, call, other, &source);
    else if (known->verdict == CALL_THROUGH_TAIL)
        known->verdict = CALL_UNCHECKED;
    bool is_proven = known->verdict == CALL_PROVEN || known->verdict == CALL_THROUGH_TAIL;
    bool is_possible = known->verdict == CALL_UNCHECKED && !other;
    if (is_proven || is_possible)
        check_sharing(program, call, &source);
    /* Without proof, the callee may be the __call that many objects share, as it is for the FFI. */
    bool is_likely = is_possible && !source.is_object && !call->callee->callee.is_c &&
                     (call->is_sure || known->clear_sightings >= TRUSTED_SIGHTINGS);
    seek(program, call, is_proven || is_likely ? &source : NULL);
}

bool lua_names_check_call(struct lua_program *program, struct lua_call *call)
{
    if (!call->caller.function || !lua_function_holds(call->caller.function, call->caller.pc)) {
        seek(program, call, NULL);
        return true;
    }
    struct known_call *known = known_call(program->names, call);
    bool is_now_trusted = !call->is_doubtful && ++known->clear_sightings == TRUSTED_SIGHTINGS;
    if (known->verdict == CALL_THROUGH_TAIL ||
        (known->verdict != CALL_PROVEN && (is_due(++known->sightings) || is_now_trusted))) {
        if (remote_word(program->tid, call->caller.function->code))
            check(program, call, known);
        else if (known->verdict != CALL_THROUGH_TAIL) /* the process has ended, so nothing can be checked */
            known->verdict = CALL_REFUTED;
    }
    call->is_doubtful &= known->verdict != CALL_PROVEN && known->verdict != CALL_THROUGH_TAIL;
    return known->verdict != CALL_REFUTED;
}

uint32_t lua_place(const struct lua_program *program, struct lua_step step)
{
    const struct lua_function *function = step.function;
    if (function->callee.is_c)
        return function->name ? script_places_add(program->host.places,
                                                  (struct script_place){function->name, "", 0, true})
                              : 0;
    char text[2 * LUA_TEXT_BYTES];
    if (!function->name)
        snprintf(text, sizeof text, function->is_main ? "main chunk <%s>" : "function <%s:%u>",
                 function->file[0] == '[' ? function->file : basename(function->file), function->first_line);
    return script_places_add(program->host.places,
                             (struct script_place){function->name ?: text, function->file,
                                                   lua_line_before(function, step.pc), function->is_system});
}

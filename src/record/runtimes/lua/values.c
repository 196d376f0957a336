#include "record/runtimes/lua/values.h"

enum {
    FARTHEST_SETTER = 512, /* in instructions before a call */
    FARTHEST_JUMP = 8,     /* before a setter that it may skip */
    DEEPEST_FIELD = 6,
    DEEPEST_CLASS = 8,
    LARGEST_METATABLE = 512,
};

struct lua_callee lua_value_callee(const struct lua_program *program, struct lua_value value)
{
    if (value.type == LUA_CLOSURE)
        return lua_closure_callee(program, value.address);
    return (struct lua_callee){value.type == LUA_C_POINTER ? value.address : 0, true};
}

struct lua_value lua_slot_value(const struct lua_program *program, const struct lua_state *state,
                                uint64_t base, uint32_t slot)
{
    const uint8_t *bytes =
        base ? lua_state_slot(program, state, base + slot * program->vm->slot_bytes) : NULL;
    return bytes ? program->vm->value_in(program, bytes) : (struct lua_value){0};
}

static const struct lua_field *find_field(const lua_fields *fields, uint64_t key)
{
    array_each (field, fields)
        if (field->key == key)
            return field;
    return NULL;
}

struct lua_value lua_field_of(const struct lua_program *program, struct lua_value table, uint64_t key)
{
    lua_fields fields = {0};
    if (table.type == LUA_TABLE)
        program->vm->read_fields(program, table.address, &fields);
    const struct lua_field *field = find_field(&fields, key);
    struct lua_value value = field ? field->value : (struct lua_value){0};
    array_free(&fields);
    return value;
}

struct lua_value lua_table_named(const struct lua_program *program, struct lua_value table, const char *name)
{
    lua_fields fields = {0};
    struct lua_value value = {0};
    if (table.type == LUA_TABLE)
        program->vm->read_fields(program, table.address, &fields);
    for (size_t i = 0; !value.type && i < MIN(fields.count, LARGEST_METATABLE); i++) {
        char text[LUA_TEXT_BYTES];
        if (fields.items[i].value.type == LUA_TABLE &&
            lua_read_text(program->tid, program->vm->text_of(program, program->tid, fields.items[i].key),
                          text) &&
            !strcmp(text, name))
            value = fields.items[i].value;
    }
    array_free(&fields);
    return value;
}

static struct lua_value index_object(const struct lua_program *program, struct lua_value object, uint64_t key)
{
    for (size_t i = 0; key && i < DEEPEST_CLASS && (object.type == LUA_TABLE || object.type == LUA_USERDATA);
         i++) {
        struct lua_value value = lua_field_of(program, object, key);
        if (value.type)
            return value;
        object = lua_table_named(program, program->vm->metatable(program, object), "__index");
    }
    return (struct lua_value){0};
}

uint64_t lua_closure_of(const struct lua_program *program, const struct lua_function *function,
                        uint64_t closure)
{
    closure = closure ?: function->closure;
    return closure && lua_closure_callee(program, closure).key == function->callee.key ? closure : 0;
}

const struct lua_variable *lua_local_at(const struct lua_function *function, uint32_t instruction,
                                        uint32_t slot)
{
    array_each (local, &function->locals) {
        if (local->first_instruction > instruction)
            break;
        if (instruction < local->end_instruction && !slot--)
            return local;
    }
    return NULL;
}

uint64_t lua_variable_text(const struct lua_program *program, const struct lua_function *function,
                           const struct lua_variable *variable)
{
    if (!variable || !variable->name)
        return 0;
    return function->has_texts ? variable->name : program->vm->text_of(program, program->tid, variable->name);
}

struct search {
    const struct lua_program *program;
    const struct lua_call *call;
    const struct lua_function *function;
    uint64_t closure;
    uint32_t call_slot, call_instruction;
};

static struct lua_op op_at(const struct search *search, uint32_t instruction)
{
    return search->program->vm->decode(search->program, search->function->instructions.items[instruction]);
}

/* Moves back to the instruction that filled a slot. In `(f or g)()` there is no telling. */
static struct lua_op find_setter(const struct search *search, uint32_t *instruction, uint32_t slot)
{
    uint32_t user = *instruction, at = user;
    struct lua_op setter = {0};
    do {
        if (!at || user - at == FARTHEST_SETTER)
            return (struct lua_op){0};
        setter = op_at(search, --at);
    } while (setter.kind == OP_JUMP || setter.a != slot);
    for (uint32_t before = at - MIN(at, FARTHEST_JUMP); before < at; before++) {
        struct lua_op op = op_at(search, before);
        int64_t target = (int64_t)before + 1 + op.jump;
        if (op.kind == OP_JUMP && target > at && target <= search->call_instruction)
            return (struct lua_op){0};
    }
    *instruction = at;
    return setter;
}

static struct lua_value upvalue_of(const struct search *search, uint32_t number)
{
    return search->closure ? search->program->vm->upvalue(search->program, search->closure, number)
                           : (struct lua_value){0};
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST_FIELD deep */
static struct lua_value evaluate(const struct search *search, uint32_t instruction, struct lua_op op,
                                 int depth)
{
    const struct lua_program *program = search->program;
    struct lua_value object = {0};
    switch (op.kind) {
    case OP_MOVE:
        return lua_slot_value(program, search->call->state, search->call->caller_base, op.b);
    case OP_UPVALUE:
        return upvalue_of(search, op.b);
    case OP_GLOBAL:
        object = search->closure ? program->vm->globals(program, search->function, search->closure) : object;
        break;
    case OP_UPVALUE_FIELD:
        object = upvalue_of(search, op.b);
        break;
    case OP_FIELD:
        if (op.b < search->call_slot) {
            object = lua_slot_value(program, search->call->state, search->call->caller_base, op.b);
        } else if (depth < DEEPEST_FIELD) {
            struct lua_op setter = find_setter(search, &instruction, op.b);
            object = evaluate(search, instruction, setter, depth + 1);
        }
        break;
    default:
        return object;
    }
    return index_object(program, object, program->vm->constant_string(program, search->function, op.key));
}

struct lua_source lua_source_of(const struct lua_program *program, const struct lua_call *call)
{
    const struct lua_function *function = call->caller.function;
    struct lua_source source = {0};
    struct search search = {program, call, function, lua_closure_of(program, function, call->caller_closure),
                            .call_instruction = lua_instruction_before(function, call->caller.pc)};
    uint32_t instruction = search.call_instruction;
    struct lua_op op = op_at(&search, instruction);
    if (op.kind != OP_CALL && op.kind != OP_TAIL_CALL)
        return source;
    search.call_slot = op.a;
    op = find_setter(&search, &instruction, op.a + call->argument_slot);
    struct lua_value value = evaluate(&search, instruction, op, 0);
    source.callee = lua_value_callee(program, value);
    source.closure = value.address;
    source.is_object = value.type == LUA_TABLE || value.type == LUA_USERDATA;
    if (op.kind == OP_MOVE) {
        source.local = lua_local_at(function, instruction, op.b);
        source.name = lua_variable_text(program, function, source.local);
    } else if (op.kind == OP_UPVALUE && op.b < function->upvalues.count) {
        source.name = lua_variable_text(program, function, &function->upvalues.items[op.b]);
    } else if (op.kind == OP_GLOBAL || op.kind == OP_UPVALUE_FIELD || op.kind == OP_FIELD) {
        uint64_t key = program->vm->constant_string(program, function, op.key);
        source.name = key ? program->vm->text_of(program, program->tid, key) : 0;
        source.is_guess = !source.callee.key;
        if (source.is_guess) { /* a method's object is also its first argument */
            struct lua_value self = lua_slot_value(program, call->state, call->callee_base, 0);
            source.callee = lua_value_callee(program, index_object(program, self, key));
        }
    }
    return source;
}

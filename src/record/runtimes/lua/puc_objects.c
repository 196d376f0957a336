/* Reads PUC Lua's prototypes, closures and tables. */
#include "record/runtimes/lua/puc.h"

enum {
    TYPE_STRING = 4,
    TYPE_TABLE,
    TYPE_FUNCTION,
    TYPE_USERDATA,
    TYPE_C_POINTER = 0x16, /* these two from 5.2 on */
    TYPE_C_CLOSURE = 0x26,
    TYPE_BITS = 0x0f,
    VARIANT_BITS = 0x3f,

    STRING_TEXT = 24,
    PROTOTYPE_BYTES = 120,
    TABLE_BYTES = 56,
    TABLE_SIZE_BITS = 11,
    NODE_KEY = 16,
    VARIABLE_BYTES = 16,
};

static size_t count_at(const uint8_t *bytes, size_t offset)
{
    return (uint32_t)int_at(bytes, offset);
}

static uint64_t text_of(const struct lua_program *program, pid_t tid, uint64_t string)
{
    enum {
        SHORT_LENGTH = 11
    };
    bool has_pointer =
        program->layout->version->number >= 505 && (remote_word(tid, string + SHORT_LENGTH) & 0x80);
    return has_pointer ? remote_word(tid, string + STRING_TEXT) : string + STRING_TEXT;
}

static uint64_t identify(const struct lua_program *program, pid_t tid, uint64_t address)
{
    __auto_type at = &program->layout->version->prototype;
    uint8_t bytes[PROTOTYPE_BYTES];
    char name[LUA_TEXT_BYTES];
    if (!remote_bytes(tid, address, bytes, sizeof bytes))
        return 0;
    const uint64_t facts[] = {word_at(bytes, at->code), word_at(bytes, at->k), count_at(bytes, at->sizecode),
                              word_at(bytes, at->linedefined)};
    lua_read_text(tid, text_of(program, tid, word_at(bytes, at->source)), name);
    return lua_hash(lua_hash(0, facts, sizeof facts), name, strlen(name));
}

/* From 5.4 on, a byte holds the difference to the line before, or asks for the next of a second list. */
static void load_relative_lines(const struct lua_program *program, const uint8_t *bytes,
                                struct lua_function *function)
{
    __auto_type at = &program->layout->version->prototype;
    size_t count = function->instructions.count,
           whole_count = MIN(count_at(bytes, at->sizeabslineinfo), count);
    int8_t *steps = lua_read_array(program, word_at(bytes, at->lineinfo), count, 1);
    uint32_t(*wholes)[2] =
        lua_read_array(program, word_at(bytes, at->abslineinfo), whole_count, sizeof *wholes);
    uint32_t line = function->first_line;
    for (size_t i = 0, whole = 0; steps && wholes && i < count; i++) {
        line = steps[i] == INT8_MIN && whole < whole_count ? wholes[whole++][1] : line + (uint32_t)steps[i];
        array_push(&function->lines, line);
    }
    free(steps);
    free(wholes);
}

static bool load_words(const struct lua_program *program, uint64_t address, size_t count, u32_array *words)
{
    words->items = lua_read_array(program, address, count, sizeof *words->items);
    words->count = words->capacity = words->items ? count : 0;
    return words->items;
}

static void load_variables(const struct lua_program *program, const uint8_t *bytes,
                           struct lua_function *function)
{
    const struct puc_version *version = program->layout->version;
    size_t count = MIN(count_at(bytes, version->prototype.sizelocvars), LUA_MAX_VARIABLES);
    uint8_t *locals =
        lua_read_array(program, word_at(bytes, version->prototype.locvars), count, VARIABLE_BYTES);
    for (const uint8_t *local = locals; locals && local < locals + count * VARIABLE_BYTES;
         local += VARIABLE_BYTES)
        array_push(&function->locals, (struct lua_variable){word_at(local, 0), (uint32_t)int_at(local, 8),
                                                            (uint32_t)int_at(local, 12)});
    free(locals);

    size_t width = version->number == 501 ? sizeof(uint64_t) : VARIABLE_BYTES;
    count = MIN(count_at(bytes, version->prototype.sizeupvalues), UINT8_MAX);
    uint8_t *upvalues = lua_read_array(program, word_at(bytes, version->prototype.upvalues), count, width);
    for (size_t i = 0; upvalues && i < count; i++)
        array_push(&function->upvalues, (struct lua_variable){.name = word_at(upvalues, i * width)});
    free(upvalues);
}

static bool load(const struct lua_program *program, struct lua_function *function)
{
    __auto_type at = &program->layout->version->prototype;
    uint8_t bytes[PROTOTYPE_BYTES];
    if (!remote_bytes(program->tid, function->callee.key, bytes, sizeof bytes) ||
        bytes[PUC_TYPE_OFFSET] != at->type)
        return false;
    size_t count = count_at(bytes, at->sizecode);
    function->code = word_at(bytes, at->code);
    function->constants = word_at(bytes, at->k);
    function->constant_count = (uint32_t)count_at(bytes, at->sizek);
    function->chunk_name = word_at(bytes, at->source);
    function->first_line = (uint32_t)count_at(bytes, at->linedefined);
    function->last_line = (uint32_t)count_at(bytes, at->linedefined + sizeof(int32_t));
    function->is_main = !function->first_line;
    if (!count || count > LUA_MAX_INSTRUCTIONS ||
        !load_words(program, function->code, count, &function->instructions))
        return false;
    if (count_at(bytes, at->sizelineinfo) == count && at->abslineinfo)
        load_relative_lines(program, bytes, function);
    else if (count_at(bytes, at->sizelineinfo) == count)
        load_words(program, word_at(bytes, at->lineinfo), count, &function->lines);
    load_variables(program, bytes, function);
    return true;
}

static struct lua_op decode(const struct lua_program *program, uint32_t instruction)
{
    const struct puc_version *version = program->layout->version;
    struct lua_op op;
    uint32_t code;
    bool has_constant_key;
    if (version->number >= 504) {
        code = instruction & 0x7f;
        op = (struct lua_op){OP_OTHER, instruction >> 7 & 0xff, instruction >> 16 & 0xff, instruction >> 24,
                             (int32_t)(instruction >> 7) - 0xffffff};
        has_constant_key = code != version->op.self || version->number >= 505 || (instruction & 1 << 15);
    } else {
        code = instruction & 0x3f;
        op = (struct lua_op){OP_OTHER, instruction >> 6 & 0xff, instruction >> 23,
                             code == version->op.getglobal ? instruction >> 14 : instruction >> 14 & 0xff,
                             (int32_t)(instruction >> 14) - 0x1ffff};
        has_constant_key = instruction & 1 << 22;
    }
    if (!code)
        op.kind = OP_MOVE;
    else if (code == version->op.getupval)
        op.kind = OP_UPVALUE;
    else if (code == version->op.getglobal)
        op.kind = OP_GLOBAL;
    else if (code == version->op.gettabup && has_constant_key)
        op.kind = OP_UPVALUE_FIELD;
    else if ((code == version->op.getfield || code == version->op.self) && has_constant_key)
        op.kind = OP_FIELD;
    else if (code == version->op.jmp)
        op.kind = OP_JUMP;
    else if (code == version->op.call)
        op.kind = OP_CALL;
    else if (code == version->op.call + 1u)
        op.kind = OP_TAIL_CALL;
    else if (code == version->op.closure)
        op.kind = OP_CLOSURE;
    return op;
}

static struct lua_value value_in(const struct lua_program *program, const uint8_t *slot)
{
    static const enum lua_type types[TYPE_BITS + 1] = {[TYPE_STRING] = LUA_STRING,
                                                       [TYPE_TABLE] = LUA_TABLE,
                                                       [TYPE_FUNCTION] = LUA_CLOSURE,
                                                       [TYPE_USERDATA] = LUA_USERDATA};
    (void)program;
    uint8_t type = slot[PUC_TYPE_OFFSET] & VARIANT_BITS;
    return (struct lua_value){type == TYPE_C_POINTER ? LUA_C_POINTER : types[type & TYPE_BITS],
                              word_at(slot, 0)};
}

static struct lua_value value_at(const struct lua_program *program, uint64_t address)
{
    uint8_t slot[PUC_SLOT_BYTES];
    return remote_bytes(program->tid, address, slot, sizeof slot) ? value_in(program, slot)
                                                                  : (struct lua_value){0};
}

static struct lua_callee callee_in(const struct lua_program *program, pid_t tid, const uint8_t *closure)
{
    enum {
        IS_C = 10
    }; /* in 5.1 */
    const struct puc_version *version = program->layout->version;
    uint8_t type = closure[PUC_TYPE_OFFSET];
    (void)tid;
    if (type != TYPE_FUNCTION && type != TYPE_C_CLOSURE)
        return (struct lua_callee){0};
    return (struct lua_callee){word_at(closure, version->closure.function),
                               version->number == 501 ? closure[IS_C] : type == TYPE_C_CLOSURE};
}

static uint64_t constant_string(const struct lua_program *program, const struct lua_function *function,
                                uint32_t number)
{
    if (number >= function->constant_count)
        return 0;
    struct lua_value value = value_at(program, function->constants + (uint64_t)number * PUC_SLOT_BYTES);
    return value.type == LUA_STRING ? value.address : 0;
}

static struct lua_value upvalue(const struct lua_program *program, uint64_t closure, uint32_t number)
{
    const struct puc_version *version = program->layout->version;
    uint64_t holder =
        remote_word(program->tid, closure + version->closure.upvalues + number * sizeof(uint64_t));
    return value_at(program, remote_word(program->tid, holder + version->upvalue_pointer));
}

static struct lua_value table_at(const struct lua_program *program, uint64_t pointer)
{
    uint64_t table = remote_word(program->tid, pointer);
    return (struct lua_value){table ? LUA_TABLE : LUA_UNKNOWN, table};
}

static struct lua_value globals(const struct lua_program *program, const struct lua_function *function,
                                uint64_t closure)
{
    enum {
        CLOSURE_GLOBALS = 24
    };
    if (program->layout->version->number == 501)
        return table_at(program, closure + CLOSURE_GLOBALS);
    char name[LUA_TEXT_BYTES];
    for (uint32_t i = 0; i < function->upvalues.count; i++)
        if (lua_read_text(program->tid, function->upvalues.items[i].name + STRING_TEXT, name) &&
            !strcmp(name, "_ENV"))
            return upvalue(program, closure, i);
    return (struct lua_value){0};
}

static struct lua_value metatable(const struct lua_program *program, struct lua_value object)
{
    const struct puc_version *version = program->layout->version;
    return table_at(program, object.address + (object.type == LUA_TABLE ? version->table.metatable
                                                                        : version->userdata_metatable));
}

static void read_fields(const struct lua_program *program, uint64_t address, lua_fields *fields)
{
    __auto_type at = &program->layout->version->table;
    uint8_t table[TABLE_BYTES];
    if (!remote_bytes(program->tid, address, table, sizeof table) || table[PUC_TYPE_OFFSET] != TYPE_TABLE ||
        table[TABLE_SIZE_BITS] > __builtin_ctz(LUA_MAX_FIELDS))
        return;
    size_t count = (size_t)1 << table[TABLE_SIZE_BITS];
    uint8_t *nodes = lua_read_array(program, word_at(table, at->node), count, at->node_bytes);
    for (const uint8_t *node = nodes; nodes && node < nodes + count * at->node_bytes; node += at->node_bytes)
        if ((node[at->key_type] & TYPE_BITS) == TYPE_STRING && (node[PUC_TYPE_OFFSET] & TYPE_BITS))
            array_push(fields, (struct lua_field){word_at(node, NODE_KEY), value_in(program, node)});
    free(nodes);
}

const struct lua_vm puc_vm = {
    .slot_bytes = PUC_SLOT_BYTES,
    .first_argument = 1,
    .read_states = puc_read_states,
    .read_state = puc_read_state,
    .link_levels = puc_link_levels,
    .find_anchor = puc_find_anchor,
    .identify = identify,
    .load = load,
    .decode = decode,
    .value_in = value_in,
    .callee_in = callee_in,
    .text_of = text_of,
    .constant_string = constant_string,
    .upvalue = upvalue,
    .globals = globals,
    .metatable = metatable,
    .read_fields = read_fields,
};

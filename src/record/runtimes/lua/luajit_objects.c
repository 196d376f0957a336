/* Reads LuaJIT's prototypes, closures and tables. */
#include "record/runtimes/lua/luajit.h"

enum {
    STRING_TEXT = 24,
    CLOSURE_KIND = 10,
    CLOSURE_GLOBALS = 16,
    CLOSURE_CODE = 32,
    CLOSURE_TAIL = 40, /* a C function's entry, or the upvalues */
    UPVALUE_POINTER = 32,
    METATABLE = 32, /* of a table and of userdata */
    TABLE_NODES = 40,
    TABLE_MASK = 52,
    TABLE_BYTES = 56,
    NODE_BYTES = 24,
    MAX_PROTOTYPE_BYTES = 8 << 20,
    PAGE_BYTES = 4096,
    FARTHEST_PROTOTYPE = 64 << 10, /* from an instruction of its own that can find it */
};

/* The instructions follow it, then the constants and the debug information. */
struct prototype {
    uint64_t next;
    uint8_t marked, type, parameter_count, frame_slots;
    uint32_t instruction_count;
    uint64_t unused, gray_list, constants, upvalues;
    uint32_t object_count, number_count, bytes;
    uint8_t upvalue_count, flags;
    uint16_t trace;
    uint64_t chunk_name;
    uint32_t first_line, line_count;
    uint64_t lines, upvalue_names, local_names;
};

static bool is_prototype(const struct prototype *prototype, uint64_t address)
{
    return prototype->instruction_count && prototype->instruction_count <= LUA_MAX_INSTRUCTIONS &&
           prototype->bytes <= MAX_PROTOTYPE_BYTES &&
           sizeof *prototype + prototype->instruction_count * sizeof(uint32_t) <= prototype->bytes &&
           prototype->constants - address <= prototype->bytes &&
           prototype->upvalues - address <= prototype->bytes;
}

static uint64_t identify(const struct lua_program *program, pid_t tid, uint64_t address)
{
    struct prototype prototype;
    char name[LUA_TEXT_BYTES];
    (void)program;
    if (!remote_bytes(tid, address, &prototype, sizeof prototype))
        return 0;
    const uint64_t facts[] = {prototype.instruction_count, prototype.bytes, prototype.constants,
                              prototype.first_line, prototype.line_count};
    lua_read_text(tid, prototype.chunk_name + STRING_TEXT, name);
    return lua_hash(lua_hash(0, facts, sizeof facts), name, strlen(name));
}

struct cursor_in_prototype {
    const uint8_t *bytes;
    uint64_t at, end;
};

static uint32_t take_number(struct cursor_in_prototype *cursor)
{
    uint32_t number = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 32; shift += 7) {
        uint8_t byte = cursor->bytes[cursor->at++];
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static void skip_text(struct cursor_in_prototype *cursor)
{
    while (cursor->at < cursor->end && cursor->bytes[cursor->at++])
        continue;
}

static void load_variables(const struct prototype *prototype, const uint8_t *bytes,
                           struct lua_function *function)
{
    enum {
        HIDDEN_NAMES = 7
    }; /* a lower byte stands for a loop's own variable */
    uint64_t address = function->callee.key;
    struct cursor_in_prototype cursor = {bytes, prototype->upvalue_names - address, prototype->bytes};
    for (size_t i = 0; i < prototype->upvalue_count; i++) {
        array_push(&function->upvalues,
                   (struct lua_variable){.name = cursor.at < cursor.end ? address + cursor.at : 0});
        skip_text(&cursor);
    }
    cursor.at = prototype->local_names - address;
    for (uint32_t first = 0;
         cursor.at < cursor.end && bytes[cursor.at] && function->locals.count < LUA_MAX_VARIABLES;) {
        uint64_t name = bytes[cursor.at] < HIDDEN_NAMES ? 0 : address + cursor.at;
        if (name)
            skip_text(&cursor);
        else
            cursor.at++;
        first += take_number(&cursor);
        uint32_t end = first + take_number(&cursor);
        array_push(&function->locals, (struct lua_variable){name, first, end});
    }
}

static void load_lines(const struct prototype *prototype, const uint8_t *bytes, struct lua_function *function)
{
    size_t width = prototype->line_count < 1 << 8 ? 1 : prototype->line_count < 1 << 16 ? 2 : 4;
    uint64_t at = prototype->lines - function->callee.key;
    if (at > prototype->bytes || (prototype->instruction_count - 1) * width > prototype->bytes - at)
        return;
    array_push(&function->lines, prototype->first_line); /* of the function's header */
    for (; function->lines.count < prototype->instruction_count; at += width) {
        uint32_t distance = 0;
        memcpy(&distance, bytes + at, width);
        array_push(&function->lines, prototype->first_line + distance);
    }
}

static bool load(const struct lua_program *program, struct lua_function *function)
{
    struct prototype prototype;
    uint64_t address = function->callee.key;
    if (!remote_bytes(program->tid, address, &prototype, sizeof prototype) ||
        prototype.type != LUAJIT_PROTOTYPE || !is_prototype(&prototype, address))
        return false;
    uint8_t *bytes = lua_read_array(program, address, prototype.bytes, 1);
    if (!bytes)
        return false;
    function->code = address + sizeof prototype;
    function->constants = prototype.constants;
    function->constant_count = prototype.object_count;
    function->chunk_name = prototype.chunk_name;
    function->is_system = prototype.first_line == UINT32_MAX; /* built in */
    function->first_line = function->is_system ? 0 : prototype.first_line;
    function->last_line = function->first_line + prototype.line_count;
    function->is_main = !prototype.first_line && prototype.lines;
    function->has_texts = true;
    array_extend(&function->instructions, prototype.instruction_count);
    memcpy(function->instructions.items, bytes + sizeof prototype,
           prototype.instruction_count * sizeof(uint32_t));
    load_lines(&prototype, bytes, function);
    load_variables(&prototype, bytes, function);
    free(bytes);
    return true;
}

struct lua_function *luajit_function_at(struct lua_program *program, uint64_t pc)
{
    if (pc % sizeof(uint32_t) || !lua_may_be_object(pc & ~UINT64_C(7)))
        return NULL;
    uint32_t serial = map_get(&program->functions.by_pc, pc);
    struct lua_function *function =
        serial ? lua_function_of(program, program->functions.all.items[serial - 1]->callee) : NULL;
    if (function && lua_function_holds(function, pc))
        return function;

    /* The nearest prototype below is the only one that can hold it. */
    uint8_t bytes[PAGE_BYTES + sizeof(struct prototype)];
    uint64_t address = (pc - sizeof(struct prototype) - sizeof(uint32_t)) & ~UINT64_C(7);
    for (uint64_t page = 1; pc - address < FARTHEST_PROTOTYPE; address -= sizeof(uint64_t)) {
        if (address / PAGE_BYTES * PAGE_BYTES != page) {
            page = address / PAGE_BYTES * PAGE_BYTES;
            if (!remote_bytes(program->tid, page, bytes, address - page + sizeof(struct prototype)))
                return NULL;
        }
        struct prototype prototype;
        if (bytes[address - page + LUAJIT_TYPE_OFFSET] != LUAJIT_PROTOTYPE ||
            !is_prototype(memcpy(&prototype, bytes + (address - page), sizeof prototype), address))
            continue;
        if (pc - address > sizeof prototype + prototype.instruction_count * sizeof(uint32_t))
            return NULL;
        function = lua_function_of(program, (struct lua_callee){.key = address});
        if (!function || !lua_function_holds(function, pc))
            return NULL;
        map_put(&program->functions.by_pc, pc, function->serial);
        return function;
    }
    return NULL;
}

static struct lua_op decode(const struct lua_program *program, uint32_t instruction)
{
    enum {
        MOV = 18,
        UGET = 45,
        FNEW = 51,
        GGET = 54,
        TGETS = 57,
        CALLM = 65,
        CALL,
        CALLMT,
        CALLT,
        JMP = 88
    };
    (void)program;
    uint32_t a = instruction >> 8 & 0xff, d = instruction >> 16;
    switch (instruction & 0xff) {
    case MOV:
        return (struct lua_op){OP_MOVE, a, .b = d};
    case UGET:
        return (struct lua_op){OP_UPVALUE, a, .b = d};
    case GGET:
        return (struct lua_op){OP_GLOBAL, a, .key = d};
    case TGETS:
        return (struct lua_op){OP_FIELD, a, d >> 8, .key = d & 0xff};
    case CALLM:
    case CALL:
        return (struct lua_op){OP_CALL, .a = a};
    case CALLMT:
    case CALLT:
        return (struct lua_op){OP_TAIL_CALL, .a = a};
    case FNEW:
        return (struct lua_op){OP_CLOSURE, .a = a};
    case JMP:
        return (struct lua_op){OP_JUMP, .jump = (int32_t)d - 0x8000};
    default:
        return (struct lua_op){OP_OTHER, .a = a};
    }
}

uint64_t luajit_call_bytes(const struct lua_function *caller, uint64_t pc)
{
    uint64_t slot = caller->instructions.items[lua_instruction_before(caller, pc)] >> 8 & 0xff;
    return (slot + 2) * LUAJIT_SLOT_BYTES;
}

static struct lua_value value_in(const struct lua_program *program, const uint8_t *slot)
{
    static const enum luajit_type types[] = {[LUA_STRING] = LUAJIT_STRING,
                                             [LUA_TABLE] = LUAJIT_TABLE,
                                             [LUA_USERDATA] = LUAJIT_USERDATA,
                                             [LUA_CLOSURE] = LUAJIT_FUNCTION};
    (void)program;
    for (enum lua_type type = LUA_STRING; type < COUNT_OF(types); type++)
        if (luajit_object(word_at(slot, 0), types[type]))
            return (struct lua_value){type, luajit_object(word_at(slot, 0), types[type])};
    return (struct lua_value){0};
}

/* A function in assembly is known by its instruction, which is what a register shows of it. */
static struct lua_callee callee_in(const struct lua_program *program, pid_t tid, const uint8_t *closure)
{
    enum {
        KIND_LUA,
        KIND_C,
        CDATA_PAYLOAD = 16
    };
    (void)program;
    if (closure[LUAJIT_TYPE_OFFSET] == LUAJIT_CDATA)
        return (struct lua_callee){word_at(closure, CDATA_PAYLOAD), true};
    if (closure[LUAJIT_TYPE_OFFSET] != LUAJIT_FUNCTION)
        return (struct lua_callee){0};
    uint64_t code = word_at(closure, CLOSURE_CODE);
    if (closure[CLOSURE_KIND] == KIND_LUA)
        return (struct lua_callee){.key = code - sizeof(struct prototype)};
    bool asks_for_slots = closure[CLOSURE_KIND] == KIND_C || (remote_word(tid, code) & 0xff00);
    return (struct lua_callee){asks_for_slots ? word_at(closure, CLOSURE_TAIL) : code, true};
}

static uint64_t text_of(const struct lua_program *program, pid_t tid, uint64_t string)
{
    (void)program;
    (void)tid;
    return string + STRING_TEXT;
}

static uint64_t constant_string(const struct lua_program *program, const struct lua_function *function,
                                uint32_t number)
{
    return number < function->constant_count
               ? remote_word(program->tid, function->constants - (number + UINT64_C(1)) * sizeof(uint64_t))
               : 0;
}

static struct lua_value upvalue(const struct lua_program *program, uint64_t closure, uint32_t number)
{
    uint64_t holder = remote_word(program->tid, closure + CLOSURE_TAIL + number * sizeof(uint64_t));
    uint64_t slot = remote_word(program->tid, remote_word(program->tid, holder + UPVALUE_POINTER));
    return value_in(program, (const uint8_t *)&slot);
}

static struct lua_value table_at(const struct lua_program *program, uint64_t pointer)
{
    uint64_t table = remote_word(program->tid, pointer);
    return (struct lua_value){table ? LUA_TABLE : LUA_UNKNOWN, table};
}

static struct lua_value globals(const struct lua_program *program, const struct lua_function *function,
                                uint64_t closure)
{
    (void)function;
    return table_at(program, closure + CLOSURE_GLOBALS);
}

static struct lua_value metatable(const struct lua_program *program, struct lua_value object)
{
    return table_at(program, object.address + METATABLE);
}

static void read_fields(const struct lua_program *program, uint64_t address, lua_fields *fields)
{
    uint8_t table[TABLE_BYTES];
    if (!remote_bytes(program->tid, address, table, sizeof table) ||
        table[LUAJIT_TYPE_OFFSET] != LUAJIT_TABLE)
        return;
    size_t count = (size_t)(uint32_t)int_at(table, TABLE_MASK) + 1;
    uint8_t *nodes = count <= LUA_MAX_FIELDS
                         ? lua_read_array(program, word_at(table, TABLE_NODES), count, NODE_BYTES)
                         : NULL;
    for (const uint8_t *node = nodes; nodes && node < nodes + count * NODE_BYTES; node += NODE_BYTES) {
        struct lua_field field = {luajit_object(word_at(node, LUAJIT_SLOT_BYTES), LUAJIT_STRING),
                                  value_in(program, node)};
        if (field.key && word_at(node, 0) != UINT64_MAX) /* nil */
            array_push(fields, field);
    }
    free(nodes);
}

const struct lua_vm luajit_vm = {
    .slot_bytes = LUAJIT_SLOT_BYTES,
    .first_argument = 2,
    .anchors_c_functions = true,
    .read_states = luajit_read_states,
    .read_state = luajit_read_state,
    .link_levels = luajit_link_levels,
    .find_anchor = luajit_find_anchor,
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

#include "os/remote_memory.h"
#include "record/runtimes/lua/vm.h"
#include "record/scripts/script_runtime.h"

enum {
    SHOWN_SOURCE_BYTES = 40, /* of a chunk that is named by its own text */
};

bool lua_read_text(pid_t tid, uint64_t address, char text[LUA_TEXT_BYTES])
{
    size_t length = 0, got = address ? remote_memory_read(tid, address, text, LUA_TEXT_BYTES - 1) : 0;
    while (length < got && (uint8_t)text[length] >= ' ')
        length++;
    text[length] = '\0';
    return length;
}

void *lua_read_array(const struct lua_program *program, uint64_t address, size_t count, size_t item_bytes)
{
    void *items = memory_zeroed(count + 1, item_bytes);
    if (!count || remote_bytes(program->tid, address, items, count * item_bytes))
        return items;
    free(items);
    return NULL;
}

uint64_t lua_hash(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash | UINT64_C(1) << 63;
}

struct lua_callee lua_closure_callee(const struct lua_program *program, uint64_t closure)
{
    uint8_t bytes[LUA_CLOSURE_BYTES];
    return remote_bytes(program->tid, closure, bytes, sizeof bytes)
               ? program->vm->callee_in(program, program->tid, bytes)
               : (struct lua_callee){0};
}

uint32_t lua_line_before(const struct lua_function *function, uint64_t pc)
{
    return lua_function_holds(function, pc) && lua_instruction_before(function, pc) < function->lines.count
               ? function->lines.items[lua_instruction_before(function, pc)]
               : 0;
}

static void free_function(struct lua_function *function)
{
    array_free(&function->instructions);
    array_free(&function->lines);
    array_free(&function->locals);
    array_free(&function->upvalues);
    free(function->file);
    free(function->name);
    free(function);
}

void lua_functions_free(struct lua_functions *functions)
{
    array_each (function, &functions->all)
        free_function(*function);
    array_free(&functions->all);
    map_free(&functions->by_key);
    map_free(&functions->by_pc);
    functions->bytes = 0;
}

/* As Lua's own messages show a chunk's name. */
static char *read_file_name(const struct lua_program *program, uint64_t chunk_name)
{
    char text[LUA_TEXT_BYTES];
    if (!chunk_name)
        return string_copy("?");
    lua_read_text(program->tid, program->vm->text_of(program, program->tid, chunk_name), text);
    if (text[0] == '@' || text[0] == '=')
        return string_copy(text + 1);
    return string_format("[string \"%.*s\"]", SHOWN_SOURCE_BYTES, text);
}

static bool load(const struct lua_program *program, struct lua_function *function)
{
    if (!program->vm->load(program, function))
        return false;
    function->file = read_file_name(program, function->chunk_name);
    function->is_system |= !strncmp(function->file, "/usr/share/lua", strlen("/usr/share/lua"));
    array_each (instruction, &function->instructions)
        function->makes_tail_calls |= program->vm->decode(program, *instruction).kind == OP_TAIL_CALL;
    /* It may have been collected meanwhile. */
    return function->identity == program->vm->identify(program, program->tid, function->callee.key);
}

struct lua_function *lua_function_if_known(const struct lua_program *program, struct lua_callee callee)
{
    uint32_t serial = map_get(&program->functions.by_key, callee.key << 1 | callee.is_c);
    return serial ? program->functions.all.items[serial - 1] : NULL;
}

struct lua_function *lua_function_of(struct lua_program *program, struct lua_callee callee)
{
    struct lua_function *function = lua_function_if_known(program, callee);
    if (!callee.key || (function && (callee.is_c || function->checked_ns > program->time_ns)))
        return function;

    /* One check serves all stacks that were taken before it. */
    int64_t now_ns = monotonic_ns();
    uint64_t identity = callee.is_c ? 0 : program->vm->identify(program, program->tid, callee.key);
    if (function && (identity == function->identity || !identity)) { /* the process may have ended */
        function->checked_ns = now_ns;
        return function;
    }
    struct lua_functions *functions = &program->functions;
    function = memory_zeroed(1, sizeof *function);
    *function =
        (struct lua_function){callee, (uint32_t)functions->all.count + 1, identity, .checked_ns = now_ns};
    if (!callee.is_c && (!identity || !load(program, function))) {
        map_remove(&functions->by_key, callee.key << 1);
        free_function(function);
        return NULL;
    }
    array_push(&functions->all, function);
    map_put(&functions->by_key, callee.key << 1 | callee.is_c, function->serial);
    functions->bytes += sizeof *function + LUA_TEXT_BYTES +
                        function->instructions.count * 2 * sizeof(uint32_t) +
                        (function->locals.count + function->upvalues.count) * sizeof(struct lua_variable);
    return function;
}

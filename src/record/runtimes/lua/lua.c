/* LuaJIT and PUC Lua. docs/internals/lua.md tells the method. */
#include "record/runtimes/lua/call_tree.h"
#include "record/runtimes/lua/luajit.h"
#include "record/runtimes/lua/luajit_traces.h"
#include "record/runtimes/lua/names.h"
#include "record/runtimes/lua/weave.h"
#include "record/runtimes/runtimes.h"

/* Beyond these, all that has been learned of a process is forgotten. */
enum {
    MOST_FUNCTION_BYTES = 64 << 20,
    MOST_CALLS = 1 << 18,
};

static void *detect(struct module_contents *contents, char **problem)
{
    return lua_layout_find(contents, problem);
}

static void free_layout(void *layout)
{
    lua_layout_free(layout);
}

static void start_learning(struct lua_program *program)
{
    program->names = lua_names_new();
    program->calls = call_tree_new();
}

static void forget(struct lua_program *program)
{
    lua_functions_free(&program->functions);
    map_free(&program->resumers);
    lua_names_free(program->names);
    call_tree_free(program->calls);
}

static void *open_program(const struct script_host *host)
{
    const struct lua_layout *layout = host->layout;
    struct lua_program *program = memory_zeroed(1, sizeof *program);
    program->host = *host;
    program->layout = layout;
    program->vm = layout->vm;
    start_learning(program);
    return program;
}

static void close_program(void *self)
{
    struct lua_program *program = self;
    forget(program);
    luajit_traces_free(program->traces);
    lua_reader_free(&program->reader);
    free(program);
}

static void *read_stacks(void *self, struct script_moment *moment)
{
    return lua_read(self, moment);
}

static bool step(void *self, const void *block, const struct code_region *region, struct unwind_state *state)
{
    struct lua_program *program = self;
    const struct lua_reading *reading = block ?: &(struct lua_reading){0};
    program->tid = reading->tid;
    program->time_ns = reading->time_ns;
    return program->vm == &luajit_vm && luajit_step(program, reading, region, state);
}

static enum weave_result weave(void *self, const void *block, struct weaving *weaving)
{
    struct lua_program *program = self;
    if (program->functions.bytes > MOST_FUNCTION_BYTES || program->functions.by_pc.count > MOST_CALLS ||
        call_tree_count(program->calls) > MOST_CALLS || lua_names_count(program->names) > MOST_CALLS) {
        forget(program);
        start_learning(program);
    }
    program->tid = weaving->tid;
    program->time_ns = weaving->time_ns;
    return lua_weave(program, block ? (struct lua_reading *)block : &(struct lua_reading){0}, weaving);
}

static const struct script_runtime script = {
    .name = "Lua",
    .needs_no_registers = true,
    .detect = detect,
    .free_layout = free_layout,
    .open = open_program,
    .close = close_program,
    .read = read_stacks,
    .step = step,
    .weave = weave,
};

const struct runtime lua_runtime = {.script = &script};

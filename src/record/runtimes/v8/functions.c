#include "record/runtimes/v8/functions.h"

enum {
    SCOPE_SLOTS = 8,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_START = 32,
    MAX_LISTED_LOCALS = 74, /* more have their names in one hash table */
    DEBUG_INFO_SCRIPT = 24,
    INTERPRETER_DATA_BYTECODE = 8,
};

struct scope {
    char *name;    /* NULL or empty if it has none */
    int32_t start; /* in the source */
};

/* After the locals come the name and a number, and for a function the name that V8 inferred from the source.
 * In older versions the start follows those. */
static bool read_scope(struct v8_heap heap, uint64_t object, struct scope *scope)
{
    uint64_t count = v8_field(heap, object, SCOPE_LOCAL_COUNT);
    int64_t locals = v8_integer(count);
    if (!v8_is_integer(count) || locals < 0)
        return false;
    int64_t at = SCOPE_SLOTS +
                 (heap.layout->scope_locals + locals + (locals > MAX_LISTED_LOCALS ? 1 : locals)) * V8_WORD;
    uint64_t next = v8_field(heap, object, at + 2 * (int64_t)V8_WORD), start = next;
    if (heap.layout->version >= V8_VERSION(13, 6))
        start = v8_field(heap, object, SCOPE_START);
    else if (v8_is_object(next))
        start = v8_field(heap, object, at + 3 * (int64_t)V8_WORD);
    scope->start = MAX(v8_integer(start), 0);

    uint64_t name = v8_field(heap, object, at);
    if (v8_string_length(heap, name) <= 0 && scope->start)
        name = next;
    if (v8_string_length(heap, name) > 0 && !(scope->name = v8_read_text(heap, name)))
        return false;
    return v8_is_integer(start);
}

/* Functions without a name are told apart by where they start. */
static char *make_up_name(const struct v8_source *source, int32_t start)
{
    const char *slash = strrchr(source->file, '/'), *file = slash ? slash + 1 : source->file;
    if (!*file)
        return string_copy(start ? "<anonymous>" : "<eval>");
    return start ? string_format("<%s:%u>", file, v8_source_line(source, start))
                 : string_format("<%s>", file);
}

uint64_t v8_function_bytecode(struct v8_heap heap, uint64_t shared)
{
    const struct v8_layout *layout = heap.layout;
    uint64_t data = v8_field(heap, shared, V8_SHARED_DATA);
    int type = v8_type(heap, data);
    if (type == layout->types.code) { /* Sparkplug's */
        data = v8_field(heap, data, layout->code_data);
        type = v8_type(heap, data);
    }
    if (type == layout->types.interpreter_data) {
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
        type = v8_type(heap, data);
    }
    return type == layout->types.bytecode ? data : 0;
}

bool v8_function_read(struct v8_function *function, struct v8_sources *sources, struct v8_heap heap,
                      uint64_t shared)
{
    const struct v8_layout *layout = heap.layout;
    *function = (struct v8_function){.shared = shared};
    if (!v8_is(heap, shared, layout->types.shared))
        return false;
    uint64_t name = v8_field(heap, shared, layout->shared_name);
    function->script = v8_field(heap, shared, layout->shared_script);
    if (v8_is(heap, function->script, layout->types.debug_info))
        function->script = v8_field(heap, function->script, DEBUG_INFO_SCRIPT);
    function->source = v8_sources_find(sources, heap, function->script);
    if (!v8_is(heap, name, layout->types.scope)) {
        function->name = v8_is_object(name) ? v8_read_text(heap, name) : string_copy("");
        return function->name && !function->source && v8_type(heap, function->script) >= 0;
    }

    struct scope scope = {0};
    bool is_read = function->source && read_scope(heap, name, &scope);
    function->name = scope.name;
    if (!is_read)
        return false;
    if (!function->name)
        function->name = make_up_name(function->source, scope.start);
    function->bytecode = v8_function_bytecode(heap, shared);
    v8_read_byte_array(heap, v8_field(heap, function->bytecode, layout->bytecode_positions),
                       &function->positions);
    /* Pages that the collector has emptied, and a process that has ended, read as anything. */
    return v8_field(heap, shared, layout->shared_name) == name && v8_is(heap, name, layout->types.scope);
}

void v8_function_free(struct v8_function *function)
{
    free(function->name);
    array_free(&function->positions);
}

#include "record/runtimes/v8/code.h"

#include "native/x86/x86_decode.h"
#include "record/runtimes/v8/tables.h"

enum {
    PAGE_BYTES = 4096,
    HOLDER_ALIGNMENT = 16,
    MAX_CODE_BYTES = 1 << 20,
    MAX_CANDIDATES = 64,
    MAX_INLINED = 1024,
    PROLOGUE_REACH_BYTES = 128,
    EPILOGUE_INSTRUCTIONS = 10,
    KIND_MASK = 15,
    STREAM_CODE = 8,
    WRAPPER_SHARED = 8,
    DEOPT_TRANSLATIONS = 0,
    DEOPT_INLINED_COUNT = 1,
};

/* Live code has no other header inside it, so the nearest one before the address is its own. */
uint64_t v8_code_seek(struct v8_heap heap, uint64_t address)
{
    int type = heap.layout->types.instruction_stream ?: heap.layout->types.code;
    size_t candidates = 0;
    uint8_t page[PAGE_BYTES];
    uint64_t first = address & -(uint64_t)HOLDER_ALIGNMENT;
    for (uint64_t at = first; first - at < MAX_CODE_BYTES && candidates < MAX_CANDIDATES;
         at -= HOLDER_ALIGNMENT) {
        size_t offset = at % PAGE_BYTES;
        if ((at == first || offset == PAGE_BYTES - HOLDER_ALIGNMENT) &&
            !remote_bytes(heap.pid, at - offset, page, sizeof page))
            return 0;
        uint64_t map = word_at(page, offset);
        if (!v8_is_object(map) || map < PAGE_BYTES)
            continue;
        if (v8_is(heap, at + 1, type))
            return at + 1;
        candidates++;
    }
    return 0;
}

static void add_witness(struct v8_code *code, uint64_t object, int offset, uint64_t word)
{
    code->witnesses[code->witness_count] = v8_field_address(object, offset);
    code->testimony[code->witness_count++] = word;
}

static uint64_t read_witness(struct v8_code *code, struct v8_heap heap, uint64_t object, int offset)
{
    uint64_t word = v8_field(heap, object, offset);
    add_witness(code, object, offset, word);
    return word;
}

/* A program that keeps making scripts may put all of their objects where the last one's were. */
static bool read_function(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t shared)
{
    read_witness(code, heap, shared, heap.layout->shared_name);
    read_witness(code, heap, shared, heap.layout->shared_script);
    if (!v8_function_read(&code->function, sources, heap, shared) || !code->function.source)
        return false;
    add_witness(code, code->function.script, V8_SCRIPT_ID, code->function.source->id);
    return true;
}

static bool read_run(struct v8_heap heap, uint64_t address, size_t bytes, byte_array *into)
{
    if (bytes > MAX_CODE_BYTES)
        return false;
    array_extend(into, bytes);
    return remote_bytes(heap.pid, address, into->items, bytes);
}

/* It has one return, or two if the number of arguments decides how much to pop. */
static size_t find_epilogue_end(const byte_array *text, size_t at)
{
    uint64_t furthest = 0;
    for (int i = 0; i < EPILOGUE_INSTRUCTIONS && at < text->count; i++) {
        struct x86_instruction next = x86_decode(text->items + at, text->count - at, at);
        at += next.length;
        if (next.action == X86_JUMP && next.is_conditional)
            furthest = next.value;
        else if (!next.length || ((next.action == X86_RETURN || next.action == X86_JUMP) && furthest != at))
            break;
    }
    return at;
}

static bool find_frameless(struct v8_code *code, struct v8_heap heap)
{
    static const uint8_t enter[] = {0x55, 0x48, 0x89, 0xe5}; /* push rbp; mov rbp, rsp */
    static const uint8_t leave[] = {0x48, 0x8b, 0xe5, 0x5d}; /* mov rsp, rbp; pop rbp */
    byte_array text = {0};
    bool is_read = read_run(heap, code->start, code->end - code->start, &text);
    /* Code that takes over a running loop has no prologue. */
    const uint8_t *found =
        is_read ? memmem(text.items, MIN(text.count, PROLOGUE_REACH_BYTES), enter, sizeof enter) : NULL;
    if (found)
        spans_add(&code->frameless, 0, (size_t)(found - text.items) + sizeof enter, 0);
    for (size_t at = 0; is_read && (found = memmem(text.items + at, text.count - at, leave, sizeof leave));) {
        at = (size_t)(found - text.items) + sizeof leave;
        spans_add(&code->frameless, at, find_epilogue_end(&text, at), 0);
    }
    spans_sort(&code->frameless);
    array_free(&text);
    return is_read;
}

/* They are the first of the code's literals. */
static bool read_inlined(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap)
{
    const struct v8_layout *layout = heap.layout;
    const byte_array *data = &code->deoptimizations;
    int32_t count = v8_integer(v8_item(data, DEOPT_INLINED_COUNT));
    if (!count)
        return true;
    byte_array literals = {0};
    bool is_read = count > 0 && count <= MAX_INLINED &&
                   v8_read_byte_array(heap, v8_item(data, layout->deopt_inlining), &code->inlinings) &&
                   v8_read_array(heap, v8_item(data, layout->deopt_literals), &literals);
    for (int32_t i = 0; is_read && i < count; i++) {
        const uint64_t weak_bit = 2;
        struct v8_function function;
        is_read = v8_function_read(&function, sources, heap, v8_item(&literals, i) & ~weak_bit);
        array_push(&code->inlined, function);
    }
    array_free(&literals);
    return is_read;
}

/* Maglev's code may have no positions. What it knows at each call, to deoptimize there, stands in. */
static bool read_calls(struct v8_code *code, struct v8_heap heap)
{
    uint8_t header[V8_SAFEPOINTS_HEADER_BYTES];
    return remote_bytes(heap.pid, code->end, header, sizeof header) &&
           read_run(heap, code->end, v8_safepoints_bytes(heap.layout, header), &code->safepoints) &&
           v8_read_byte_array(heap, v8_item(&code->deoptimizations, DEOPT_TRANSLATIONS), &code->translations);
}

static bool read_optimized(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                           uint64_t data)
{
    if (!v8_read_array(heap, data, &code->deoptimizations))
        return false;
    uint64_t shared = v8_item(&code->deoptimizations, heap.layout->deopt_inlining - 1);
    if (v8_is(heap, shared, heap.layout->types.shared_wrapper))
        shared = v8_field(heap, shared, WRAPPER_SHARED);
    return read_function(code, sources, heap, shared) && read_inlined(code, sources, heap) &&
           find_frameless(code, heap);
}

static bool read_baseline(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t object, uint64_t shared)
{
    return v8_field(heap, shared, V8_SHARED_DATA) == object && read_function(code, sources, heap, shared) &&
           v8_read_bytecode(heap, code->function.bytecode, &code->bytecode);
}

bool v8_code_read_machine(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t holder, uint64_t shared)
{
    const struct v8_layout *layout = heap.layout;
    uint64_t object = holder;
    code->start = v8_field_address(holder, layout->code_start);
    if (layout->types.instruction_stream) {
        object = read_witness(code, heap, holder, STREAM_CODE);
        code->start = read_witness(code, heap, object, layout->code_start);
    } else {
        read_witness(code, heap, holder, layout->code_size);
    }
    uint32_t size = (uint32_t)v8_field(heap, object, layout->code_size);
    if (!v8_is(heap, object, layout->types.code) || code->start - holder > PAGE_BYTES ||
        size > MAX_CODE_BYTES)
        return false;
    code->end = code->start + size;
    uint64_t data = read_witness(code, heap, object, layout->code_data);
    uint64_t positions = read_witness(code, heap, object, layout->code_positions);
    int kind = (int)(v8_field(heap, object, layout->code_flags) & KIND_MASK);
    if (kind < layout->baseline_kind) {
        code->kind = kind == layout->regexp_kind ? V8_CODE_REGEXP : V8_CODE_STUB;
        code->function.name = code->kind == V8_CODE_REGEXP ? string_copy("<regexp>") : NULL;
        return true;
    }

    if (v8_is_object(positions) && !v8_read_byte_array(heap, positions, &code->positions))
        return false;
    code->kind = kind == layout->baseline_kind ? V8_CODE_BASELINE : V8_CODE_OPTIMIZED;
    if (code->kind == V8_CODE_BASELINE)
        return read_baseline(code, sources, heap, object, shared);
    bool is_maglev = kind == layout->baseline_kind + 1;
    return read_optimized(code, sources, heap, data) && (!is_maglev || read_calls(code, heap));
}

bool v8_code_read_bytecode(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                           uint64_t bytecode, uint64_t shared)
{
    code->kind = V8_CODE_BYTECODE;
    if (v8_function_bytecode(heap, shared) != bytecode)
        return false;
    read_witness(code, heap, bytecode, 0);
    code->end = (uint32_t)v8_integer(read_witness(code, heap, bytecode, V8_ARRAY_LENGTH));
    read_witness(code, heap, bytecode, heap.layout->bytecode_positions);
    return read_function(code, sources, heap, shared) && code->function.bytecode == bytecode;
}

bool v8_code_read_builtin(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t closure, uint64_t shared)
{
    code->kind = V8_CODE_BUILTIN;
    if (!v8_is_integer(read_witness(code, heap, shared, heap.layout->shared_builtin)) ||
        !v8_function_read(&code->function, sources, heap, shared) || code->function.source)
        return false;
    if (*code->function.name)
        add_witness(code, closure, heap.layout->function_shared, shared);
    return true;
}

void v8_code_free(struct v8_code *code)
{
    v8_function_free(&code->function);
    array_each (function, &code->inlined)
        v8_function_free(function);
    array_free(&code->inlined);
    array_free(&code->positions);
    array_free(&code->bytecode);
    array_free(&code->frameless);
    array_free(&code->deoptimizations);
    array_free(&code->inlinings);
    array_free(&code->safepoints);
    array_free(&code->translations);
}

size_t v8_code_bytes(const struct v8_code *code)
{
    size_t bytes = sizeof *code + code->function.positions.capacity + code->positions.capacity +
                   code->bytecode.capacity + code->frameless.capacity * sizeof(struct span) +
                   code->deoptimizations.capacity + code->inlinings.capacity + code->safepoints.capacity +
                   code->translations.capacity;
    array_each (function, &code->inlined)
        bytes += sizeof *function + function->positions.capacity;
    return bytes;
}

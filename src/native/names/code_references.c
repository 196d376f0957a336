#include "native/names/code_references.h"

#include "native/x86/x86_decode.h"

enum {
    MAX_FUNCTION_BYTES = 32 << 10,
    MIN_STRING_BYTES = 3,
    MAX_STRING_BYTES = 512,
    PROLOGUE_BYTES = 64,
    CALLEE_SAVED = 0xf028, /* a bit for each of rbx, rbp and r12 to r15 */
};

static const uint8_t argument_registers[ARGUMENT_REGISTERS] = {7, 6, 2, 1, 8, 9};
static const uint8_t windows_argument_registers[] = {1, 2, 8, 9};

struct reading {
    const struct stripped_code *code;
    const struct span *function;
    const struct span *cold_part;
    bool has_frame;
    struct argument registers[X86_REGISTERS];
    struct code_references found;
};

/* Only constants count. The rest of a module that was copied from memory holds the program's own data. */
static const char *string_at(const struct stripped_code *code, uint64_t address, bool must_begin_there)
{
    const struct module_segment *segment = module_segment_at(code->module, address);
    if (!segment || segment->writable || address == segment->address ||
        address - segment->address >= segment->file_bytes || spans_find(code->bounds, address))
        return NULL;
    /* Not module_bytes_at(), which makes a system call to see that the file is whole. */
    const char *text =
        (const char *)code->module->image + segment->file_offset + (address - segment->address);
    size_t most = MIN(segment->file_bytes - (address - segment->address), MAX_STRING_BYTES), length = 0;
    while (length < most &&
           ((text[length] >= ' ' && text[length] <= '~') || text[length] == '\n' || text[length] == '\t'))
        length++;
    return length >= MIN_STRING_BYTES && length < most && !text[length] && !(must_begin_there && text[-1])
               ? text
               : NULL;
}

static void take_load(struct reading *reading, struct x86_load load)
{
    bool is_fixed = reading->code->module->segments.items[0].address != 0;
    struct argument value = {0};
    if (load.kind == X86_LOAD_REGISTER)
        value = reading->registers[load.value];
    else if (load.kind == X86_LOAD_ADDRESS)
        value.text = string_at(reading->code, load.value, false);
    else if (load.kind == X86_LOAD_NUMBER) /* which may point into a string by chance */
        value = (struct argument){is_fixed ? string_at(reading->code, load.value, true) : NULL, load.value};
    if (value.text && load.kind != X86_LOAD_REGISTER)
        array_push(&reading->found.strings, value.text);
    reading->registers[load.target] = value;
}

static bool holds(const struct span *span, uint64_t address)
{
    return span && address >= span->start && address < span->end;
}

static void take_call(struct reading *reading, struct x86_instruction instruction, bool is_rare)
{
    bool is_through_slot = instruction.operand == X86_THROUGH_SLOT;
    bool is_outside = instruction.operand == X86_DIRECT && !holds(reading->function, instruction.value);
    struct code_call call = {.target = is_through_slot || is_outside ? instruction.value : 0,
                             .is_through_slot = is_through_slot,
                             .is_rare = is_rare};
    bool is_windows = reading->code->module->kind == MODULE_PE;
    for (size_t i = 0; i < (is_windows ? COUNT_OF(windows_argument_registers) : ARGUMENT_REGISTERS); i++)
        call.arguments[i] =
            reading->registers[is_windows ? windows_argument_registers[i] : argument_registers[i]];
    array_push(&reading->found.calls, call);
    for (size_t i = 0; i < X86_REGISTERS; i++)
        if (!(CALLEE_SAVED >> i & 1))
            reading->registers[i] = (struct argument){0};
}

/* With its frame on the stack a function cannot leave for another, so this leads to its own .cold part. */
static void take_branch(struct reading *reading, uint64_t target)
{
    if (!reading->cold_part && reading->has_frame && !holds(reading->function, target) &&
        !symbol_table_function_at(reading->code->symbols, target))
        reading->cold_part = spans_find(reading->code->bounds, target);
}

static bool read_part(struct reading *reading, const struct span *part)
{
    size_t available, at = 0;
    const uint8_t *bytes = module_bytes_at(reading->code->module, part->start, &available);
    size_t length = MIN(MIN(part->end - part->start, available), MAX_FUNCTION_BYTES);
    memset(reading->registers, 0, sizeof reading->registers);
    while (at < length) {
        struct x86_load load = {0};
        struct x86_instruction instruction =
            x86_decode_with_load(bytes + at, length - at, part->start + at, &load);
        if (!instruction.length)
            break;
        if (!reading->has_frame && at < PROLOGUE_BYTES) {
            struct x86_stack_effect effect = x86_decode_stack_effect(bytes + at, length - at);
            reading->has_frame =
                effect.action != X86_STACK_UNTOUCHED && effect.target == X86_RSP && effect.amount < 0;
        }
        if (load.kind != X86_NO_LOAD)
            take_load(reading, load);
        else if (instruction.is_conditional)
            take_branch(reading, instruction.value);
        else if (instruction.action == X86_CALL || instruction.action == X86_JUMP)
            take_call(reading, instruction, part != reading->function);
        at += instruction.length;
    }
    reading->found.read_bytes += at;
    return at == part->end - part->start;
}

struct code_references code_references_read(const struct stripped_code *code, const struct span *function)
{
    struct reading reading = {.code = code, .function = function};
    reading.found.is_whole = read_part(&reading, function);
    if (reading.cold_part)
        reading.found.is_whole &= read_part(&reading, reading.cold_part);
    return reading.found;
}

void code_references_free(struct code_references *references)
{
    array_free(&references->calls);
    array_free(&references->strings);
}

#include "record/scripts/module_contents.h"

#include "native/modules/elf_file.h"
#include "native/unwind/function_bounds.h"
#include "native/x86/x86_decode.h"

bool module_contents_open(struct module_contents *contents, const struct module *module)
{
    *contents = (struct module_contents){.module = module};
    if (!module_is_readable(module) || !module->is_x86_64)
        return false;
    contents->elf = elf_file_in_memory(module->image, module->image_bytes);
    symbol_table_add(&contents->symbols, contents->elf);
    return contents->elf;
}

void module_contents_close(struct module_contents *contents)
{
    symbol_table_free(&contents->symbols);
    elf_end(contents->elf);
}

const struct symbol *contents_symbol(const struct module_contents *contents, const char *name)
{
    array_each (symbol, &contents->symbols.symbols)
        if (!strcmp(symbol->name, name))
            return symbol;
    return NULL;
}

uint64_t contents_find_text(const struct module_contents *contents, const char *text, uint64_t after)
{
    struct elf_section section;
    if (!elf_file_find_section(contents->elf, ".rodata", &section))
        return 0;
    uint64_t start = MAX(section.header.sh_addr, after + 1);
    uint64_t end = section.header.sh_addr + section.header.sh_size;
    size_t available;
    const uint8_t *bytes = start < end ? module_bytes_at(contents->module, start, &available) : NULL;
    const uint8_t *found = bytes ? memmem(bytes, MIN(available, end - start), text, strlen(text)) : NULL;
    return found ? start + (uint64_t)(found - bytes) : 0;
}

/* `operand` is where a 32-bit number lies that would fit. The instruction starts up to three bytes before. */
static uint64_t loading_instruction(const uint8_t *code, size_t operand, uint64_t start, uint64_t address)
{
    for (size_t before = MIN(operand, 3); before; before--) {
        struct x86_load load;
        size_t at = operand - before, length = before + sizeof(int32_t);
        if (x86_decode_with_load(code + at, length, start + at, &load).length == length &&
            (load.kind == X86_LOAD_ADDRESS || load.kind == X86_LOAD_NUMBER) && load.value == address)
            return start + at;
    }
    return 0;
}

uint64_t contents_find_use(const struct module_contents *contents, uint64_t address, uint64_t after)
{
    array_each (segment, &contents->module->segments) {
        uint64_t start = MAX(segment->address, after ? after + sizeof(int32_t) : 0);
        size_t length;
        const uint8_t *code = segment->executable && start < segment->address + segment->file_bytes
                                  ? module_bytes_at(contents->module, start, &length)
                                  : NULL;
        for (size_t at = 0; code && at + sizeof(uint32_t) <= length; at++) {
            uint32_t number;
            memcpy(&number, code + at, sizeof number);
            if (number != (uint32_t)address && number != (uint32_t)(address - start - at - sizeof number))
                continue;
            uint64_t found = loading_instruction(code, at, start, address);
            if (found)
                return found;
        }
    }
    return 0;
}

static bool find_piece(const struct module_contents *contents, uint64_t address, struct span *piece)
{
    return function_bounds_search(contents->module, contents->elf, address, &piece->start, &piece->end);
}

static bool is_in_stubs(const struct module_contents *contents, uint64_t address)
{
    for (struct elf_section section = {0}; elf_file_next_section(contents->elf, &section);)
        if (elf_section_is_plt(&section) && address - section.header.sh_addr < section.header.sh_size)
            return true;
    return false;
}

/* A tail call goes to a function's start, so a jump into the middle of other code joins two pieces. */
static struct span joined_piece(const struct module_contents *contents, struct span piece)
{
    size_t available;
    const uint8_t *code = module_bytes_at(contents->module, piece.start, &available);
    size_t length = code ? MIN(available, piece.end - piece.start) : 0;
    for (size_t at = 0; at < length;) {
        struct x86_instruction next = x86_decode(code + at, length - at, piece.start + at);
        struct span other;
        if (next.action == X86_JUMP && next.operand == X86_DIRECT &&
            (next.value < piece.start || next.value >= piece.end) &&
            find_piece(contents, next.value, &other) && next.value != other.start &&
            !is_in_stubs(contents, next.value))
            return other;
        at += MAX(next.length, 1);
    }
    return (struct span){0};
}

uint64_t contents_add_function(const struct module_contents *contents, uint64_t address, span_array *spans)
{
    struct span piece;
    if (!find_piece(contents, address, &piece))
        return 0;
    struct span other = joined_piece(contents, piece);
    spans_add(spans, piece.start, piece.end, 0);
    spans_add(spans, other.start, other.end, 0);
    spans_sort(spans);
    return MAX(piece.start, other.start); /* linkers put rare code first */
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

static bool has_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (!strncmp(name, *prefixes, strlen(*prefixes)))
            return true;
    return false;
}

void contents_add_family(const struct module_contents *contents, const char *const *prefixes,
                         span_array *spans)
{
    ARRAY(struct symbol) marks = {0};
    array_each (symbol, &contents->symbols.symbols)
        if (symbol->is_function && (symbol->binding != STB_LOCAL || has_prefix(symbol->name, prefixes)))
            array_push(&marks, *symbol);
    array_sort(&marks, compare_addresses);
    uint64_t start = 0, end = 0;
    array_each (symbol, &marks) {
        if (has_prefix(symbol->name, prefixes)) {
            start = start ?: symbol->address;
            end = MAX(end, symbol->address + symbol->size);
        } else if (symbol->address >= end) {
            spans_add(spans, start, end, 0);
            start = end = 0;
        }
    }
    spans_add(spans, start, end, 0);
    spans_sort(spans);
    array_free(&marks);
}

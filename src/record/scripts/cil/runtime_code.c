#include "record/scripts/cil/runtime_code.h"

#include "native/modules/elf_file.h"
#include "native/names/plt.h"
#include "native/unwind/function_bounds.h"
#include "record/scripts/memory_blocks.h"

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    CALL_BYTES = 5,
    PLT_STEP = 8,
    MAX_USES = 8,
};

void runtime_code_free(struct runtime_code *code)
{
    array_free(&code->own);
    array_free(&code->collector);
    array_free(&code->pauses);
}

static void add_function(const struct module_contents *contents, uint64_t address, span_array *functions)
{
    uint64_t start, end;
    if (spans_find(functions, address) ||
        !function_bounds_search(contents->module, contents->elf, address, &start, &end))
        return;
    spans_add(functions, start, end, 0);
    spans_sort(functions);
}

void functions_using_text(const struct module_contents *contents, const char *text, span_array *functions)
{
    uint64_t address = contents_find_text(contents, text, 0), use = 0;
    for (size_t i = 0; address && i < MAX_USES && (use = contents_find_use(contents, address, use)); i++)
        contents_add_function(contents, use, functions);
}

/* Where the call or jump at an offset leads, or 0. Other bytes hardly ever spell the start of a function. */
static uint64_t destination(const uint8_t *code, size_t at, uint64_t start)
{
    return code[at] == CALL || code[at] == JUMP ? start + at + CALL_BYTES + (uint64_t)int_at(code, at + 1)
                                                : 0;
}

static bool is_start(const span_array *functions, uint64_t address)
{
    const struct span *function = address ? spans_find(functions, address) : NULL;
    return function && function->start == address;
}

static void add_callers_within(const struct module_contents *contents, uint64_t start, uint64_t end,
                               const span_array *callees, span_array *functions)
{
    size_t length;
    const uint8_t *code = callees->count ? module_bytes_at(contents->module, start, &length) : NULL;
    for (size_t at = 0; code && at + CALL_BYTES <= MIN(length, end - start); at++)
        if (is_start(callees, destination(code, at, start)))
            add_function(contents, start + at, functions);
}

void functions_calling(const struct module_contents *contents, const span_array *callees,
                       span_array *functions)
{
    array_each (segment, &contents->module->segments)
        if (segment->executable)
            add_callers_within(contents, segment->address, segment->address + segment->file_bytes, callees,
                               functions);
}

void functions_calling_import(const struct module_contents *contents, const char *name, span_array *functions)
{
    span_array stubs = {0};
    for (struct elf_section section = {0}; elf_file_next_section(contents->elf, &section);) {
        uint64_t length =
            elf_section_is_plt(&section) ? MIN(section.header.sh_size, contents->module->image_bytes) : 0;
        for (uint64_t at = 0, start; at < length; at += PLT_STEP) {
            const char *target =
                plt_target_at(contents->elf, &contents->symbols, section.header.sh_addr + at, &start);
            if (target && !strcmp(target, name))
                spans_add(&stubs, start, start + 1, 0);
        }
    }
    spans_sort(&stubs);
    functions_calling(contents, &stubs, functions);
    array_free(&stubs);
}

static bool is_called_by_any(const struct module_contents *contents, const span_array *outer,
                             const span_array *callees)
{
    span_array found = {0};
    array_each (function, outer)
        add_callers_within(contents, function->start, function->end, callees, &found);
    bool is_called = found.count;
    array_free(&found);
    return is_called;
}

void functions_between(const struct module_contents *contents, const span_array *outer, const char *import,
                       span_array *functions)
{
    span_array inner = {0}, middle = {0};
    functions_calling_import(contents, import, &inner);
    functions_calling(contents, &inner, &middle);
    array_each (function, &inner) {
        span_array only = {0}, ways = {0};
        spans_add(&only, function->start, function->end, 0);
        spans_sort(&only);
        add_function(contents, function->start, &ways);
        array_each (caller, &middle)
            add_callers_within(contents, caller->start, caller->end, &only, &ways);
        if (is_called_by_any(contents, outer, &ways))
            add_function(contents, function->start, functions);
        array_free(&only);
        array_free(&ways);
    }
    array_free(&inner);
    array_free(&middle);
}

#include "native/unwind/unwind_rules.h"

#include "native/modules/elf_file.h"

#include <assert.h>
#include <dwarf.h>

static_assert(sizeof(struct unwind_row) == 20, "rows are compared as bytes, so they must have no padding");

enum {
    MAX_CACHED_ADDRESSES = 1 << 20,
    MAX_CACHED_OPS = 1 << 19,
    ENTRY_CODE_BYTES = 64,
    PLT_ENTRY_BYTES = 16,
};

static struct frame_tables *tables_of(struct unwind_rules *rules, const struct module *module)
{
    array_extend(&rules->modules, (size_t)module->id + 1);
    struct module_rules *entry = &rules->modules.items[module->id];
    if (!entry->tables)
        entry->tables = frame_tables_open(module, &rules->options);
    return entry->tables;
}

struct register_rule {
    Dwarf_Op room[3];
    Dwarf_Op *ops; /* with no ops: NULL if unchanged, else undefined */
    size_t count;
};

static bool read_rule(Dwarf_Frame *frame, int number, struct register_rule *rule)
{
    return !dwarf_frame_register(frame, number, rule->room, &rule->ops, &rule->count);
}

static bool is_saved_near_cfa(const struct register_rule *rule, int16_t *offset)
{
    if (rule->count != 2 || rule->ops[0].atom != DW_OP_call_frame_cfa ||
        rule->ops[1].atom != DW_OP_plus_uconst)
        return false;
    int64_t wide = (int64_t)rule->ops[1].number;
    *offset = (int16_t)wide;
    return wide < 0 && wide >= INT16_MIN;
}

static bool is_cfa_itself(const struct register_rule *rule)
{
    return rule->count == 2 && rule->ops[0].atom == DW_OP_call_frame_cfa &&
           rule->ops[1].atom == DW_OP_stack_value;
}

static bool flatten(const Dwarf_Op *cfa, size_t cfa_count, const struct register_rule *registers,
                    struct unwind_row *row)
{
    int16_t return_address_at;
    if (cfa_count != 1 || cfa->atom != DW_OP_bregx || cfa->number >= DWARF_RIP ||
        (int64_t)cfa->number2 != (int32_t)cfa->number2 ||
        !is_saved_near_cfa(&registers[DWARF_RIP], &return_address_at) || return_address_at != -8 ||
        (registers[DWARF_RSP].count && !is_cfa_itself(&registers[DWARF_RSP])))
        return false;

    *row = (struct unwind_row){
        .kind = ROW_FLAT, .cfa_register = (uint16_t)cfa->number, .cfa_offset = (int32_t)cfa->number2};
    /* "Undefined" counts as unchanged here: libdw says it of rbx in every function that leaves rbx alone. */
    for (size_t i = 0; i < SAVED_REGISTER_COUNT; i++) {
        const struct register_rule *rule = &registers[saved_registers[i]];
        if (rule->count && !is_saved_near_cfa(rule, &row->saved_at[i]))
            return false;
    }
    return true;
}

static struct expression keep_expression(struct unwind_rules *rules, const Dwarf_Op *ops, size_t count)
{
    struct expression kept = {(uint32_t)rules->ops.count, (uint32_t)count};
    for (size_t i = 0; i < count; i++)
        array_push(&rules->ops, ops[i]);
    return kept;
}

static struct unwind_row row_from_frame(struct unwind_rules *rules, Dwarf_Frame *frame)
{
    struct unwind_row row = {.kind = ROW_NONE};
    struct register_rule registers[DWARF_REGISTER_COUNT];
    bool is_signal;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != DWARF_RIP)
        return row;
    for (int number = 0; number < DWARF_REGISTER_COUNT; number++)
        if (!read_rule(frame, number, &registers[number]))
            return row;
    if (!registers[DWARF_RIP].count)
        return (struct unwind_row){.kind = registers[DWARF_RIP].ops ? ROW_OUTERMOST : ROW_NONE};

    Dwarf_Op *cfa;
    size_t cfa_count;
    if (dwarf_frame_cfa(frame, &cfa, &cfa_count) || !cfa_count)
        return row;
    if (!is_signal && flatten(cfa, cfa_count, registers, &row))
        return row;

    struct general_row general = {.cfa = keep_expression(rules, cfa, cfa_count)};
    for (int number = 0; number < DWARF_REGISTER_COUNT; number++)
        general.registers[number] = keep_expression(rules, registers[number].ops, registers[number].count);
    array_push(&rules->general_rows, general);
    return (struct unwind_row){.kind = is_signal ? ROW_SIGNAL : ROW_GENERAL,
                               .general_index = (uint32_t)rules->general_rows.count - 1};
}

/* A lazily bound stub pushes an index, and jumps to the header, which pushes another word. */
static int32_t bytes_pushed_by_plt(const struct module *module, const struct elf_section *plt,
                                   uint64_t address)
{
    enum {
        PUSH_INDEX = 0x68,
        PUSH_INDEX_BYTES = 5,
        PUSH_TABLE_BYTES = 6
    };
    size_t available;
    const uint8_t *code = module_bytes_at(module, plt->header.sh_addr, &available);
    uint64_t offset = address - plt->header.sh_addr;
    if (!code || offset >= available || available < PLT_ENTRY_BYTES || code[0] != 0xff || code[1] != 0x35)
        return 0;
    if (offset < PLT_ENTRY_BYTES)
        return offset < PUSH_TABLE_BYTES ? 8 : 16;
    return offset % PLT_ENTRY_BYTES >= PUSH_INDEX_BYTES && code[offset - PUSH_INDEX_BYTES] == PUSH_INDEX ? 8
                                                                                                         : 0;
}

/* lld writes no rules for the PLT, and the loader has none for its entry point. */
static struct unwind_row row_from_convention(const struct module *module, Elf *elf, uint64_t address)
{
    if (module->entry_point && address - module->entry_point < ENTRY_CODE_BYTES &&
        (module->is_program || !strncmp(module->name, "ld-", strlen("ld-"))))
        return (struct unwind_row){.kind = ROW_OUTERMOST};

    elf = module_is_readable(module) ? elf : NULL;
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);)
        if (address - section.header.sh_addr < section.header.sh_size && elf_section_is_plt(&section))
            return (struct unwind_row){.kind = ROW_FLAT,
                                       .cfa_register = DWARF_RSP,
                                       .cfa_offset = 8 + bytes_pushed_by_plt(module, &section, address)};
    return (struct unwind_row){.kind = ROW_NONE};
}

/* Go's own table outlasts stripping, and unlike its .debug_frame tells where a stack ends. */
static struct unwind_row row_from_go(const struct module *module, const struct go_function *function,
                                     uint64_t address)
{
    /* mcall leaves a goroutine for good, to run the scheduler. */
    if (function->is_outermost || !strcmp(function->name, "runtime.mcall"))
        return (struct unwind_row){.kind = ROW_OUTERMOST};
    int32_t frame_bytes = go_frame_bytes_at(module, function, address);
    if (function->switches_stacks || frame_bytes < 0 || frame_bytes > INT32_MAX - 8)
        return (struct unwind_row){.kind = ROW_SWITCHED};
    bool is_injected =
        !strcmp(function->name, "runtime.asyncPreempt") || !strcmp(function->name, "runtime.sigpanic");
    return (struct unwind_row){.kind = is_injected ? ROW_INJECTED : ROW_FLAT,
                               .cfa_register = DWARF_RSP,
                               .cfa_offset = frame_bytes + 8};
}

static struct unwind_row find_row(struct unwind_rules *rules, const struct module *module, uint64_t address)
{
    struct go_function function;
    if (go_function_at(module, address, &function))
        return row_from_go(module, &function, address);
    Elf *elf = module_borrow_elf(module);
    Dwarf_Frame *frame = frame_tables_rules_at(tables_of(rules, module), address);
    struct unwind_row row = frame ? row_from_frame(rules, frame) : row_from_convention(module, elf, address);
    module_return_elf(module);
    free(frame);
    return row;
}

struct unwind_row unwind_rules_compile(struct unwind_rules *rules, const struct module *module,
                                       uint64_t address)
{
    if (!module->is_x86_64)
        return (struct unwind_row){.kind = ROW_NONE};
    struct unwind_row row = find_row(rules, module, address);
    array_extend(&rules->modules, (size_t)module->id + 1);
    uint32_t number = intern_bytes(&rules->distinct_rows, &row, sizeof row);
    if (number > rules->rows.count)
        array_push(&rules->rows, row);
    map_put(&rules->modules.items[module->id].row_by_address, address, number);
    rules->address_count++;
    return row;
}

bool unwind_rules_function_at(struct unwind_rules *rules, const struct module *module, uint64_t address,
                              uint64_t *start, uint64_t *end)
{
    struct go_function function;
    if (go_function_at(module, address, &function)) {
        *start = function.start;
        *end = function.end;
        return true;
    }
    module_borrow_elf(module);
    bool is_found =
        module->is_x86_64 && frame_tables_function_at(tables_of(rules, module), address, start, end);
    module_return_elf(module);
    return is_found;
}

static void forget_rows(struct unwind_rules *rules)
{
    array_each (module, &rules->modules)
        map_free(&module->row_by_address);
    array_free(&rules->rows);
    intern_free(&rules->distinct_rows);
    array_free(&rules->general_rows);
    array_free(&rules->ops);
    rules->address_count = 0;
}

void unwind_rules_trim(struct unwind_rules *rules)
{
    if (rules->address_count > MAX_CACHED_ADDRESSES || rules->ops.count > MAX_CACHED_OPS)
        forget_rows(rules);
}

void unwind_rules_free(struct unwind_rules *rules)
{
    forget_rows(rules);
    array_each (module, &rules->modules)
        frame_tables_close(module->tables);
    array_free(&rules->modules);
}

#include "native/unwind/unwind_rules.h"

#include "native/modules/elf_file.h"
#include "native/modules/system_code.h"
#include "native/pe/pe_functions.h"
#include "native/pe/pe_names.h"
#include "native/unwind/function_bounds.h"
#include "native/unwind/wine_boundary.h"

#include <assert.h>
#include <dwarf.h>

static_assert(sizeof(struct unwind_row) == 20, "rows are compared as bytes, so they must have no padding");

enum {
    MAX_CACHED_ADDRESSES = 1 << 20,
    MAX_CACHED_OPS = 1 << 19,
    ENTRY_CODE_BYTES = 64,
    PLT_ENTRY_BYTES = 16,
};

/* Added to an address in a PE file, as the key of its row for unwind_rules_at_instruction(). */
#define AT_INSTRUCTION (UINT64_C(1) << 63)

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

bool unwind_rules_is_encrypted(struct unwind_rules *rules, const struct module *module)
{
    array_extend(&rules->modules, (size_t)module->id + 1);
    struct module_rules *entry = &rules->modules.items[module->id];
    if (!entry->is_examined)
        entry->is_encrypted = module_is_readable(module) && windows_code_is_encrypted(&module->pe->file);
    entry->is_examined = true;
    return entry->is_encrypted;
}

/* Wine starts these functions without a call. In Wine 8, a callback's tables do not say so. */
static enum row_kind kind_of_entry_point(const struct module *module, uint64_t address,
                                         const struct windows_rule *rule)
{
    uint64_t start;
    if (strcmp(module->name, "ntdll.dll") != 0 || !pe_function_start(&module->pe->file, address, &start))
        return ROW_NONE;
    enum row_kind kind = ROW_NONE;
    pe_name_array exports = pe_exports(&module->pe->file);
    array_each (name, &exports) {
        if (name->address != start)
            continue;
        if (!strcmp(name->text, "RtlUserThreadStart") || !strcmp(name->text, "LdrInitializeThunk"))
            kind = ROW_OUTERMOST;
        else if (!strcmp(name->text, "KiUserCallbackDispatcher") && !rule->is_machine_frame)
            kind = ROW_SWITCHED;
    }
    array_free(&exports);
    return kind;
}

static struct unwind_row row_from_pe(struct unwind_rules *rules, const struct module *module, uint64_t key)
{
    const struct pe_file *pe = &module->pe->file;
    uint64_t address = (key & ~AT_INSTRUCTION) - pe->base;
    struct windows_rule rule, in_epilogue;
    if (!module_is_readable(module))
        return (struct unwind_row){.kind = ROW_SWITCHED};
    if (!windows_rule_at(pe, address, &rule))
        return (struct unwind_row){.kind = pe_entry_at(pe, address, &(struct pe_entry){0}) ? ROW_SWITCHED
                                                                                           : ROW_NONE};
    enum row_kind kind = kind_of_entry_point(module, address, &rule);
    if (kind != ROW_NONE)
        return (struct unwind_row){.kind = (uint16_t)kind};
    if (key & AT_INSTRUCTION && !rule.is_machine_frame && !unwind_rules_is_encrypted(rules, module) &&
        windows_rule_in_epilogue(pe, address, &in_epilogue))
        rule = in_epilogue;
    if (windows_rule_is_frameless(&rule))
        return FRAMELESS_ROW;
    return (struct unwind_row){.kind = ROW_WINDOWS,
                               .general_index = intern_bytes(&rules->windows_rules, &rule, sizeof rule)};
}

/* The own rules of Wine's dispatchers are wrong in Wine 8, and in later versions lead past the Windows side.
 */
static enum wine_call dispatcher_around(struct unwind_rules *rules, const struct module *module,
                                        uint64_t address)
{
    uint64_t start, end;
    return !strcmp(module->name, WINES_CORE) && unwind_rules_function_at(rules, module, address, &start, &end)
               ? wine_dispatcher_at(module, start)
               : WINE_NO_CALL;
}

static struct unwind_row find_row(struct unwind_rules *rules, const struct module *module, uint64_t address)
{
    if (module->kind == MODULE_PE)
        return row_from_pe(rules, module, address);
    enum wine_call dispatched = dispatcher_around(rules, module, address);
    if (dispatched)
        return (struct unwind_row){.kind = ROW_WINE_DISPATCHER, .general_index = dispatched};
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

struct unwind_row unwind_rules_at_instruction(struct unwind_rules *rules, const struct module *module,
                                              uint64_t address)
{
    return unwind_rules_at(rules, module, module->kind == MODULE_PE ? address | AT_INSTRUCTION : address);
}

bool unwind_rules_function_at(struct unwind_rules *rules, const struct module *module, uint64_t address,
                              uint64_t *start, uint64_t *end)
{
    if (module->kind == MODULE_PE)
        return function_bounds_search(module, NULL, address, start, end);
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
    intern_free(&rules->windows_rules);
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

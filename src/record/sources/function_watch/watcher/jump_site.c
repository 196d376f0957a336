#include "record/sources/function_watch/watcher/jump_site.h"

#include "native/modules/elf_file.h"
#include "record/sources/function_watch/watcher/code.h"
#include "record/sources/function_watch/watcher/stack_arguments.h"
#include "record/sources/function_watch/watcher/stub.h"

enum {
    SHORT_JUMP_REACH = 130,
    MAX_INSTRUCTION_BYTES = 15,
};

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

static bool has_text_relocations(const struct elf_section *dynamic)
{
    Elf_Data *data = elf_getdata(dynamic->handle, NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
            return true;
    return false;
}

static const char *examine_module(const struct module_reader *reader, bool wraps)
{
    /* The collectors of OCaml, Haskell, GraalVM, .NET, Mono and Dart know every frame on a stack. */
    static const char *const runtimes[] = {"caml_start_program",   "StgRun",
                                           "graal_create_isolate", "RhpGcAlloc",
                                           "mono_aot_file_info",   "_kDartVmSnapshotInstructions",
                                           "__morestack"};
    const struct module *module = reader->module;
    if (module->path[0] != '/')
        return "it is the kernel's code";
    if (module->loaded_image)
        return "its file is gone";
    for (struct elf_section section = {0}; elf_file_next_section(reader->elf, &section);) {
        if (!strcmp(section.name, ".go.buildinfo"))
            return "Go moves its stacks";
        if (section.header.sh_type == SHT_DYNAMIC && has_text_relocations(&section))
            return "the loader rewrites its code";
    }
    array_each (symbol, &reader->symbols.symbols)
        for (size_t i = 0; wraps && i < COUNT_OF(runtimes); i++)
            if (!strcmp(symbol->name, runtimes[i]))
                return "its runtime would not know a frame of judder's";
    return NULL;
}

static bool is_padding(const struct module_reader *reader, struct code_span span)
{
    struct code_walk walk = {.module = reader->module,
                             .span = {span.start, span.end + MAX_INSTRUCTION_BYTES}};
    while (code_walk_next(&walk) && walk.address < span.end)
        if ((walk.instruction.action != X86_NOP && walk.instruction.action != X86_TRAP) ||
            code_span_at(reader, walk.address).end)
            return false;
    return walk.address >= span.end;
}

static const char *measure(const struct module_reader *reader, struct code_span function,
                           struct jump_site *site)
{
    struct code_walk walk = {.module = reader->module, .span = {site->place, function.end}};
    bool goes_on = true;
    while (site->length < JUMP_BYTES && goes_on && code_walk_next(&walk)) {
        const struct x86_instruction *instruction = &walk.instruction;
        if (!stub_can_hold(walk.bytes, instruction))
            return "its first instructions cannot be moved";
        site->length += instruction->length;
        site->displaces_call = instruction->action == X86_CALL;
        goes_on = instruction->action != X86_RETURN &&
                  (instruction->action != X86_JUMP || instruction->is_conditional);
    }
    struct code_span rest = {site->place + site->length, site->place + JUMP_BYTES};
    bool has_room =
        site->length >= JUMP_BYTES || (!goes_on && rest.start == function.end && is_padding(reader, rest));
    return has_room ? NULL : "it has no room for a jump";
}

static bool holds(struct code_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

/* As a switch's table would: offsets from the table's start, up to the first that leads out of the code. */
static bool table_leads_into(const struct module *module, uint64_t table, struct code_span span)
{
    size_t available = 0;
    const uint8_t *entries = module_bytes_at(module, table, &available);
    int32_t offset;
    for (size_t at = 0; entries && at + sizeof offset <= available; at += sizeof offset) {
        memcpy(&offset, entries + at, sizeof offset);
        const struct module_segment *segment = module_segment_at(module, table + (uint64_t)offset);
        if (holds(span, table + (uint64_t)offset))
            return true;
        if (!segment || !segment->executable)
            break;
    }
    return false;
}

/* A table of addresses, or the relocations that will fill one. */
static bool data_points_into(const struct module *module, struct code_span span)
{
    array_each (segment, &module->segments) {
        size_t available = 0;
        uint64_t word, start = (segment->address + sizeof word - 1) & -sizeof word;
        const uint8_t *bytes = module_bytes_at(module, start, &available);
        for (size_t at = 0; bytes && at + sizeof word <= available; at += sizeof word) {
            memcpy(&word, bytes + at, sizeof word);
            if (holds(span, word))
                return true;
        }
    }
    return false;
}

struct branches {
    bool lead_inside, loop_to_entry, are_computed, uses_red_zone;
};

static void read_branches(const struct module *module, struct code_span piece, struct code_span inside,
                          uint64_t entry, struct branches *found)
{
    struct code_walk walk = {.module = module, .span = piece};
    bool is_own = holds(piece, entry), has_table_jump = false, has_table = false;
    while (code_walk_next(&walk)) {
        const struct x86_instruction *instruction = &walk.instruction;
        bool is_jump = instruction->action == X86_JUMP, is_direct = instruction->operand == X86_DIRECT;
        if ((is_jump || instruction->action == X86_CALL) && is_direct) {
            found->lead_inside |= holds(inside, instruction->value);
            found->loop_to_entry |= is_own && is_jump && instruction->value - entry < inside.start - entry;
        }
        if (!is_own)
            continue;
        has_table_jump |= is_jump && !is_direct && instruction->operand != X86_THROUGH_SLOT;
        struct x86_reference reference = x86_decode_reference(walk.bytes, instruction->length);
        uint64_t named = walk.address + instruction->length + (uint64_t)reference.displacement;
        found->uses_red_zone |= reference.base == X86_FROM_RSP && reference.displacement < 0;
        if (reference.base == X86_FROM_RIP && !reference.bytes) {
            found->lead_inside |= holds(inside, named);
            has_table |= table_leads_into(module, named, inside);
        }
    }
    found->are_computed |= has_table_jump;
    found->lead_inside |= (has_table_jump && has_table) || (is_own && walk.has_failed);
}

static const char *examine_branches(const struct module_reader *reader, struct code_span function,
                                    uint64_t entry, const struct jump_site *site)
{
    struct code_span inside = {site->place + 1, site->place + MAX(site->length, JUMP_BYTES)};
    /* Short jumps come only from nearby, and the others are found without decoding. */
    code_spans pieces = {0};
    code_spans_add(&pieces, function);
    for (uint64_t at = entry - MIN(entry, SHORT_JUMP_REACH); at < inside.end + SHORT_JUMP_REACH; at++) {
        const struct code_function *near = call_graph_function_at(code_graph(), reader->module, at);
        if (near)
            code_spans_add(&pieces, (struct code_span){near->start, near->end});
    }
    struct branches found = {0};
    array_each (piece, &pieces)
        read_branches(reader->module, *piece, inside, entry, &found);
    array_free(&pieces);
    array_each (symbol, &reader->symbols.symbols)
        found.lead_inside |= symbol->is_function && holds(inside, symbol->address);
    if (found.lead_inside || code_next_far_branch(reader->module, inside, &(uint64_t){0}, &(bool){false}) ||
        (found.are_computed && data_points_into(reader->module, inside)))
        return "a branch leads into its first instructions";
    /* At a true entry nothing below the stack pointer is in use. */
    return found.loop_to_entry && found.uses_red_zone ? "it loops back to its first instruction" : NULL;
}

struct jump_site jump_site_examine(struct module_reader *reader, uint64_t entry, bool wraps)
{
    if (reader && reader->module->go.count)
        return (struct jump_site){.obstacle = "Go moves its stacks"};
    struct code_span function = reader ? code_span_at(reader, entry) : (struct code_span){0};
    size_t available = 0;
    const uint8_t *code = function.end ? module_bytes_at(reader->module, entry, &available) : NULL;
    if (!code || function.start != entry)
        return (struct jump_site){.obstacle = "its bounds are unknown"};
    struct jump_site site = {.place = entry, .wraps = wraps};
    if (available >= sizeof endbr64 && !memcmp(code, endbr64, sizeof endbr64))
        site.place += sizeof endbr64;
    site.obstacle = examine_module(reader, wraps);
    if (!site.obstacle)
        site.obstacle = measure(reader, function, &site);
    if (!site.obstacle)
        site.obstacle = examine_branches(reader, function, entry, &site);
    if (!site.obstacle && wraps)
        site.obstacle = stack_arguments_bound(reader, entry, &site.argument_bytes);
    return site;
}

#include "native/unwind/dynamic_links.h"

#include "native/modules/elf_file.h"
#include "native/pe/pe_names.h"
#include "native/unwind/function_bounds.h"
#include "native/x86/x86_decode.h"

enum {
    VERSION_HIDDEN = 0x8000,
    STUB_INSTRUCTIONS = 3, /* the jump may follow endbr64 and the loading of an index */
};

static void remember(struct dynamic_links *links, struct map *map, uint64_t key,
                     struct destination destination)
{
    array_push(&links->destinations, destination);
    map_put(map, key, (uint32_t)links->destinations.count);
}

static struct destination relocated(Elf *elf, const struct elf_section *relocations, const GElf_Rela *entry,
                                    struct intern *names)
{
    if (GELF_R_TYPE(entry->r_info) == R_X86_64_IRELATIVE)
        return (struct destination){.kind = DESTINATION_IFUNC};
    if (GELF_R_TYPE(entry->r_info) == R_X86_64_RELATIVE) /* Rust calls its own functions this way */
        return (struct destination){DESTINATION_ADDRESS, (uint64_t)entry->r_addend};

    Elf_Scn *table = elf_getscn(elf, relocations->header.sh_link);
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Shdr header;
    GElf_Sym symbol;
    const char *name = NULL;
    if (data && gelf_getshdr(table, &header) && gelf_getsym(data, (int)GELF_R_SYM(entry->r_info), &symbol))
        name = elf_strptr(elf, header.sh_link, symbol.st_name);
    return name && name[0] ? (struct destination){DESTINATION_IMPORT, intern_string(names, name)}
                           : (struct destination){.kind = DESTINATION_COMPUTED};
}

static void read_pe_imports(struct dynamic_links *links, const struct pe_file *pe, struct intern *names)
{
    pe_name_array imports = pe_imports(pe);
    array_each (import, &imports)
        remember(links, &links->slots, pe->base + import->address,
                 (struct destination){DESTINATION_IMPORT, intern_string(names, import->text)});
    array_free(&imports);
}

void dynamic_links_read(struct dynamic_links *links, const struct module *module, Elf *elf,
                        struct intern *names)
{
    links->has_sections = true;
    if (module->kind == MODULE_PE)
        read_pe_imports(links, &module->pe->file, names);
    span_array tables = {0};
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);) {
        uint64_t start = section.header.sh_addr, end = start + section.header.sh_size;
        if (elf_section_is_plt(&section))
            spans_add(&links->stubs, start, end, 0);
        else if (!strncmp(section.name, ".got", strlen(".got")))
            spans_add(&tables, start, end, 0);
    }
    spans_sort(&links->stubs);
    spans_sort(&tables);

    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);) {
        if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section.handle, NULL);
        GElf_Rela entry;
        for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
            if (spans_find(&tables, entry.r_offset))
                remember(links, &links->slots, entry.r_offset, relocated(elf, &section, &entry, names));
    }
    array_free(&tables);
}

static void read_sections(struct dynamic_links *links, const struct module *module, struct intern *names)
{
    if (links->has_sections || !module_is_readable(module))
        return;
    dynamic_links_read(links, module, module_borrow_elf(module), names);
    module_return_elf(module);
}

struct destination dynamic_links_slot(struct dynamic_links *links, const struct module *module,
                                      struct intern *names, uint64_t slot)
{
    read_sections(links, module, names);
    uint32_t number = map_get(&links->slots, slot);
    return number ? links->destinations.items[number - 1]
                  : (struct destination){.kind = DESTINATION_COMPUTED};
}

struct destination dynamic_links_follow(struct dynamic_links *links, const struct module *module,
                                        struct intern *names, uint64_t address)
{
    read_sections(links, module, names);
    if (module->kind != MODULE_PE && !spans_find(&links->stubs, address))
        return (struct destination){DESTINATION_ADDRESS, address};
    size_t available, at = 0;
    const uint8_t *code = module_bytes_at(module, address, &available);
    if (module->kind == MODULE_PE) { /* its stubs lie among its functions, and have no entry in .pdata */
        struct x86_instruction first = x86_decode(code, available, address);
        bool is_stub = first.action == X86_JUMP && first.operand == X86_THROUGH_SLOT &&
                       !function_bounds_search(module, NULL, address, &(uint64_t){0}, &(uint64_t){0});
        return is_stub ? dynamic_links_slot(links, module, names, first.value)
                       : (struct destination){DESTINATION_ADDRESS, address};
    }
    for (int i = 0; code && i < STUB_INSTRUCTIONS; i++) {
        struct x86_instruction instruction = x86_decode(code + at, available - at, address + at);
        if (instruction.action == X86_JUMP && instruction.operand == X86_THROUGH_SLOT)
            return dynamic_links_slot(links, module, names, instruction.value);
        at += instruction.length;
    }
    return (struct destination){.kind = DESTINATION_COMPUTED};
}

/* Where a name's bucket starts in the symbol table. 0 if it is empty, and 1 without a hash table. */
static size_t first_candidate(Elf *elf, const char *name, const uint32_t **chain, size_t *chain_length)
{
    struct elf_section section;
    Elf_Data *data =
        elf_file_find_section(elf, ".gnu.hash", &section) ? elf_getdata(section.handle, NULL) : NULL;
    if (!data || !data->d_buf || data->d_size < 4 * sizeof(uint32_t) ||
        (uintptr_t)data->d_buf % sizeof(uint32_t))
        return 1;
    const uint32_t *words = data->d_buf;
    size_t word_count = data->d_size / sizeof *words, bucket_count = words[0], first_hashed = words[1];
    size_t buckets = 4 + 2 * (size_t)words[2], chains = buckets + bucket_count;
    if (!bucket_count || chains > word_count)
        return 0;
    size_t first = words[buckets + elf_gnu_hash(name) % bucket_count];
    if (first < first_hashed || first - first_hashed >= word_count - chains)
        return 0;
    *chain = words + chains + (first - first_hashed);
    *chain_length = (size_t)(words + word_count - *chain);
    return first;
}

static struct destination find_export(Elf *elf, const char *name)
{
    struct elf_section table, section;
    Elf_Data *symbols =
        elf_file_find_section(elf, ".dynsym", &table) ? elf_getdata(table.handle, NULL) : NULL;
    Elf_Data *versions =
        elf_file_find_section(elf, ".gnu.version", &section) ? elf_getdata(section.handle, NULL) : NULL;
    const uint32_t *chain = NULL;
    size_t limit = SIZE_MAX, first = symbols ? first_candidate(elf, name, &chain, &limit) : 0;

    GElf_Sym symbol;
    for (size_t i = 0; first && i < limit && gelf_getsym(symbols, (int)(first + i), &symbol); i++) {
        const char *its_name = elf_strptr(elf, table.header.sh_link, symbol.st_name);
        GElf_Versym version = 0;
        if (versions)
            gelf_getversym(versions, (int)(first + i), &version);
        if (its_name && !strcmp(its_name, name) && symbol.st_shndx != SHN_UNDEF &&
            !(version & VERSION_HIDDEN))
            return (struct destination){GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC ? DESTINATION_IFUNC
                                                                                      : DESTINATION_ADDRESS,
                                        symbol.st_value};
        if (chain && chain[i] & 1) /* the last of its bucket */
            break;
    }
    return (struct destination){.kind = DESTINATION_NONE};
}

struct destination dynamic_links_export(struct dynamic_links *links, const struct module *module,
                                        const struct intern *names, uint32_t name)
{
    if (!map_get(&links->exports, name)) {
        Elf *elf = module_borrow_elf(module);
        remember(links, &links->exports, name,
                 module_is_readable(module) ? find_export(elf, intern_text(names, name))
                                            : (struct destination){.kind = DESTINATION_NONE});
        module_return_elf(module);
    }
    return links->destinations.items[map_get(&links->exports, name) - 1];
}

void dynamic_links_free(struct dynamic_links *links)
{
    array_free(&links->stubs);
    map_free(&links->slots);
    map_free(&links->exports);
    array_free(&links->destinations);
}

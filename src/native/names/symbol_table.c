#include "native/names/symbol_table.h"

#include "native/modules/elf_file.h"
#include "native/modules/module.h"
#include "native/names/symbol_name.h"
#include "native/pe/pe_names.h"

enum {
    VERSION_HIDDEN = 0x8000
};

static Elf_Data *symbol_versions(Elf *elf)
{
    struct elf_section section;
    return elf_file_find_section(elf, ".gnu.version", &section) ? elf_getdata(section.handle, NULL) : NULL;
}

static bool describe(Elf *elf, const GElf_Sym *entry, struct symbol *symbol)
{
    GElf_Shdr home;
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(elf, entry->st_shndx), &home) || !(home.sh_flags & SHF_ALLOC) ||
        entry->st_value - home.sh_addr >= home.sh_size)
        return false;

    int type = GELF_ST_TYPE(entry->st_info);
    /* Assembly often leaves out the type. Arm marks code and data with untyped "$x" and "$d". */
    bool is_label = type == STT_NOTYPE && (home.sh_flags & SHF_EXECINSTR) && !strchr("$.", symbol->name[0]);
    symbol->is_ifunc = type == STT_GNU_IFUNC;
    symbol->is_function = type == STT_FUNC || symbol->is_ifunc || is_label;
    symbol->address = entry->st_value;
    symbol->binding = GELF_ST_BIND(entry->st_info);
    symbol->size_is_guessed = symbol->is_function && !entry->st_size;
    symbol->size = symbol->size_is_guessed ? home.sh_addr + home.sh_size - entry->st_value : entry->st_size;
    return symbol->is_function || type == STT_OBJECT;
}

static void add_section(struct symbol_table *table, Elf *elf, const struct elf_section *section)
{
    bool is_dynamic = section->header.sh_type == SHT_DYNSYM;
    Elf_Data *data = elf_getdata(section->handle, NULL), *versions = is_dynamic ? symbol_versions(elf) : NULL;
    table->has_local_symbols |= !is_dynamic;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        struct symbol symbol = {.name = elf_strptr(elf, section->header.sh_link, entry.st_name)};
        if (!symbol.name || !symbol.name[0] || !describe(elf, &entry, &symbol))
            continue;
        GElf_Versym version = 0;
        if (versions)
            gelf_getversym(versions, i, &version);
        symbol.is_exported = is_dynamic && !(version & VERSION_HIDDEN);
        array_push(&table->symbols, symbol);
    }
}

void symbol_table_add(struct symbol_table *table, Elf *elf)
{
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);)
        if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
            add_section(table, elf, &section);
}

void symbol_table_add_go(struct symbol_table *table, const struct module *module)
{
    struct go_function function;
    for (uint32_t number = 0; number < module->go.count; number++)
        if (go_function_number(module, number, &function))
            array_push(&table->symbols,
                       (struct symbol){function.name, function.start, function.end - function.start,
                                       STB_LOCAL, .is_function = true});
}

/* Frees the names. */
static void add_pe_names(struct symbol_table *table, const struct pe_file *pe, pe_name_array names,
                         bool is_exported)
{
    struct intern *texts = &table->short_names;
    array_each (name, &names) {
        const struct pe_section *home = pe_section_at(pe, name->address);
        if (home)
            array_push(&table->symbols,
                       (struct symbol){
                           name->text ?: intern_text(texts, intern_string(texts, name->short_text)),
                           pe->base + name->address, home->memory_bytes - (name->address - home->address),
                           name->is_local ? STB_LOCAL : STB_GLOBAL, .is_function = true,
                           .is_exported = is_exported, .size_is_guessed = true});
        table->has_local_symbols |= name->is_local;
    }
    array_free(&names);
}

void symbol_table_add_pe(struct symbol_table *table, const struct module *module)
{
    const struct pe_file *pe = &module->pe->file;
    add_pe_names(table, pe, pe_coff_functions(pe), false);
    add_pe_names(table, pe, pe_exports(pe), true);
}

/* Negative when `a` is the better name. Weak ranks with global: libc's public names are often weak. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    const size_t keys[][2] = {
        {a->size_is_guessed, b->size_is_guessed},     {!a->is_exported, !b->is_exported},
        {strspn(a->name, "_"), strspn(b->name, "_")}, {a->binding == STB_LOCAL, b->binding == STB_LOCAL},
        {strlen(a->name), strlen(b->name)},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return strcmp(a->name, b->name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : compare_aliases(a, b);
}

void symbol_table_index(struct symbol_table *table)
{
    array_sort(&table->symbols, compare_symbols);
    uint64_t sized_until = 0;
    for (size_t i = 0, next; i < table->symbols.count; i = next) {
        const struct symbol *symbol = &table->symbols.items[i];
        for (next = i + 1;
             next < table->symbols.count && table->symbols.items[next].address == symbol->address;)
            next++;
        uint64_t end = symbol->address + symbol->size;
        if (symbol->size_is_guessed && symbol->address < sized_until)
            continue; /* a label inside a function */
        if (symbol->size_is_guessed && next < table->symbols.count)
            end = MIN(end, table->symbols.items[next].address);
        else if (!symbol->size_is_guessed)
            sized_until = MAX(sized_until, end);
        spans_add(symbol->is_function ? &table->functions : &table->variables, symbol->address, end, i);
    }
    spans_sort(&table->functions);
    spans_sort(&table->variables);
}

const struct symbol *symbol_table_function_at(const struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->functions, address);
    return span ? &table->symbols.items[span->value] : NULL;
}

const struct symbol *symbol_table_variable_at(const struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->variables, address);
    return span ? &table->symbols.items[span->value] : NULL;
}

const struct symbol *symbol_table_whole_of(const struct symbol_table *table, const struct symbol *fragment)
{
    size_t length = symbol_stem_length(fragment->name);
    array_each (symbol, &table->symbols) {
        if (strncmp(symbol->name, fragment->name, length) != 0 || symbol->name[length])
            continue;
        const struct symbol *whole = symbol_table_function_at(table, symbol->address);
        if (whole && whole->address == symbol->address)
            return whole;
    }
    return fragment;
}

void symbol_table_free(struct symbol_table *table)
{
    array_free(&table->symbols);
    array_free(&table->functions);
    array_free(&table->variables);
    intern_free(&table->short_names);
}

#include "target/preload/exports.h"

#include <stddef.h>

struct gnu_hash_header {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t bloom_words;
    uint32_t bloom_shift;
};

bool is_same_name(const char *first, const char *second)
{
    while (*first && *first == *second)
        first++, second++;
    return *first == *second;
}

uintptr_t dynamic_value(struct dynamic_section section, long tag)
{
    for (const ElfW(Dyn) *entry = section.entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *dynamic_table(struct dynamic_section section, long tag)
{
    uintptr_t address = dynamic_value(section, tag);
    /* The loader relocates the entries in place, except in a read-only section such as the vDSO's. */
    return (const void *)(address && address < section.load_bias ? address + section.load_bias : address);
}

static struct symbol_range gnu_hash_chain(const struct gnu_hash_header *header, const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const ElfW(Addr) *bloom = (const void *)(header + 1);
    size_t word_bits = 8 * sizeof *bloom;
    ElfW(Addr) word = bloom[hash / word_bits & (header->bloom_words - 1)];
    if (!(word >> hash % word_bits & word >> (hash >> header->bloom_shift) % word_bits & 1))
        return (struct symbol_range){0, 0};
    const uint32_t *buckets = (const uint32_t *)(bloom + header->bloom_words);
    const uint32_t *chains = buckets + header->bucket_count;
    uint32_t first = header->bucket_count ? buckets[hash % header->bucket_count] : 0;
    if (!first)
        return (struct symbol_range){0, 0};
    uint32_t last = first;
    while (!(chains[last - header->first_symbol] & 1))
        last++;
    return (struct symbol_range){first, last + 1};
}

struct symbol_range symbol_candidates(struct dynamic_section section, const char *name)
{
    const struct gnu_hash_header *gnu_hash = dynamic_table(section, DT_GNU_HASH);
    if (gnu_hash)
        return gnu_hash_chain(gnu_hash, name);
    /* The older table is too rare to be worth hashing for. Its second word counts the symbols. */
    const Elf_Symndx *hash = dynamic_table(section, DT_HASH);
    return (struct symbol_range){0, hash ? hash[1] : 0};
}

void *exported_function(struct dynamic_section section, const char *name)
{
    struct symbol_range range = symbol_candidates(section, name);
    if (range.first == range.end)
        return NULL;
    const ElfW(Sym) *symbols = dynamic_table(section, DT_SYMTAB);
    const char *names = dynamic_table(section, DT_STRTAB);
    if (!symbols || !names)
        return NULL;
    const ElfW(Versym) *versions = dynamic_table(section, DT_VERSYM);
    void *found = NULL;
    for (uint32_t i = range.first; i < range.end; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            !is_same_name(names + symbol->st_name, name))
            continue;
        found = (void *)(section.load_bias + symbol->st_value);
        if (!versions || !(versions[i] & NOT_DEFAULT_VERSION))
            break;
    }
    return found;
}

void *next_function_beside(const char *landmark, const char *name)
{
    bool is_past_hooks = false;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        struct dynamic_section section = {module->l_addr, module->l_ld};
        if (is_past_hooks && exported_function(section, landmark))
            return exported_function(section, name);
        is_past_hooks |= module->l_ld == _DYNAMIC;
    }
    return NULL;
}

#include "native/modules/rebuilt_sections.h"

#include <elf.h>

enum {
    MAX_SEGMENTS = 128,
    PAGE_BYTES = 4096,
};

struct rebuilding {
    byte_array *image;
    ARRAY(Elf64_Phdr) segments;
    uint64_t bias;
    ARRAY(Elf64_Shdr) sections;
    byte_array names;
};

/* Gives zeros for what lies outside the image. */
static bool read_at(const byte_array *image, uint64_t offset, void *into, size_t bytes)
{
    bool is_inside = offset <= image->count && bytes <= image->count - offset;
    if (is_inside)
        memcpy(into, image->items + offset, bytes);
    else
        memset(into, 0, bytes);
    return is_inside;
}

static uint32_t word_at(const byte_array *image, uint64_t offset)
{
    uint32_t word;
    read_at(image, offset, &word, sizeof word);
    return word;
}

static Elf64_Half add_section(struct rebuilding *rebuilding, const char *name, Elf64_Shdr header)
{
    header.sh_name = (Elf64_Word)rebuilding->names.count;
    bytes_append(&rebuilding->names, name, strlen(name) + 1);
    array_push(&rebuilding->sections, header);
    return (Elf64_Half)(rebuilding->sections.count - 1);
}

static void add_segment(struct rebuilding *rebuilding, const Elf64_Phdr *segment)
{
    Elf64_Shdr header = {.sh_flags = SHF_ALLOC,
                         .sh_addr = segment->p_vaddr,
                         .sh_offset = segment->p_offset,
                         .sh_size = segment->p_memsz};
    if (segment->p_type == PT_NOTE) {
        header.sh_type = SHT_NOTE;
        header.sh_addralign = segment->p_align;
        add_section(rebuilding, ".note", header);
    } else if (segment->p_type == PT_LOAD) {
        bool is_code = segment->p_flags & PF_X;
        header.sh_type = is_code ? SHT_PROGBITS : SHT_NOBITS;
        header.sh_flags |= is_code ? SHF_EXECINSTR : 0;
        add_section(rebuilding, is_code ? ".text" : ".data", header);
    }
}

static uint64_t tag_value(const struct rebuilding *rebuilding, Elf64_Sxword tag)
{
    array_each (segment, &rebuilding->segments) {
        Elf64_Dyn entry;
        for (uint64_t at = 0; segment->p_type == PT_DYNAMIC && at < segment->p_filesz &&
                              read_at(rebuilding->image, segment->p_offset + at, &entry, sizeof entry) &&
                              entry.d_tag != DT_NULL;
             at += sizeof entry)
            if (entry.d_tag == tag)
                return entry.d_un.d_val;
    }
    return 0;
}

/* The offset of the table that a tag points to, or 0. glibc adds the bias to these tags, and musl does not.
 */
static uint64_t table_offset(const struct rebuilding *rebuilding, Elf64_Sxword tag)
{
    uint64_t address = tag_value(rebuilding, tag);
    if (!address)
        return 0;
    address -= address >= rebuilding->bias ? rebuilding->bias : 0;
    array_each (segment, &rebuilding->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    return 0;
}

/* No tag holds the number. A GNU hash table ends with the chain of the last bucket that is in use. */
static uint64_t count_symbols(const struct rebuilding *rebuilding)
{
    const byte_array *image = rebuilding->image;
    const uint64_t word = sizeof(uint32_t);
    uint64_t table = table_offset(rebuilding, DT_HASH);
    if (table)
        return word_at(image, table + word);
    table = table_offset(rebuilding, DT_GNU_HASH);
    if (!table)
        return 0;
    uint64_t first_hashed = word_at(image, table + word), last = 0;
    uint64_t buckets = table + 4 * word + word_at(image, table + 2 * word) * sizeof(Elf64_Xword);
    uint64_t chains = buckets + word_at(image, table) * word;
    for (uint64_t at = buckets; at < MIN(chains, image->count); at += word)
        last = MAX(last, word_at(image, at));
    if (last < first_hashed)
        return 0;
    for (uint64_t at = chains + (last - first_hashed) * word; at < image->count && !(word_at(image, at) & 1);
         at += word)
        last++;
    return last + 1;
}

static Elf64_Half section_holding(const struct rebuilding *rebuilding, uint64_t address)
{
    array_each (section, &rebuilding->sections)
        if (section->sh_flags && section->sh_type != SHT_NOTE &&
            address - section->sh_addr < section->sh_size)
            return (Elf64_Half)(section - rebuilding->sections.items);
    return SHN_ABS;
}

static void add_symbols(struct rebuilding *rebuilding)
{
    byte_array *image = rebuilding->image;
    uint64_t symbols = table_offset(rebuilding, DT_SYMTAB), names = table_offset(rebuilding, DT_STRTAB),
             versions = table_offset(rebuilding, DT_VERSYM), count = count_symbols(rebuilding);
    if (!symbols || !names || symbols > image->count || count > (image->count - symbols) / sizeof(Elf64_Sym))
        return;
    for (uint64_t at = symbols; at < symbols + count * sizeof(Elf64_Sym); at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        read_at(image, at, &symbol, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
            symbol.st_shndx = section_holding(rebuilding, symbol.st_value);
        memcpy(image->items + at, &symbol, sizeof symbol);
    }
    Elf64_Half strings = add_section(
        rebuilding, ".dynstr",
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names, .sh_size = tag_value(rebuilding, DT_STRSZ)});
    add_section(rebuilding, ".dynsym",
                (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                             .sh_offset = symbols,
                             .sh_size = count * sizeof(Elf64_Sym),
                             .sh_link = strings,
                             .sh_entsize = sizeof(Elf64_Sym)});
    if (versions)
        add_section(rebuilding, ".gnu.version",
                    (Elf64_Shdr){.sh_type = SHT_GNU_versym,
                                 .sh_offset = versions,
                                 .sh_size = count * sizeof(Elf64_Versym)});
}

static void append_sections(struct rebuilding *rebuilding, Elf64_Ehdr *header)
{
    byte_array *image = rebuilding->image;
    header->e_shstrndx =
        add_section(rebuilding, ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = image->count});
    array_last(&rebuilding->sections)->sh_size = rebuilding->names.count;
    bytes_append(image, rebuilding->names.items, rebuilding->names.count);
    array_extend(image, roundup(image->count, sizeof(Elf64_Xword)));
    header->e_shoff = image->count;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = (Elf64_Half)rebuilding->sections.count;
    bytes_append(image, rebuilding->sections.items, rebuilding->sections.count * sizeof(Elf64_Shdr));
    memcpy(image->items, header, sizeof *header);
}

bool rebuild_sections(byte_array *image, uint64_t address)
{
    Elf64_Ehdr header;
    if (!read_at(image, 0, &header, sizeof header) || header.e_phnum > MAX_SEGMENTS)
        return false;
    struct rebuilding rebuilding = {.image = image};
    add_section(&rebuilding, "", (Elf64_Shdr){0});
    Elf64_Phdr segment;
    for (size_t i = 0;
         i < header.e_phnum && read_at(image, header.e_phoff + i * sizeof segment, &segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_LOAD && !rebuilding.bias && segment.p_offset < PAGE_BYTES)
            rebuilding.bias = address + segment.p_offset - segment.p_vaddr;
        array_push(&rebuilding.segments, segment);
        add_segment(&rebuilding, &segment);
    }
    add_symbols(&rebuilding);
    append_sections(&rebuilding, &header);
    array_free(&rebuilding.segments);
    array_free(&rebuilding.sections);
    array_free(&rebuilding.names);
    return true;
}

#include "native/pe/pe_file.h"

#include "os/memory_file.h"

/* Offsets from the signature. */
enum {
    MACHINE_AT = 4,
    SECTION_COUNT_AT = 6,
    SYMBOLS_AT = 12,
    SYMBOL_COUNT_AT = 16,
    OPTIONAL_BYTES_AT = 20,
    FLAGS_AT = 22,
    OPTIONAL_HEADER_AT = 24,
    BASE_AT = 48,
    IMAGE_BYTES_AT = 80,
    DIRECTORY_COUNT_AT = 132,
    DIRECTORIES_AT = 136,
};

enum {
    SIGNATURE_POINTER_AT = 0x3c,
    DOS_HEADER_BYTES = 0x40,
    MACHINE_X86_64 = 0x8664,
    MAGIC_64_BIT = 0x20b,
    FLAG_LIBRARY = 0x2000,
    EXPORT_DIRECTORY = 0,
    IMPORT_DIRECTORY = 1,
    EXCEPTION_DIRECTORY = 3,
    SECTION_HEADER_BYTES = 40,
    SECTOR_BYTES = 512,
    MAX_SECTIONS = 96, /* the loader's limit */
    MAX_STRING_BYTES = 4096,
    COMPARED_BYTES = 1024,
};

#define SECTION_EXECUTABLE UINT32_C(0x20000000)
#define SECTION_WRITABLE UINT32_C(0x80000000)

static const char wines_mark[] = "Wine builtin DLL";

static const char *string_in(const uint8_t *text, size_t available)
{
    return available && *text && memchr(text, 0, MIN(available, MAX_STRING_BYTES)) ? (const char *)text
                                                                                   : NULL;
}

const char *pe_coff_string(const struct pe_file *pe, uint64_t offset)
{
    offset += pe->symbols_offset + (uint64_t)pe->symbol_count * COFF_SYMBOL_BYTES;
    return pe->symbols_offset && offset < pe->length ? string_in(pe->bytes + offset, pe->length - offset)
                                                     : NULL;
}

static struct pe_section read_section(const struct pe_file *pe, const uint8_t *header)
{
    uint32_t stored_bytes = pe_u32(header + 16), flags = pe_u32(header + 36);
    struct pe_section section = {
        .address = pe_u32(header + 12),
        .memory_bytes = pe_u32(header + 8) ?: stored_bytes,
        .file_offset = (uint32_t)MIN(pe_u32(header + 20) / SECTOR_BYTES * SECTOR_BYTES, pe->length),
        .executable = flags & SECTION_EXECUTABLE,
        .writable = flags & SECTION_WRITABLE,
    };
    if (section.file_offset)
        section.file_bytes =
            (uint32_t)MIN(MIN(stored_bytes, section.memory_bytes), pe->length - section.file_offset);
    memcpy(section.name, header, COFF_NAME_BYTES);
    const char *long_name =
        section.name[0] == '/' ? pe_coff_string(pe, strtoul(section.name + 1, NULL, 10)) : NULL;
    if (long_name)
        snprintf(section.name, sizeof section.name, "%s", long_name);
    return section;
}

static struct pe_directory read_directory(const uint8_t *header, size_t header_bytes, size_t number)
{
    size_t at = DIRECTORIES_AT + 8 * number;
    return number < pe_u32(header + DIRECTORY_COUNT_AT) && at + 8 <= header_bytes
               ? (struct pe_directory){pe_u32(header + at), pe_u32(header + at + 4)}
               : (struct pe_directory){0};
}

bool pe_file_read(struct pe_file *pe, const uint8_t *bytes, size_t length)
{
    if (length < DOS_HEADER_BYTES + DIRECTORIES_AT || memcmp(bytes, "MZ", 2) != 0)
        return false;
    size_t start = pe_u32(bytes + SIGNATURE_POINTER_AT);
    if (start > length - DIRECTORIES_AT)
        return false;
    const uint8_t *header = bytes + start;
    size_t sections_at = OPTIONAL_HEADER_AT + (size_t)pe_u16(header + OPTIONAL_BYTES_AT);
    size_t section_count = pe_u16(header + SECTION_COUNT_AT);
    *pe = (struct pe_file){
        .bytes = bytes,
        .length = length,
        .base = pe_u64(header + BASE_AT),
        .image_bytes = pe_u32(header + IMAGE_BYTES_AT),
        .base_offset = start + BASE_AT,
        .header_bytes = start + sections_at + section_count * SECTION_HEADER_BYTES,
        .is_library = pe_u16(header + FLAGS_AT) & FLAG_LIBRARY,
        .is_wines = !memcmp(bytes + DOS_HEADER_BYTES, wines_mark, sizeof wines_mark),
    };
    if (memcmp(header, "PE\0", 4) != 0 || pe_u16(header + MACHINE_AT) != MACHINE_X86_64 ||
        pe_u16(header + OPTIONAL_HEADER_AT) != MAGIC_64_BIT || sections_at < DIRECTORIES_AT ||
        !section_count || section_count > MAX_SECTIONS || pe->header_bytes > length || pe->base >> 48)
        return false;

    pe->exports = read_directory(header, sections_at, EXPORT_DIRECTORY);
    pe->imports = read_directory(header, sections_at, IMPORT_DIRECTORY);
    pe->functions = read_directory(header, sections_at, EXCEPTION_DIRECTORY);
    uint32_t symbols_offset = pe_u32(header + SYMBOLS_AT), symbol_count = pe_u32(header + SYMBOL_COUNT_AT);
    if (symbols_offset && symbols_offset + (uint64_t)symbol_count * COFF_SYMBOL_BYTES <= length) {
        pe->symbols_offset = symbols_offset;
        pe->symbol_count = symbol_count;
    }
    for (size_t i = 0; i < section_count; i++)
        array_push(&pe->sections, read_section(pe, header + sections_at + i * SECTION_HEADER_BYTES));
    return true;
}

void pe_file_free(struct pe_file *pe)
{
    array_free(&pe->sections);
}

const struct pe_section *pe_section_at(const struct pe_file *pe, uint64_t address)
{
    array_each (section, &pe->sections)
        if (address - section->address < section->memory_bytes)
            return section;
    return NULL;
}

const uint8_t *pe_bytes_from(const struct pe_file *pe, uint64_t address, size_t *available)
{
    const struct pe_section *section = pe_section_at(pe, address);
    uint64_t offset = section ? address - section->address : 0;
    *available = section && offset < section->file_bytes ? section->file_bytes - offset : 0;
    return *available ? pe->bytes + section->file_offset + offset : NULL;
}

const uint8_t *pe_bytes(const struct pe_file *pe, uint64_t address, uint64_t length)
{
    size_t available;
    const uint8_t *bytes = pe_bytes_from(pe, address, &available);
    return length <= available ? bytes : NULL;
}

const char *pe_string(const struct pe_file *pe, uint64_t address)
{
    size_t available;
    const uint8_t *text = pe_bytes_from(pe, address, &available);
    return string_in(text, available);
}

bool pe_is_loaded_at(const struct pe_file *pe, int memory, uint64_t base)
{
    uint8_t loaded[COMPARED_BYTES];
    size_t bytes = MIN(pe->header_bytes, sizeof loaded);
    if (!memory_file_read(memory, base, loaded, bytes))
        return false;
    if (pe->base_offset + sizeof pe->base <= bytes) /* the loader puts in the true one */
        memcpy(loaded + pe->base_offset, pe->bytes + pe->base_offset, sizeof pe->base);
    if (memcmp(loaded, pe->bytes, bytes) != 0)
        return false;
    /* The header is mapped, so it follows a file that is overwritten in place. Sections mostly do not. */
    bytes = MIN(pe->functions.bytes, sizeof loaded);
    uint64_t last = (uint64_t)pe->functions.address + pe->functions.bytes - bytes;
    const uint8_t *stored = bytes ? pe_bytes(pe, last, bytes) : NULL;
    return !stored ||
           (memory_file_read(memory, base + last, loaded, bytes) && !memcmp(loaded, stored, bytes));
}

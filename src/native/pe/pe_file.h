/* The headers of a Windows program or DLL for x86-64. Any bytes at all are safe to pass. In this folder an
 * address counts from the image's base. */
#ifndef JUDDER_NATIVE_PE_PE_FILE_H
#define JUDDER_NATIVE_PE_PE_FILE_H

#include "base/memory.h"

struct pe_section {
    char name[24];
    uint32_t address, memory_bytes, file_offset, file_bytes;
    bool executable, writable;
};

struct pe_directory {
    uint32_t address, bytes;
};

struct pe_file {
    const uint8_t *bytes;
    size_t length;
    uint64_t base; /* as linked */
    uint32_t image_bytes;
    size_t base_offset, header_bytes;
    bool is_library;
    bool is_wines; /* it bears the mark of Wine's own build */
    ARRAY(struct pe_section) sections;
    struct pe_directory exports, imports, functions;
    uint32_t symbols_offset, symbol_count; /* COFF's, which lie inside the file */
};

/* The bytes must outlive it. On failure there is nothing to free. */
bool pe_file_read(struct pe_file *pe, const uint8_t *bytes, size_t length);
void pe_file_free(struct pe_file *pe);

const struct pe_section *pe_section_at(const struct pe_file *pe, uint64_t address);

/* The file's bytes from an address to the end of its section, or NULL. */
const uint8_t *pe_bytes_from(const struct pe_file *pe, uint64_t address, size_t *available);

/* NULL unless the file holds all of them. */
const uint8_t *pe_bytes(const struct pe_file *pe, uint64_t address, uint64_t length);

/* These give NULL for a string that is empty, endless or outside the file. */
const char *pe_string(const struct pe_file *pe, uint64_t address);
const char *pe_coff_string(const struct pe_file *pe, uint64_t offset);

/* Whether a process has this very build loaded at `base`. `memory` is from memory_file_open(). */
bool pe_is_loaded_at(const struct pe_file *pe, int memory, uint64_t base);

enum {
    COFF_SYMBOL_BYTES = 18,
    COFF_NAME_BYTES = 8,
};

static inline uint16_t pe_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t pe_u32(const uint8_t *at)
{
    return pe_u16(at) | (uint32_t)pe_u16(at + 2) << 16;
}

static inline uint64_t pe_u64(const uint8_t *at)
{
    return pe_u32(at) | (uint64_t)pe_u32(at + 4) << 32;
}

#endif

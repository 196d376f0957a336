/* The table of functions in .pdata, and their unwind information in .xdata. Stripping keeps both. */
#ifndef JUDDER_NATIVE_PE_PE_FUNCTIONS_H
#define JUDDER_NATIVE_PE_PE_FUNCTIONS_H

#include "native/pe/pe_file.h"

enum {
    PE_MAX_CHAIN = 32
};

/* A function, or a piece of one. A function that leaves the stack alone needs no entry. */
struct pe_entry {
    uint32_t start, end, info_address;
};

struct pe_unwind_info {
    uint8_t version, prologue_bytes;
    uint8_t frame_register, frame_offset; /* the latter in units of 16 bytes */
    const uint8_t *slots;                 /* of two bytes each */
    size_t slot_count;
    bool is_chained;
    struct pe_entry parent; /* whose whole prologue has run before this piece */
};

size_t pe_entry_count(const struct pe_file *pe);
struct pe_entry pe_entry_number(const struct pe_file *pe, size_t number);
bool pe_entry_at(const struct pe_file *pe, uint64_t address, struct pe_entry *out);
uint64_t pe_end_of_entry_before(const struct pe_file *pe, uint64_t address); /* 0 if there is none */
bool pe_read_unwind_info(const struct pe_file *pe, struct pe_entry entry, struct pe_unwind_info *out);

/* The entry at an address, widened by the pieces of its function that adjoin it. */
bool pe_bounds_at(const struct pe_file *pe, uint64_t address, uint64_t *start, uint64_t *end);

/* Where the function is entered that an address belongs to, whichever piece holds it. */
bool pe_function_start(const struct pe_file *pe, uint64_t address, uint64_t *start);

#endif

/* The bytes of call-frame information, for what libdw does not tell of them. */
#ifndef JUDDER_NATIVE_UNWIND_CFI_TABLE_H
#define JUDDER_NATIVE_UNWIND_CFI_TABLE_H

#include "native/modules/module.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    FORMAT_BITS = 0x0f, /* of a pointer's encoding */
    BASE_BITS = 0x70,
};

struct cfi_table {
    const unsigned char *ident;
    Elf_Data data;
    uint64_t address;
    bool is_eh_frame;
};

/* These three set a table's bytes. */
bool cfi_point_at(const struct module *module, uint64_t address, struct cfi_table *table);
bool cfi_find_eh_frame(const struct module *module, Elf *elf, struct cfi_table *table);
bool cfi_find_debug_frame(Elf *elf, struct cfi_table *table);

/* Finds the last function in .eh_frame_hdr that starts at or before `address`. Returns false unless there is
 * such an index in its usual form. */
bool cfi_look_up(const struct module *module, Elf *elf, uint64_t address, uint64_t *start,
                 uint64_t *fde_address);

uint8_t cfi_address_encoding(const struct cfi_table *table, const Dwarf_CIE *cie);

/* 0 for an encoding of no fixed size. */
size_t cfi_pointer_bytes(const struct cfi_table *table, uint8_t encoding);
bool cfi_read_pointer(const struct cfi_table *table, uint8_t encoding, const uint8_t **at, const uint8_t *end,
                      uint64_t *out);
uint64_t cfi_number_at(const struct cfi_table *table, size_t offset, uint8_t encoding);

#endif

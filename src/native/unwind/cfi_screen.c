#include "native/unwind/cfi_screen.h"

#include "base/bytes.h"

#include <ctype.h>

enum {
    REGISTER_LIMIT = 256,
    PRIMARY_BITS = 0xc0,
};

/* r: a register that gets a rule, n: any other number, b: a block, a: an address, or a count of bytes. */
static const char *const operands[UINT8_MAX + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_offset] = "n",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_register] = "rn",
    [DW_CFA_expression] = "rb",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_restore] = "",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_window_save] = "",
};

static void skip(struct cursor *from, size_t bytes)
{
    bytes = MIN(bytes, from->left);
    from->at += bytes;
    from->left -= bytes;
}

/* The bytes are read as libdw reads them, which gives up at an instruction that it does not know. */
static bool are_sane(struct cursor instructions, size_t address_bytes)
{
    for (const char *kinds = ""; kinds && instructions.left;) {
        uint8_t code = *instructions.at;
        skip(&instructions, 1);
        for (kinds = operands[code & PRIMARY_BITS ? code & PRIMARY_BITS : code]; kinds && *kinds; kinds++) {
            if (*kinds == 'a' || isdigit(*kinds)) {
                skip(&instructions, *kinds == 'a' ? address_bytes : (size_t)(*kinds - '0'));
                continue;
            }
            uint64_t number = cursor_get(&instructions);
            if (instructions.broken || (*kinds == 'r' && number >= REGISTER_LIMIT))
                return false;
            skip(&instructions, *kinds == 'b' ? number : 0);
        }
    }
    return true;
}

static int read_entry(struct cfi_table *table, Dwarf_Off offset, Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
    return offset < table->data.d_size
               ? dwarf_next_cfi(table->ident, &table->data, table->is_eh_frame, offset, next, entry)
               : 1;
}

static struct cursor between(const uint8_t *start, const uint8_t *end)
{
    return (struct cursor){start, start < end ? (size_t)(end - start) : 0, start > end};
}

bool cfi_entry_is_sane(struct cfi_table *table, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry, common;
    if (read_entry(table, offset, &(Dwarf_Off){0}, &entry))
        return false;
    if (dwarf_cfi_cie_p(&entry))
        return true; /* it counts with the functions that use it */
    if (read_entry(table, entry.fde.CIE_pointer, &(Dwarf_Off){0}, &common) || !dwarf_cfi_cie_p(&common))
        return false;
    size_t address_bytes = cfi_pointer_bytes(table, cfi_address_encoding(table, &common.cie));
    struct cursor own = between(entry.fde.start + 2 * address_bytes, entry.fde.end);
    if (common.cie.augmentation[0] == 'z')
        cursor_get_run(&own);
    return address_bytes && are_sane(own, address_bytes) &&
           are_sane(between(common.cie.initial_instructions, common.cie.initial_instructions_end),
                    address_bytes);
}

bool cfi_table_is_sane(struct cfi_table *table)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0; read_entry(table, offset, &next, &entry) <= 0 && next > offset;
         offset = next)
        if (!cfi_entry_is_sane(table, offset))
            return false;
    return true;
}

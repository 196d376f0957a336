/* Screens call-frame instructions before libdw runs them. It makes room for every register up to the highest
 * that they name, so one damaged number would cost 2 GB and a second for each address. */
#ifndef JUDDER_NATIVE_UNWIND_CFI_SCREEN_H
#define JUDDER_NATIVE_UNWIND_CFI_SCREEN_H

#include "native/unwind/cfi_table.h"

bool cfi_entry_is_sane(struct cfi_table *table, Dwarf_Off offset);
bool cfi_table_is_sane(struct cfi_table *table);

#endif

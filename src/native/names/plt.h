/* Names x86-64 PLT stubs, which have no symbols, after the relocation of the slot that they jump through. */
#ifndef JUDDER_NATIVE_NAMES_PLT_H
#define JUDDER_NATIVE_NAMES_PLT_H

#include "native/names/symbol_table.h"

/* The symbol that the stub at an address leads to, or NULL if there is no stub. Sets `*start` with it. */
const char *plt_target_at(Elf *elf, const struct symbol_table *symbols, uint64_t address, uint64_t *start);

#endif

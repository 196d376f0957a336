/* A module's call-frame information: .eh_frame, then .debug_frame. Reads no other debug section. */
#ifndef JUDDER_NATIVE_UNWIND_FRAME_TABLES_H
#define JUDDER_NATIVE_UNWIND_FRAME_TABLES_H

#include "native/modules/debug_file.h"

struct frame_tables;

/* Open and use the tables only during a loan from module_borrow_elf(). */
struct frame_tables *frame_tables_open(const struct module *module, const struct debug_options *options);
void frame_tables_close(struct frame_tables *tables);

/* The rules at an address, for the caller to free, or NULL. */
Dwarf_Frame *frame_tables_rules_at(struct frame_tables *tables, uint64_t address);

/* The bounds of the function around an address. */
bool frame_tables_function_at(struct frame_tables *tables, uint64_t address, uint64_t *start, uint64_t *end);

#endif

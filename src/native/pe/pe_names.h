/* The names in a PE file, apart from those in DWARF. */
#ifndef JUDDER_NATIVE_PE_PE_NAMES_H
#define JUDDER_NATIVE_PE_PE_NAMES_H

#include "native/pe/pe_file.h"

struct pe_name {
    uint32_t address;
    const char *text; /* in the file; NULL if it is in `short_text` */
    char short_text[COFF_NAME_BYTES + 1];
    bool is_local;
};

typedef ARRAY(struct pe_name) pe_name_array;

/* The caller frees each array. These two give only code. */
pe_name_array pe_coff_functions(const struct pe_file *pe);
pe_name_array pe_exports(const struct pe_file *pe);

/* Each with the address of the slot that the loader fills. */
pe_name_array pe_imports(const struct pe_file *pe);

#endif

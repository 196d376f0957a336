/* Reads and changes the words through which a loaded module reaches the functions of others. */
#ifndef JUDDER_TARGET_PRELOAD_REFERENCES_H
#define JUDDER_TARGET_PRELOAD_REFERENCES_H

#include "target/preload/modules.h"

struct reference {
    const struct dl_phdr_info *module;
    const char *name;
    const ElfW(Sym) * symbol;
    uint32_t symbol_index;
    void **word;
};

enum reference_table {
    DATA_REFERENCES, /* bound as the module is loaded */
    CALL_REFERENCES, /* may be bound at the first call, and until then lead into the module itself */
};

void references_visit(const struct dl_phdr_info *module, enum reference_table table,
                      void (*visit)(const struct reference *reference, void *context), void *context);

/* Call it before the module's code runs. May change errno. */
void reference_set(const struct reference *reference, void *value);

bool module_has_address(const struct dl_phdr_info *module, const void *address);

#endif

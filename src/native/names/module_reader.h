/* One thread's view of the names in modules. Each part of each module is loaded when first needed. */
#ifndef JUDDER_NATIVE_NAMES_MODULE_READER_H
#define JUDDER_NATIVE_NAMES_MODULE_READER_H

#include "native/modules/debug_file.h"
#include "native/modules/module_set.h"
#include "native/names/symbol_table.h"

struct module_reader {
    const struct module *module;
    const struct debug_options *options;
    Elf *elf;
    struct debug_file debug_file, shared_file;
    struct symbol_table symbols; /* not yet indexed by address */
    bool sought_dwarf;
    Dwarf *dwarf, *shared_dwarf;
};

struct module_readers {
    struct module_set *modules;
    enum module_user user;
    struct debug_options options;
    ARRAY(struct module_reader *) by_id;
};

/* `options` may be NULL. The result must not move once it is in use. */
struct module_readers module_readers_make(struct module_set *modules, enum module_user user,
                                          const struct debug_options *options);
void module_readers_free(struct module_readers *readers);

/* NULL unless the module is a readable ELF or PE file. */
struct module_reader *module_readers_get(struct module_readers *readers, uint32_t id);

/* NULL without .debug_info. */
Dwarf *module_reader_dwarf(struct module_reader *reader);

#endif

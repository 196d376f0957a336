/* Finds the symbols of each stripped module's very build, and names its functions from them. */
#ifndef JUDDER_IMPORT_SYMBOLS_SYMBOL_SOURCES_H
#define JUDDER_IMPORT_SYMBOLS_SYMBOL_SOURCES_H

#include "import/symbols/stripped_modules.h"

/* Appends the blocks that give the names, if there are any, and notes the outcome in each module. It fails if
 * one of the files in `options` belongs to no module. */
int symbol_sources_name(const struct capture *capture, stripped_modules *modules,
                        const struct debug_options *options, byte_array *blocks);

#endif

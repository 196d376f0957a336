/* Gives the functions of a capture that have no names those from symbols that were found later. */
#ifndef JUDDER_IMPORT_SYMBOLS_LATE_SYMBOLS_H
#define JUDDER_IMPORT_SYMBOLS_LATE_SYMBOLS_H

#include "import/symbols/stripped_modules.h"

/* Writes the capture with the names to `output`, or with NULL puts it in the place of `path` if it has gained
 * any. After a failure all files are as they were. Free `modules` after either outcome. */
int late_symbols_apply(const char *path, const char *output, const struct debug_options *options,
                       stripped_modules *modules);

#endif

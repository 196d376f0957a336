/* Makes the blocks that name a capture's stripped functions, by defining their sites and locations again. */
#ifndef JUDDER_IMPORT_SYMBOLS_RENAMING_H
#define JUDDER_IMPORT_SYMBOLS_RENAMING_H

#include "import/symbols/stripped_modules.h"
#include "native/names/symbolizer.h"

struct late_source {
    struct symbolizer *symbolizer;
    uint32_t module;
    bool has_code; /* which a debug file lacks */
};

struct renaming;

/* The blocks must stand after all the definitions of the capture. There are none if nothing gets a name. */
struct renaming *renaming_new(const struct capture *capture, byte_array *blocks);

/* Counts in `module` what it has named. */
void renaming_add(struct renaming *renaming, struct stripped_module *module, struct late_source source);
int renaming_finish(struct renaming *renaming);
void renaming_free(struct renaming *renaming);

#endif

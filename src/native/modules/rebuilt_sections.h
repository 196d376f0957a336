/* Section headers are not loaded. This makes up those that names need, from the segments and dynamic tags. */
#ifndef JUDDER_NATIVE_MODULES_REBUILT_SECTIONS_H
#define JUDDER_NATIVE_MODULES_REBUILT_SECTIONS_H

#include "base/bytes.h"

/* `image` holds a 64-bit file's segments at their offsets, or any other bytes. It was loaded at `address`. */
bool rebuild_sections(byte_array *image, uint64_t address);

#endif

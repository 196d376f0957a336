/* A PE file's table leaves out the functions that do not touch the stack, so their bounds come from the code.
 */
#ifndef JUDDER_NATIVE_NAMES_PE_LEAVES_H
#define JUDDER_NATIVE_NAMES_PE_LEAVES_H

#include "native/pe/pe_file.h"

/* Where the function around an address starts, or the address itself if that cannot be told. `known` is the
 * start of an earlier function, or 0. All three count from the image's base. */
uint64_t pe_leaf_start(const struct pe_file *pe, uint64_t known, uint64_t address);

#endif

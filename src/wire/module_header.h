/* Tells one build of a program or library from another, in memory and in a file alike. */
#ifndef JUDDER_WIRE_MODULE_HEADER_H
#define JUDDER_WIRE_MODULE_HEADER_H

#include "wire/control.h"

/* These hold the sizes of the segments and the build id, and no loader changes them. */
enum {
    WIRE_HEADER_BYTES = 1024
};

/* Never 0. */
static inline uint32_t wire_header_hash(const void *header)
{
    return wire_hash(header, WIRE_HEADER_BYTES) | 1;
}

#endif

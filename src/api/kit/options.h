/* Reads an options struct of any release. */
#ifndef JUDDER_API_KIT_OPTIONS_H
#define JUDDER_API_KIT_OPTIONS_H

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>

/* `given` starts with its own size, of at least `least`. What it lacks of the zeroed `known` stays zero. */
static inline int options_copy(void *known, size_t known_size, const void *given, size_t least)
{
    size_t size = given ? *(const size_t *)given : 0;
    if (size < least)
        return fail(-EINVAL, "set the options' size to sizeof their struct");
    for (size_t at = known_size; at < size; at++)
        if (((const char *)given)[at])
            return fail(-ENOTSUP, "these options need a newer judder than " JUDDER_VERSION);
    memcpy(known, given, MIN(size, known_size));
    memcpy(known, &known_size, sizeof known_size);
    return 0;
}

#endif

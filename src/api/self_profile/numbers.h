/* A program's own statistics as the bytes of a block. docs/internals/format.md describes them. */
#ifndef JUDDER_API_SELF_PROFILE_NUMBERS_H
#define JUDDER_API_SELF_PROFILE_NUMBERS_H

#include "base/bytes.h"
#include "judder-kit.h"

int numbers_encode(byte_array *to, const struct judder_stats *stats);

/* `query` says how the statistics are shown. */
int numbers_decode(struct judder_stats **out, const byte_array *bytes, const struct judder_query *query);

#endif

/* The part of a tree of statistics that a flame graph can show. */
#ifndef JUDDER_PICTURE_FLAME_H
#define JUDDER_PICTURE_FLAME_H

#include "base/json.h"
#include "stats/stats.h"

/* Writes the members that docs/routes.md gives for `flame`. */
void flame_write(const struct stats *stats, uint64_t root_id, size_t width, struct json *json);

#endif

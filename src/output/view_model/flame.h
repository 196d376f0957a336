/* The part of a tree of statistics that a flame graph can show. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_FLAME_H
#define JUDDER_OUTPUT_VIEW_MODEL_FLAME_H

#include "analysis/stats/stats.h"
#include "base/json.h"

/* Writes the members that docs/internals/routes.md gives for `flame`. */
void flame_write(const struct stats *stats, uint64_t root_id, size_t width, struct json *json);

#endif

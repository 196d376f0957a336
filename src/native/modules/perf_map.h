/* The names that a JIT compiler appends to /tmp/perf-PID.map, as lines of "START SIZE name".
 *
 * The lines carry no time, yet a JIT puts new code where old code was. So each look at the file notes between
 * which times its new lines were written. Any thread may use a map. */
#ifndef JUDDER_NATIVE_MODULES_PERF_MAP_H
#define JUDDER_NATIVE_MODULES_PERF_MAP_H

#include "native/modules/process_root.h"

struct perf_map;

/* `parent` is the map of the process that has just forked this one, or NULL. It must last as long. */
struct perf_map *perf_map_new(pid_t pid, const struct process_root *root, struct perf_map *parent);
void perf_map_free(struct perf_map *map);

/* Turns an address into a *place*, which stands for the code that was there at that time. */
uint64_t perf_map_place(struct perf_map *map, uint64_t address, int64_t time_ns);

/* The name, valid until the map is freed, or NULL. A mere address is the place of the first code there.
 * Sets `*start` with a name. */
const char *perf_map_name(struct perf_map *map, uint64_t place, uint64_t *start);

#endif

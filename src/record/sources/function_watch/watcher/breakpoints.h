/* Perf breakpoints on all threads of a process, which report to the rings and never stop anything. A forked
 * child inherits them, and so shares them with its parent until either calls exec. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_BREAKPOINTS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_BREAKPOINTS_H

#include "record/sources/function_watch/watcher/rings.h"
#include "record/sources/function_watch/watcher/search.h"

struct breakpoints;

/* Whether ptrace will be needed for a sighting. */
bool breakpoints_fall_short(const struct sighting *sighting);

/* These return 0 or a negative errno. Children that are forked from `*armed_ns` on inherit the breakpoints.
 * News needs no closing: it is wanted until the watcher ends. */
int breakpoints_open(pid_t pid, const struct sighting *sighting, struct breakpoints **out, int64_t *armed_ns);
int breakpoints_ask_for_news(pid_t pid);

/* The rest accept NULL. */
struct breakpoints *breakpoints_share(struct breakpoints *breakpoints);
void breakpoints_release(struct breakpoints *breakpoints);

/* Takes them from every process that shares them. */
void breakpoints_disarm(struct breakpoints *breakpoints);
bool breakpoints_are_armed(const struct breakpoints *breakpoints);

#endif

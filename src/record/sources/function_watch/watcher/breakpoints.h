/* Perf breakpoints on all threads of a process, which report to the rings and never stop anything. A forked
 * child inherits them, and so shares them with its parent until either calls exec. */
#ifndef JUDDER_WATCH_BREAKPOINTS_H
#define JUDDER_WATCH_BREAKPOINTS_H

#include "watch/rings.h"
#include "watch/search.h"

struct breakpoints;

/* These return 0 or a negative errno. News needs no closing: it is wanted until the watcher ends. */
int breakpoints_open(pid_t pid, const struct sighting *sighting, struct breakpoints **out);
int breakpoints_ask_for_news(pid_t pid);

/* The rest accept NULL. */
struct breakpoints *breakpoints_share(struct breakpoints *breakpoints);
void breakpoints_release(struct breakpoints *breakpoints);

/* Takes them from every process that shares them. */
void breakpoints_disarm(struct breakpoints *breakpoints);
bool breakpoints_are_armed(const struct breakpoints *breakpoints);

#endif

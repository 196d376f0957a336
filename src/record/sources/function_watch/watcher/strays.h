/* Without perf events, nothing tells of the processes that cannot ask for jumps. So we look for them. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STRAYS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STRAYS_H

/* Now and then, it adds the children of the known processes, and notes which need a search. */
void strays_look(void);

#endif

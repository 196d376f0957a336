/* Acts on what perf events and jumps report. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_SAMPLES_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_SAMPLES_H

/* Takes everything up to now. Call it before changing what a process is armed with. */
void samples_take(void);

#endif

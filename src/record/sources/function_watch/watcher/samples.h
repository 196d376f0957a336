/* Acts on what perf events report. */
#ifndef JUDDER_WATCH_SAMPLES_H
#define JUDDER_WATCH_SAMPLES_H

/* Takes everything up to now. Call it before changing what a process is armed with. */
void samples_take(void);

#endif

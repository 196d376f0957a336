/* The processes and threads of a Chrome trace, whose pids and tids may be numbers or any text. */
#ifndef JUDDER_IMPORT_CHROME_CHROME_THREADS_H
#define JUDDER_IMPORT_CHROME_CHROME_THREADS_H

#include "base/map.h"
#include "import/chrome/chrome_event.h"
#include "import/core/builder.h"

/* Set the builder and zero the rest. */
struct chrome_threads {
    struct builder *builder;
    struct map processes[2], tids[2]; /* serials, from a number or from a name */
    u32_array process_names;          /* these two are by serial */
    ARRAY(struct tid_use) tid_uses;
    struct map tracks; /* by both serials */
};

uint32_t chrome_threads_track(struct chrome_threads *threads, const struct chrome_event *event);

/* For a listed sample, which has no pid. The first gives what the second takes once all threads are known. */
uint32_t chrome_threads_tid(struct chrome_threads *threads, const struct chrome_event *event);
uint32_t chrome_threads_track_of_tid(struct chrome_threads *threads, uint32_t tid_number);

void chrome_threads_take_metadata(struct chrome_threads *threads, const struct chrome_event *event);

/* Gives every track the name of its process, and frees. */
void chrome_threads_finish(struct chrome_threads *threads);

#endif

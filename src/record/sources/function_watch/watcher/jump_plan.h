/* Works out the steps that bring a program's jumps in line with the functions that it has now. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_PLAN_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_PLAN_H

#include "record/sources/function_watch/watcher/search.h"
#include "wire/watcher.h"

enum {
    MAX_STEPS = 2 * SITE_COUNT + 4
};

struct jump_plan {
    struct watcher_step steps[MAX_STEPS];
    int fds[MAX_STEPS]; /* or -1; the caller closes them */
    size_t count;
    bool is_tentative;    /* steps may fail, so the program has to ask again */
    const char *obstacle; /* why the function has to be watched in another way */
};

/* `attempt` counts the requests on this occasion, from 0. */
void jump_plan_make(struct jump_plan *plan, pid_t pid, const struct watcher_request *request,
                    const struct sighting *sighting, unsigned attempt);

void jump_plan_add(struct jump_plan *plan, struct watcher_step step, int fd);

#endif

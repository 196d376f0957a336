/* Puts the Python frames that were read into the native stack that was copied a moment before. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_WEAVE_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_WEAVE_H

#include "record/runtimes/python/routes.h"

struct python_weaver {
    struct evaluators evaluators;
    struct routes routes;
    uint32_t collector_place, gil_place;
    bool waits_for_gil; /* in the present stack */
};

struct python_weaver python_weaver_of(const struct script_host *host);
enum weave_result python_weave(struct python_weaver *weaver, const struct python_reading *reading,
                               struct weaving *weaving);
void python_weaver_free(struct python_weaver *weaver);

#endif

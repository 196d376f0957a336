/* Remembers by which native functions a line of Python has called a Python function, as asyncio's tasks do.
 */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_ROUTES_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_ROUTES_H

#include "record/runtimes/python/evaluators.h"

/* Zeroed, it is empty. */
struct routes {
    struct map numbers; /* by the caller's place and the callee's code: a position in `all`, plus 1 */
    ARRAY(woven_frames) all;
};

/* In both of these, the caller is the frame before the callee. */
void routes_remember(struct routes *routes, const struct read_frame *callee, struct run run);

/* Gives the latest, which is valid until the next is remembered. */
bool routes_recall(const struct routes *routes, const struct read_frame *callee, struct run *run);

void routes_free(struct routes *routes);

#endif

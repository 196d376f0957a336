/* Tells which calls at a location happen whenever their caller runs. Samples miss a cheap function, and this
 * shows that it ran nevertheless. */
#ifndef JUDDER_SYMBOLS_CERTAINTY_H
#define JUDDER_SYMBOLS_CERTAINTY_H

#include "base/map.h"
#include "symbols/module_reader.h"
#include "symbols/x86_flow.h"

/* What is known of one module's functions. Zeroed, it is empty. */
struct certainty {
    struct map numbers; /* by a function's start */
    ARRAY(struct flow) flows;
};

enum certainty_verdict {
    CERTAINTY_UNKNOWN,
    CERTAINTY_ALWAYS,   /* for a function's start: it always makes its one tail call */
    CERTAINTY_DISPATCH, /* the call is always made, but through a pointer, so to any function */
    CERTAINTY_DECIDED,  /* by the instruction at `*decider`, which always runs */
};

enum certainty_verdict certainty_at(struct certainty *certainty, const struct module_reader *reader,
                                    uint64_t address, uint64_t *decider);
void certainty_free(struct certainty *certainty);

#endif

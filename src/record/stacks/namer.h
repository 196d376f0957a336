/* Names locations on a thread of its own, so that loading debug information never delays sampling. */
#ifndef JUDDER_RECORD_STACKS_NAMER_H
#define JUDDER_RECORD_STACKS_NAMER_H

#include "record/sources/sampler/sample_batch.h"

struct namer;

struct namer *namer_start(struct module_set *modules, const struct debug_options *options);

/* `label`, if not NULL, is the name unless a variable lies at `place`. It lasts as long as the namer. */
void namer_ask(struct namer *namer, uint32_t location, struct module_location place, const char *label);

/* For the start of a function. The answer comes apart from the locations. */
void namer_ask_for_source(struct namer *namer, uint32_t tag, struct module_location start);
bool namer_take_source(struct namer *namer, struct found_source *out);

/* Swaps the locations and functions that are ready into `samples`. */
void namer_take(struct namer *namer, struct sample_batch *batch);

/* Waits until all that was asked is ready. Only this thread may ask afterwards, and is answered at once. */
void namer_finish(struct namer *namer);
void namer_free(struct namer *namer);

#endif

/* Puts what is known of a function without a name into the capture. */
#ifndef JUDDER_RECORD_STACKS_WRITE_FACTS_H
#define JUDDER_RECORD_STACKS_WRITE_FACTS_H

#include "capture/write/writer.h"
#include "native/names/symbolizer.h"

/* Writes the strings, and returns their ids for the function's site. NULL gives zeros. */
struct code_facts write_code_facts(struct writer *writer, const struct unnamed_function *function);

#endif

/* Turns a place in code into places in scripts: several, where functions were inlined. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_PLACES_H
#define JUDDER_RECORD_RUNTIMES_V8_PLACES_H

#include "native/modules/script_places.h"
#include "record/runtimes/v8/code.h"

enum {
    V8_UNKNOWN_OFFSET = INT32_MIN
};

struct v8_spot {
    int32_t offset;         /* in the code */
    bool is_return_address; /* rather than the instruction that is running */
};

/* Appends them, outermost first. Returns false if inlined functions may be missing after those. */
bool v8_places_at(const struct v8_layout *layout, const struct v8_code *code, struct v8_spot spot,
                  struct script_places *places, u32_array *into);

#endif

/* Tells a function's name, its source file and its messages apart among the strings that it refers to. */
#ifndef JUDDER_NATIVE_NAMES_STRING_HINTS_H
#define JUDDER_NATIVE_NAMES_STRING_HINTS_H

#include "native/names/hints.h"

/* Sets the strings and the own name, which go into `texts`. */
void string_hints_choose(const struct code_references *references, struct intern *texts, struct hints *out);

/* Whether it is given a source file and a line, as the failure of an assertion or an error macro is. */
bool call_is_check(const struct code_call *call);

/* The different texts with the highest scores, of which the earlier wins a tie. Zeroed, it is empty. */
struct best_texts {
    const char *texts[HINT_COUNT];
    int64_t scores[HINT_COUNT];
    size_t count;
};

void best_texts_offer(struct best_texts *best, const char *text, int64_t score);

#endif

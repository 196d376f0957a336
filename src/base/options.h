/* Options that are set from text. Their tables also give the help, the manual and the shells' completions. */
#ifndef JUDDER_BASE_OPTIONS_H
#define JUDDER_BASE_OPTIONS_H

#include "base/memory.h"

typedef ARRAY(char *) string_array;

enum option_type {
    OPTION_SETTER,
    OPTION_FLAG,
    OPTION_BITS,
    OPTION_TEXT,
    OPTION_BORROWED_TEXT,
    OPTION_LIST,
    OPTION_NUMBER,
    OPTION_POSITIVE_DURATION,
    OPTION_CHOICE,
};

/* A table sets the members of one struct, its target, and ends with a row of zeros. Each row either names a
 * function in `set` or has one of the STORE macros. */
struct option_spec {
    const char *name;
    const char *value; /* its placeholder, which tells a shell what to complete; NULL for a flag */
    const char *meaning;
    unsigned groups;            /* bits by which a table's users pick rows */
    char letter;                /* of its short form, or 0 */
    const char *const *choices; /* the words to offer for its value, ending with NULL */

    /* A failure's message leaves out the option's name. */
    int (*set)(void *target, const char *value);

    enum option_type type;
    size_t offset; /* in the target, of the member to store in or of what `set` gets */
    uint64_t bits, least, most;
};

/* It does not compile if the member has another type. */
#define STORE(option_type, tag, member, member_type)                                 \
    .type = (option_type), .offset = _Generic(((struct tag *)0)->member, member_type \
                                              : offsetof(struct tag, member))

#define STORE_FLAG(tag, member) STORE(OPTION_FLAG, tag, member, bool)
#define STORE_BITS(tag, member, mask) STORE(OPTION_BITS, tag, member, uint64_t), .bits = (mask)
#define STORE_TEXT(tag, member) STORE(OPTION_TEXT, tag, member, char *)
#define STORE_BORROWED_TEXT(tag, member) STORE(OPTION_BORROWED_TEXT, tag, member, const char *)
#define STORE_LIST(tag, member) STORE(OPTION_LIST, tag, member, string_array)
#define STORE_NUMBER(tag, member, from, to) \
    STORE(OPTION_NUMBER, tag, member, uint64_t), .least = (from), .most = (to)
#define STORE_POSITIVE_DURATION(tag, member) STORE(OPTION_POSITIVE_DURATION, tag, member, int64_t)
/* The member is an enum, and gets the word's position. */
#define STORE_CHOICE(tag, member, words) STORE(OPTION_CHOICE, tag, member, unsigned), .choices = (words)

/* NULL if the table has none of that name. */
const struct option_spec *option_find(const struct option_spec *table, const char *name);

/* A flag ignores the value. A failure's message names the option. */
int option_set(const struct option_spec *option, void *target, const char *value);

#endif

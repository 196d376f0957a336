/* A piece of the input, which is not zero-terminated. */
#ifndef JUDDER_IMPORT_CORE_CHARS_H
#define JUDDER_IMPORT_CORE_CHARS_H

#include "base/memory.h"

struct chars {
    const char *at;
    size_t length;
};

/* The arguments of "%.*s", for quoting in a message. */
#define QUOTED(chars) (int)MIN((chars).length, 60), ((chars).at ? (chars).at : "")

static inline struct chars chars_of(const char *text)
{
    return (struct chars){text, strlen(text)};
}

static inline bool chars_start_with(struct chars chars, const char *start)
{
    return chars.length >= strlen(start) && !memcmp(chars.at, start, strlen(start));
}

static inline bool chars_are(struct chars chars, const char *text)
{
    return chars.length == strlen(text) && !memcmp(chars.at, text, chars.length);
}

static inline bool chars_equal(struct chars a, struct chars b)
{
    return a.length == b.length && (!a.length || (*a.at == *b.at && !memcmp(a.at, b.at, a.length)));
}

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

static inline struct chars chars_trim(struct chars chars)
{
    while (chars.length && is_blank(chars.at[chars.length - 1]))
        chars.length--;
    while (chars.length && is_blank(*chars.at))
        chars = (struct chars){chars.at + 1, chars.length - 1};
    return chars;
}

/* Returns what stands before the first separator, or all, and leaves what follows it in `rest`. */
static inline struct chars chars_split(struct chars *rest, char separator)
{
    const char *found = rest->length ? memchr(rest->at, separator, rest->length) : NULL;
    struct chars first = {rest->at, found ? (size_t)(found - rest->at) : rest->length};
    *rest = found ? (struct chars){found + 1, rest->length - first.length - 1} : (struct chars){rest->at, 0};
    return first;
}

#endif

#ifndef PRESENT_CHECK_H
#define PRESENT_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), exit(1)))

static inline int is(const char *word, const char *wanted)
{
    return !strcmp(word, wanted);
}

#endif

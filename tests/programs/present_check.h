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

/* With PRESENT_PACED set, answers each byte of the input, and ends the program with that. */
static inline int await_turn(void)
{
    static int has_turn;
    if (!getenv("PRESENT_PACED"))
        return 1;
    putchar(has_turn ? '.' : '!');
    fflush(stdout);
    has_turn = getchar();
    if (has_turn == EOF)
        _Exit(0);
    return has_turn;
}

#endif

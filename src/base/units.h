/* Durations, sizes and counts, as users type and read them. */
#ifndef JUDDER_BASE_UNITS_H
#define JUDDER_BASE_UNITS_H

#include <stdint.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

/* Returned by value, so that several can stand in one printf. */
struct spelled {
    char text[32];
};

int parse_duration(const char *text, int64_t *out_ns);
int parse_positive_duration(const char *text, int64_t *out_ns);
int parse_size(const char *text, uint64_t *out_bytes);
int parse_whole_number(const char *text, uint64_t least, uint64_t most, uint64_t *out);

/* `choices` ends with NULL. */
int parse_choice(const char *text, const char *const *choices, int *out);

struct spelled spell_duration(int64_t ns);  /* "16.7 ms" */
struct spelled spell_size(uint64_t bytes);  /* "1.20 MB" */
struct spelled spell_count(uint64_t count); /* "1,570" */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

int64_t monotonic_ns(void);

#endif

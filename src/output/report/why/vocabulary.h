/* The words for kinds, activities and languages, and the remedies that are well known. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_VOCABULARY_H
#define JUDDER_OUTPUT_REPORT_WHY_VOCABULARY_H

#include "analysis/why/why.h"

extern const char *const cause_kind_names[CAUSE_KINDS];

struct activity_words {
    const char *key, *title, *doing, *remedy;
};

/* These give NULL where there is none. */
const struct activity_words *activity_of(const struct culprit *culprit);
const char *script_language_of(const struct why *why, const struct culprit *culprit);
const char *remedy_for(const struct why *why, const struct cause *cause);

static inline bool culprit_awaits_gil(const struct why *why, const struct culprit *culprit)
{
    return culprit->state == TIME_BLOCKED && path_has_role(&why->paths, culprit->leaf, ROLE_GIL);
}

/* A wait for a driver's thread is the activity of that thread. */
const struct activity_words *activity_of_cause(const struct why *why, const struct cause *cause);

#endif

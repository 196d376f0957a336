/* What a check says of one rule. */
#ifndef JUDDER_ANALYSIS_CHECK_FINDING_H
#define JUDDER_ANALYSIS_CHECK_FINDING_H

#include "base/memory.h"
#include "base/units.h"

/* From the best to the worst. */
enum verdict {
    VERDICT_PASS,
    VERDICT_INCONCLUSIVE,
    VERDICT_FAIL,
};

/* As the command exits with it. */
static inline int verdict_status(enum verdict verdict)
{
    return verdict == VERDICT_FAIL ? 1 : verdict == VERDICT_INCONCLUSIVE ? 3 : 0;
}

enum finding_unit {
    IN_NO_UNIT,
    IN_NS,
    IN_BYTES,
    IN_NUMBERS,
};

struct finding_of_check {
    enum verdict verdict;
    char *rule;
    char *name; /* empty unless it is about a zone or function */
    char *detail;
    enum finding_unit unit;
    double value, limit, baseline, percent; /* NAN where there is none */
    size_t frame;                           /* the number of the worst, or SIZE_MAX */
};

typedef ARRAY(struct finding_of_check) finding_array;

/* Adds one without numbers. */
__attribute__((format(printf, 5, 6))) struct finding_of_check *finding_add(finding_array *findings,
                                                                           enum verdict verdict,
                                                                           const char *rule, const char *name,
                                                                           const char *format, ...);

/* Continues the detail. */
__attribute__((format(printf, 2, 3))) void finding_append(struct finding_of_check *finding,
                                                          const char *format, ...);

/* The worst of them. */
enum verdict findings_verdict(const finding_array *findings);
void findings_free(finding_array *findings);

struct spelled spell_in_unit(double value, enum finding_unit unit);

#endif

/* Tries each facility that recording rests on, and changes nothing. */
#ifndef JUDDER_RECORD_DOCTOR_DOCTOR_H
#define JUDDER_RECORD_DOCTOR_DOCTOR_H

#include "base/memory.h"

enum health {
    HEALTH_OK,
    HEALTH_REDUCED,
    HEALTH_MISSING,
};

struct diagnosis {
    const char *name;
    enum health health;
    char *finding;
    const char *remedy; /* or NULL */
};
typedef ARRAY(struct diagnosis) diagnosis_array;

void doctor_examine(diagnosis_array *diagnoses);
void diagnoses_free(diagnosis_array *diagnoses);

#endif

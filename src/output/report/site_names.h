/* Puts the causes of one spike into words. */
#ifndef JUDDER_REPORT_WHY_CAUSES_H
#define JUDDER_REPORT_WHY_CAUSES_H

#include "analysis/why.h"
#include "report/report.h"

enum {
    NAME_COLUMNS = 72 /* a C++ or Rust name can fill a screen */
};

extern const char *const cause_kind_names[CAUSE_KINDS];

/* The function, else the zone. Never NULL: where nothing can be named, it says so. */
const char *culprit_name(const struct why *why, const struct culprit *culprit);
void culprit_path(const struct why *why, const struct culprit *culprit, name_array *names);

/* Like text_fit(), but template arguments and parameters go first. */
char *name_fit(const char *name, size_t columns);

/* "name (file.c:12)", for the caller to free. */
char *site_spell(const struct capture *capture, struct site site);

void write_causes(struct report *report, const struct why *why, const struct spike *spike, size_t limit);

#endif

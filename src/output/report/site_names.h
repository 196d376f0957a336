/* Fits the names of functions into a line. */
#ifndef JUDDER_OUTPUT_REPORT_SITE_NAMES_H
#define JUDDER_OUTPUT_REPORT_SITE_NAMES_H

#include "capture/read/reader.h"

enum {
    NAME_COLUMNS = 72 /* a C++ or Rust name can fill a screen */
};

/* Like text_fit(), but template arguments and parameters go first. */
char *name_fit(const char *name, size_t columns);
void name_put(FILE *to, const char *name, size_t columns);

/* "name (file.c:12)", for the caller to free. */
char *site_spell(const struct capture *capture, struct site site);

#endif

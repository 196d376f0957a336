/* Files that nobody sees until they are whole. */
#ifndef JUDDER_IMPORT_CORE_OUTPUT_H
#define JUDDER_IMPORT_CORE_OUTPUT_H

#include "capture/write/draft.h"
#include "capture/write/earlier_file.h"

#include <stdio.h>

/* The descriptor of a file without a name in $TMPDIR, or a negative errno. */
int temporary_file(void);

struct output {
    FILE *file;
    const char *path;
    struct export_test test;
    struct draft draft; /* closed for a pipe or a device, which is written directly */
};

/* The path "-" is standard output. Only a capture, or an export that passes the test if there is one, is
 * replaced. */
int output_open(struct output *output, const char *path, bool is_private, struct export_test test);

/* Puts the file in its place, unless `rc` or a write failed: then an earlier file stays as it was. Returns
 * the failure or 0. */
int output_close(struct output *output, int rc);

#endif

/* Files that nobody sees until they are whole. */
#ifndef JUDDER_FORMATS_OUTPUT_H
#define JUDDER_FORMATS_OUTPUT_H

#include <stdio.h>

/* The descriptor of a file without a name in $TMPDIR, or a negative errno. */
int temporary_file(void);

struct output {
    FILE *file;
    const char *path;
    char *target, *draft; /* NULL for a pipe or a device, which is written directly */
};

/* The path "-" is standard output. */
int output_open(struct output *output, const char *path);

/* Puts the file in its place, unless `rc` or a write failed: then an earlier file stays as it was. Returns
 * the failure or 0. */
int output_close(struct output *output, int rc);

#endif

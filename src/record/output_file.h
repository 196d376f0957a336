/* The file that a recording goes to. An earlier one is only given up once the program is known to run. */
#ifndef JUDDER_RECORD_OUTPUT_FILE_H
#define JUDDER_RECORD_OUTPUT_FILE_H

#include "capture/write/draft.h"

struct output_file {
    const char *path;
    int fd;                 /* until the start, that of the earlier file */
    struct draft successor; /* of an earlier capture */
    bool is_new, is_started;
    bool has_name; /* it is a regular file in some folder */
};

/* One that `is_compacted` is read back, and replaced. */
int output_file_open(struct output_file *file, const char *path, bool is_compacted);

/* After this the file is empty and private, and an earlier capture is NAME.old. */
int output_file_start(struct output_file *file);

/* Fails with -ESTALE if the file that `fd` has open was deleted, or had another renamed over it. */
int output_file_check_kept(int fd, const char *path);

/* Removes a new file that was never started. It may be called more than once. */
int output_file_close(struct output_file *file);

#endif

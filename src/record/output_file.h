/* The file that a recording goes to. An earlier one is only given up once the program is known to run. */
#ifndef JUDDER_RECORD_OUTPUT_FILE_H
#define JUDDER_RECORD_OUTPUT_FILE_H

#include <stdbool.h>

struct output_file {
    const char *path;
    int fd;
    bool is_new, is_started;
};

/* One that `is_compacted` is read back, and replaced. */
int output_file_open(struct output_file *file, const char *path, bool is_compacted);

/* Empties it. */
int output_file_start(struct output_file *file);

/* Removes a new file that was never started. */
int output_file_close(struct output_file *file);

#endif

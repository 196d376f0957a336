/* A file that is written out of sight, and then takes another's place in one step. */
#ifndef JUDDER_CAPTURE_WRITE_DRAFT_H
#define JUDDER_CAPTURE_WRITE_DRAFT_H

#include <stdbool.h>
#include <sys/stat.h>

/* For whatever holds a command line, in which passwords and keys are common. */
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

/* Zeroed, it is closed. */
struct draft {
    int fd;       /* locked, as a recorder's file is */
    char *target; /* with its symbolic links resolved */
    char *name;
    bool has_name;
};

/* These two return 0, or -1 with errno set. Close the draft after either outcome. */
int draft_open(struct draft *draft, const char *path, mode_t mode);
int draft_publish(struct draft *draft);

/* Nothing remains of one that was not published. */
void draft_close(struct draft *draft);

/* Moves a descriptor out of the way of warnings, since a launcher may start us with standard error closed. */
int above_standard_error(int fd);

bool is_file_at(int fd, const char *path);

#endif

/* Memory as the kernel reports it, in a perf MMAP2 record or a line of /proc/PID/maps. */
#ifndef JUDDER_NATIVE_MODULES_MAPPING_H
#define JUDDER_NATIVE_MODULES_MAPPING_H

#include "base/memory.h"

struct mapping {
    uint64_t start, length, file_offset; /* a length of 0: only the file is known */
    uint32_t device_major, device_minor;
    uint64_t inode;       /* 0: unknown, so the path is trusted */
    const char *path;     /* as reported: "//anon", "[vdso]" and " (deleted)" are understood */
    int64_t time_ns;      /* when it was made; 0: it is there now */
    uint32_t header_hash; /* what wire_header_hash() gave in the process; 0: unknown */
    bool is_data;         /* not executable */
};

bool mapping_is_anonymous(const struct mapping *mapping);
bool mapping_is_deleted(const struct mapping *mapping);
bool mappings_share_file(const struct mapping *a, const struct mapping *b);

/* The path without the kernel's " (deleted)", for the caller to free. */
char *mapping_file_path(const struct mapping *mapping);

/* Takes a whole line, unless it is of memory that is not executable. */
bool mapping_parse_executable(char *line, struct mapping *out);

/* Takes the device, inode and path from that part of such a line. */
bool mapping_parse_file(const char *text, struct mapping *out);

/* All that a process has mapped, in address order. */
struct mapping_list {
    ARRAY(struct mapping) all;
    char *text;
};

/* `task` is any thread that has not ended. Returns 0 or a negative errno, and sets no message. */
int mapping_list_read(pid_t task, struct mapping_list *out);
void mapping_list_free(struct mapping_list *list);

#endif

/* Executable memory as the kernel reports it, in a perf MMAP2 record or a line of /proc/PID/maps. */
#ifndef JUDDER_SYMBOLS_MAPPING_H
#define JUDDER_SYMBOLS_MAPPING_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uint64_t start, length, file_offset;
    uint32_t device_major, device_minor;
    uint64_t inode;   /* 0: unknown, so the path is trusted */
    const char *path; /* as reported: "//anon", "[vdso]" and " (deleted)" are understood */
};

/* Takes a whole line, unless it is of memory that is not executable. */
bool mapping_parse_executable(char *line, struct mapping *out);

/* Takes the device, inode and path from that part of such a line. */
bool mapping_parse_file(const char *text, struct mapping *out);

#endif

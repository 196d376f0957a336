/* The line that counts what has been recorded so far. */
#ifndef JUDDER_APP_CLI_PROGRESS_LINE_H
#define JUDDER_APP_CLI_PROGRESS_LINE_H

#include <judder-kit.h>
#include <stdbool.h>

struct progress_line {
    bool is_wanted, is_shown;
    int64_t next_ns;
};

/* There is no telling what a program has put on the cursor's line. So the line is drawn only on a terminal
 * that the program does not use, which rules out every launch. */
struct progress_line progress_line_for(const struct judder_record_options *options);

void progress_line_show(struct progress_line *line, const struct judder_progress *progress);
void progress_line_erase(struct progress_line *line);

#endif

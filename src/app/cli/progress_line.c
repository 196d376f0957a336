#include "app/cli/progress_line.h"

#include "base/units.h"
#include "record/launch/process_search.h"

#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_NS (250 * MILLISECOND_NS)
#define ERASE_LINE "\r\033[K"

static bool may_use_terminal(pid_t pid)
{
    struct stat terminal, stream;
    bool may = fstat(STDERR_FILENO, &terminal) || getsid(pid) == getsid(0);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !may; fd++) {
        char path[48];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
        /* sudo relays a terminal of its own to the user's. */
        may =
            !stat(path, &stream) && S_ISCHR(stream.st_mode) &&
            (stream.st_rdev == terminal.st_rdev || (getenv("SUDO_UID") && stream.st_dev == terminal.st_dev));
    }
    return may;
}

struct progress_line progress_line_for(const struct judder_record_options *options)
{
    pid_t pid;
    return (struct progress_line){options->process && isatty(STDERR_FILENO) &&
                                      process_search(options->process, &pid) >= 0 && !may_use_terminal(pid),
                                  .next_ns = PERIOD_NS};
}

void progress_line_show(struct progress_line *line, const struct judder_progress *progress)
{
    /* A background job that writes to its terminal may be stopped for it. */
    if (!line->is_wanted || progress->elapsed_ns < line->next_ns || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    line->next_ns = progress->elapsed_ns + PERIOD_NS;
    line->is_shown = true;
    fprintf(stderr, ERASE_LINE "judder: %.1f s, %s marks, %s zones, %s samples, %s%s\r",
            (double)progress->elapsed_ns / SECOND_NS, spell_count(progress->marks).text,
            spell_count(progress->zones).text, spell_count(progress->samples).text,
            spell_size(progress->file_bytes).text, progress->dropped_events ? ", dropping" : "");
}

void progress_line_erase(struct progress_line *line)
{
    if (line->is_shown && tcgetpgrp(STDERR_FILENO) == getpgrp())
        fputs(ERASE_LINE, stderr);
    line->is_shown = false;
}

/* Opens the files that a command names, with warnings and progress on standard error. */
#include "app/cli/commands.h"
#include "base/text.h"
#include "base/units.h"
#include "import/core/import.h"

#include <unistd.h>

struct progress {
    bool is_terminal, is_on_screen;
    int64_t next_ns;
};

static void clear(struct progress *progress)
{
    if (progress && progress->is_on_screen) {
        fputs("\r\033[K", stderr);
        progress->is_on_screen = false;
    }
}

void print_warning(void *progress, const char *message)
{
    clear(progress);
    char *escaped = text_escape(message);
    fprintf(stderr, "judder: warning: %s\n", escaped);
    free(escaped);
}

/* A terminal gets one line that changes, and a log a line now and then. */
static void show_progress(void *context, const struct judder_open_progress *now)
{
    struct progress *progress = context;
    if (monotonic_ns() < progress->next_ns)
        return;
    progress->next_ns = monotonic_ns() + (progress->is_terminal ? 100 * MILLISECOND_NS : 5 * SECOND_NS);
    clear(progress);
    if (now->written_events)
        fprintf(stderr, "judder: importing: sorted %s of %s events", spell_count(now->written_events).text,
                spell_count(now->events).text);
    else
        fprintf(stderr, "judder: importing: read %s%s%s", spell_size(now->read_bytes).text,
                now->file_bytes ? " of " : "", now->file_bytes ? spell_size(now->file_bytes).text : "");
    fputs(progress->is_terminal ? "" : "\n", stderr);
    progress->is_on_screen = progress->is_terminal;
}

int open_files(struct capture **out, const struct query *query, char **files, int count, uint64_t flags)
{
    bool is_terminal = isatty(STDERR_FILENO);
    static struct progress progress; /* a follower's thread may warn after this call */
    progress = (struct progress){is_terminal, false, monotonic_ns() + SECOND_NS * (is_terminal ? 1 : 4) / 2};
    const char **paths =
        memcpy(memory_zeroed((size_t)count + 1, sizeof *paths), files, (size_t)count * sizeof *paths);
    int rc = import_open(out, &(struct judder_open_options){
                                  .paths = paths,
                                  .format = query->from,
                                  .flags = flags | (query->shows_hidden ? JUDDER_OPEN_SHOW_HIDDEN : 0),
                                  .on_warning = print_warning,
                                  .on_progress = show_progress,
                                  .context = &progress});
    clear(&progress);
    free(paths);
    return rc;
}

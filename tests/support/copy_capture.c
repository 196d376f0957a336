/* Decodes all of a capture, and encodes it again to standard output. */
#include "base/error.h"
#include "capture/filter/excerpt.h"

#include <err.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct capture *capture;
    if (argc != 2 || capture_open(&capture, argv[1]) < 0)
        errx(EXIT_FAILURE, "give one capture: %s", error_message());
    struct writer *writer = writer_open(STDOUT_FILENO, "standard output", 1);
    struct excerpt *excerpt = excerpt_new(writer, 1, false);
    struct excerpt_source *source = excerpt_source_new(excerpt, capture, 0, false);
    excerpt_copy_properties(source);
    excerpt_copy(source, &(struct excerpt_filter){.end_ns = capture->duration_ns});
    excerpt_flush(excerpt);
    excerpt_source_free(source);
    excerpt_free(excerpt);
    int rc = writer_close(writer, capture->duration_ns);
    capture_close(capture);
    return rc < 0;
}

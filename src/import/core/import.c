#include "import/core/import.h"

#include "base/error.h"
#include "base/thread.h"
#include "import/core/builder_state.h"
#include "import/core/importers.h"
#include "import/core/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

struct import {
    struct capture_feed feed;
    struct judder_open_options options;
    const struct importer *importer;
    bool must_be_capture, is_followed;
    ARRAY(struct input) inputs;
    struct builder builder;
    int fd, stop_fd;
    pthread_t thread;
    atomic_bool is_done;
};

static bool is_capture(struct chars head)
{
    return head.length && !memcmp(head.at, CAPTURE_SIGNATURE, MIN(head.length, SIGNATURE_BYTES));
}

static int write_all(int fd, const char *bytes, size_t length)
{
    for (ssize_t written; length; bytes += written, length -= (size_t)written)
        if ((written = TEMP_FAILURE_RETRY(write(fd, bytes, length))) < 0)
            return fail(-errno, "cannot write a temporary file: %s", strerror(errno));
    return 0;
}

/* For a message that names the file by itself. */
static void keep_failure(struct input *input, int rc)
{
    if (rc < 0 && !input->error) {
        input->error = rc;
        input->message = string_copy(error_message());
    }
}

static void copy_capture(struct import *import, struct input *input)
{
    struct chars piece = input_peek(input, FILE_HEADER_BYTES);
    keep_failure(input, capture_check_header(input->name, (const uint8_t *)piece.at, piece.length));
    for (size_t done = FILE_HEADER_BYTES; !input->error && done; done = piece.length) {
        input_skip(input, done);
        piece = input_peek(input, 1);
        keep_failure(input, write_all(import->fd, piece.at, piece.length));
    }
}

static int refuse_format(const char *name, struct chars head)
{
    if (!chars_trim(head).length)
        return fail(-ENODATA, "%s is empty", name);
    char *names = importer_names();
    error_set("%s is not a judder capture, nor in another format that judder recognises; --from takes %s",
              name, names);
    free(names);
    return -EINVAL;
}

static void run_importer(struct import *import, struct input *input)
{
    struct chars start = input_peek(input, 3);
    if (chars_start_with(start, "\xef\xbb\xbf"))
        input_skip(input, 3);
    else if (chars_start_with(start, "\xff\xfe") || chars_start_with(start, "\xfe\xff"))
        keep_failure(input, fail(-EILSEQ, "%s is text in UTF-16; save it as UTF-8", input->name));
    if (!import->importer)
        import->importer = importer_for(input_peek(input, HEAD_BYTES));
    if (!import->importer || (import->inputs.count == 1 && input_is_at_end(input)))
        keep_failure(input, refuse_format(input->name, input_peek(input, 0)));
    if (!input->error && import->importer)
        import->importer->read(input, &import->builder);
}

static void tick(void *context)
{
    struct import *import = context;
    if (import->is_followed && import->importer && import->importer->is_live)
        builder_publish(&import->builder);
    builder_tell_progress(&import->builder);
}

/* Leaves a failure in the builder's input. */
static void *run(void *context)
{
    struct import *import = context;
    struct builder *builder = &import->builder;
    struct input *input = builder->input;
    if (import->must_be_capture || (!import->importer && is_capture(input_peek(input, SIGNATURE_BYTES)))) {
        copy_capture(import, input);
    } else {
        bool is_cut = false;
        for (size_t i = 0; i < import->inputs.count && !builder->input->error; i++) {
            run_importer(import, builder->input = &input[i]);
            is_cut |= input[i].is_cut;
        }
        builder_finish(builder, is_cut);
    }
    /* Pairs with the load in feed_status(): whoever sees this sees the whole file and the failure. */
    atomic_store_explicit(&import->is_done, true, memory_order_release);
    return NULL;
}

static int feed_status(struct capture_feed *feed)
{
    struct import *import = (struct import *)feed;
    if (!atomic_load_explicit(&import->is_done, memory_order_acquire))
        return 1;
    const struct input *input = import->builder.input;
    return input->error ? fail(input->error, "%s", input->message) : 0;
}

static void import_free(struct capture_feed *feed)
{
    struct import *import = (struct import *)feed;
    if (import->is_followed) {
        eventfd_write(import->stop_fd, 1);
        pthread_join(import->thread, NULL);
    }
    if (import->builder.writer)
        builder_free(&import->builder);
    array_each (input, &import->inputs) {
        close(input->source.fd);
        free((char *)input->name);
        input_free(input);
    }
    array_free(&import->inputs);
    if (import->fd >= 0)
        close(import->fd);
    if (import->stop_fd >= 0)
        close(import->stop_fd);
    free(import);
}

static int add_input(struct import *import, const char *path)
{
    bool is_stdin = !strcmp(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(errno == ENOENT ? -ENOENT : -EIO, "cannot open %s: %s", name, strerror(errno));
    struct stat file;
    bool is_regular = !fstat(fd, &file) && S_ISREG(file.st_mode);
    size_t number = import->inputs.count;
    array_push(&import->inputs, (struct input){.name = string_copy(name),
                                               .source = {fd, -1, tick, .context = import},
                                               .number = number,
                                               .has_siblings = import->options.paths[1],
                                               .is_pipe = !is_regular && !S_ISDIR(file.st_mode),
                                               .file_bytes = is_regular ? (uint64_t)file.st_size : 0});
    return isatty(fd) ? fail(-EINVAL, "%s is a terminal, not a capture", name) : 0;
}

static int take_options(struct import *import)
{
    const char *format = import->options.format, *const *paths = import->options.paths;
    import->must_be_capture = format && !strcasecmp(format, "judder");
    if (format && !import->must_be_capture && !(import->importer = importer_named(format))) {
        char *names = importer_names();
        error_set("--from: '%s' is unknown; choose from: %s", format, names);
        free(names);
        return -EINVAL;
    }
    if (!paths || !*paths)
        return fail(-EINVAL, "name a file to read");
    if (paths[1] && !(import->importer && import->importer->joins_files))
        return fail(-EINVAL,
                    "got '%s' after '%s', but only --from tharsis makes one capture of several files",
                    paths[1], paths[0]);
    if (import->options.flags & ~(uint64_t)(JUDDER_OPEN_FOLLOW | JUDDER_OPEN_SHOW_HIDDEN | JUDDER_OPEN_SKIM))
        return fail(-ENOTSUP, "the options have a flag that this release does not know");
    int rc = 0;
    while (rc >= 0 && *paths)
        rc = add_input(import, *paths++);
    return rc;
}

static bool is_plain_capture(const struct import *import)
{
    char head[SIGNATURE_BYTES];
    int fd = import->inputs.items->source.fd;
    return !import->importer && !lseek(fd, 0, SEEK_CUR) && pread(fd, head, sizeof head, 0) == sizeof head &&
           is_capture((struct chars){head, sizeof head});
}

static int start_thread(struct import *import)
{
    if ((import->inputs.items->source.stop_fd = import->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return fail(-errno, "cannot follow %s: %s", import->inputs.items->name, strerror(errno));
    import->is_followed = true;
    import->options.on_progress = NULL; /* a live stream has no end to get nearer to */
    int error = thread_start(&import->thread, run, import);
    if (error)
        import->is_followed = false;
    return error ? fail(-error, "cannot follow %s: %s", import->inputs.items->name, strerror(error)) : 0;
}

static int open_temporary_capture(struct capture **out, struct import *import)
{
    struct input *first = import->inputs.items;
    const char header[FILE_HEADER_BYTES] = CAPTURE_SIGNATURE "\1";
    _Static_assert(CAPTURE_VERSION == 1, "spelled above");
    int rc = import->fd = temporary_file();
    if (rc < 0 || (rc = write_all(import->fd, header, sizeof header)) < 0 ||
        (rc = capture_open_fd(out, import->fd, first->name)) < 0)
        return rc;
    builder_start(&import->builder, import->fd, &import->options);
    import->builder.input = first;
    if (import->options.flags & JUDDER_OPEN_FOLLOW && first->is_pipe && import->inputs.count == 1)
        return start_thread(import);
    run(import);
    rc = feed_status(&import->feed);
    (*out)->has_ended = true;
    return rc < 0 ? rc : capture_update(*out, INT32_MAX);
}

int import_open(struct capture **out, const struct judder_open_options *options)
{
    struct import *import = memory_zeroed(1, sizeof *import);
    *import = (struct import){.feed = {feed_status, import_free}, *options, .fd = -1, .stop_fd = -1};
    struct capture *capture = NULL;
    int rc = take_options(import);
    const struct importer *format = import->importer; /* a follower's thread may find out later */
    if (rc >= 0 && is_plain_capture(import))
        rc = (import->options.flags & JUDDER_OPEN_SKIM ? capture_skim_fd : capture_open_fd)(
            &capture, import->inputs.items->source.fd, import->inputs.items->name);
    else if (rc >= 0)
        rc = open_temporary_capture(&capture, import);
    if (rc >= 0) {
        format = import->is_followed ? format : import->importer;
        capture->format = format ? format->name : NULL;
        capture->is_standard_input = !strcmp(*options->paths, "-");
        *out = capture;
    } else {
        capture_close(capture);
    }
    if (rc >= 0 && import->is_followed)
        capture->feed = &import->feed;
    else
        import_free(&import->feed);
    return MIN(rc, 0);
}

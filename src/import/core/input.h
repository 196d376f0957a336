/* What an importer reads: buffered bytes or lines, which know their place in the file.
 *
 * The first failure sticks, and after it the input seems to have ended. The builder fails through the input
 * too, so an importer need only stop at the end. Whatever points into the input lasts until the next read. */
#ifndef JUDDER_IMPORT_CORE_INPUT_H
#define JUDDER_IMPORT_CORE_INPUT_H

#include "base/bytes.h"
#include "base/units.h"
#include "import/core/chars.h"
#include "import/core/source.h"

enum {
    LINE_LIMIT = 16 << 20,
    RECORD_LIMIT = 1 << 30, /* of what must be in memory at once */
};

enum place_style {
    PLACE_OFFSET,
    PLACE_LINE,
    PLACE_BOTH,
    PLACE_NONE, /* the whole file has been read */
};

/* A stretch of the input, and how many bytes and lines stand before it. */
struct input_view {
    struct chars text;
    uint64_t offset, lines;
};

/* Set the first group of fields, and zero the rest. */
struct input {
    const char *name;
    struct source source;
    size_t number; /* among the files that make one capture, from 0 */
    bool has_siblings, is_pipe;
    uint64_t file_bytes; /* 0: unknown */

    uint64_t place; /* the offset that messages name; reading moves it to the start of what was read */
    enum place_style style;
    struct input_view behind; /* a reader that runs ahead keeps here what lies around that place */
    bool is_last_line;        /* the latest line has no line end, so it may have been cut short */
    bool is_cut;
    int error;
    char *message;

    byte_array buffer;
    size_t at;
    uint64_t dropped_bytes, dropped_lines;
    bool has_ended;
};

/* All that is buffered, which is at least `least` bytes unless the input ends before. It stays unread. */
struct chars input_peek(struct input *input, size_t least);

/* The same, with its place. */
struct input_view input_view(struct input *input);

/* Reads what a peek gave. */
void input_skip(struct input *input, size_t length);

/* The next `length` bytes, or NULL if there are fewer. That marks the input as cut short. */
const uint8_t *input_take(struct input *input, size_t length);

/* For a format that is only understood whole. */
struct chars input_take_rest(struct input *input);

/* The next line, without its LF or CRLF. Returns false at the end. */
bool input_line(struct input *input, struct chars *line);

static inline bool input_is_at_end(struct input *input)
{
    return !input_peek(input, 1).length;
}

static inline uint64_t input_offset(const struct input *input)
{
    return input->dropped_bytes + input->at;
}

/* Says that the file ends inside a record. The records before are kept, and reports give one warning. */
void input_cut_short(struct input *input);

/* Fails with "FILE, line 3: cause", and returns -EINVAL. */
__attribute__((format(printf, 2, 3))) int input_fail(struct input *input, const char *format, ...);

/* The same, except that a last line without its end counts as cut short and gives 0. */
__attribute__((format(printf, 2, 3))) int input_reject_line(struct input *input, const char *format, ...);

void input_free(struct input *input);

#endif

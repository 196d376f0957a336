#include "import/core/input.h"

#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    READ_BYTES = 64 * 1024
};

static uint64_t count_lines(const char *at, size_t length)
{
    uint64_t count = 0;
    for (const char *found; length && (found = memchr(at, '\n', length)); at = found + 1, count++)
        length -= (size_t)(found + 1 - at);
    return count;
}

static struct input_view buffered(const struct input *input)
{
    return (struct input_view){
        {(const char *)input->buffer.items, input->buffer.count}, input->dropped_bytes, input->dropped_lines};
}

__attribute__((format(printf, 2, 0))) static int fail_here(struct input *input, const char *format,
                                                           va_list arguments)
{
    if (input->error)
        return input->error;
    char cause[1024], place[80] = "";
    vsnprintf(cause, sizeof cause, format, arguments);
    struct input_view view = input->behind.text.at ? input->behind : buffered(input);
    input->place = input->style == PLACE_OFFSET ? input->place : MAX(input->place, view.offset);
    uint64_t line =
        view.lines + count_lines(view.text.at, MIN(input->place - view.offset, view.text.length)) + 1;
    if (input->style == PLACE_OFFSET)
        snprintf(place, sizeof place, ", offset %" PRIu64, input->place);
    else if (input->style == PLACE_LINE)
        snprintf(place, sizeof place, ", line %" PRIu64, line);
    else if (input->style == PLACE_BOTH)
        snprintf(place, sizeof place, ", line %" PRIu64 " (offset %" PRIu64 ")", line, input->place);
    input->message = string_format("%s%s: %s", input->name, place, cause);
    return input->error = -EINVAL;
}

int input_fail(struct input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int rc = fail_here(input, format, arguments);
    va_end(arguments);
    return rc;
}

int input_reject_line(struct input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    input->is_cut |= input->is_last_line;
    int rc = input->is_last_line ? 0 : fail_here(input, format, arguments);
    va_end(arguments);
    return rc;
}

void input_cut_short(struct input *input)
{
    input->is_cut = true;
}

static void drop_what_was_read(struct input *input)
{
    if (!input->at)
        return;
    input->dropped_lines += count_lines((const char *)input->buffer.items, input->at);
    input->dropped_bytes += input->at;
    input->buffer.count -= input->at;
    memmove(input->buffer.items, input->buffer.items + input->at, input->buffer.count);
    input->at = 0;
}

static void read_more(struct input *input)
{
    drop_what_was_read(input);
    array_reserve(&input->buffer, input->buffer.count + READ_BYTES);
    ssize_t got = source_read(&input->source, input->buffer.items + input->buffer.count, READ_BYTES);
    input->has_ended = got <= 0;
    input->is_cut |= input->source.is_cut;
    if (got >= 0) {
        input->buffer.count += (size_t)got;
    } else if (!input->error) {
        input->error = (int)got;
        input->message = string_format("cannot read %s: %s", input->name, error_message());
    }
}

struct chars input_peek(struct input *input, size_t least)
{
    while (input->buffer.count - input->at < least && !input->has_ended && !input->error)
        read_more(input);
    if (input->error || !input->buffer.items)
        return (struct chars){"", 0};
    return (struct chars){(const char *)input->buffer.items + input->at, input->buffer.count - input->at};
}

struct input_view input_view(struct input *input)
{
    drop_what_was_read(input);
    return buffered(input);
}

void input_skip(struct input *input, size_t length)
{
    input->place = input_offset(input);
    input->at += length;
}

const uint8_t *input_take(struct input *input, size_t length)
{
    input->place = input_offset(input);
    if (length > RECORD_LIMIT)
        input_fail(input, "a record of %s is past the limit of 1 GiB", spell_size(length).text);
    struct chars there = input_peek(input, length);
    if (there.length < length || input->error) {
        input_cut_short(input);
        return NULL;
    }
    input_skip(input, length);
    return (const uint8_t *)there.at;
}

struct chars input_take_rest(struct input *input)
{
    if (input_peek(input, (size_t)RECORD_LIMIT + 1).length > RECORD_LIMIT)
        input_fail(input, "a file of this format may hold at most 1 GiB");
    struct chars rest = input_peek(input, 0);
    input_skip(input, rest.length);
    return rest;
}

bool input_line(struct input *input, struct chars *line)
{
    input->style = PLACE_LINE;
    const char *end = NULL;
    size_t searched = 0;
    while (!end && searched <= LINE_LIMIT && (*line = input_peek(input, searched + 1)).length > searched) {
        end = memchr(line->at + searched, '\n', line->length - searched);
        searched = line->length;
    }
    line->length = end ? (size_t)(end - line->at) : line->length;
    input_skip(input, line->length + !!end);
    if (line->length > LINE_LIMIT)
        input_fail(input, "the line is longer than the limit of 16 MiB");
    input->is_last_line = !end;
    /* Where the compressed data broke off, a last line may look whole without being so. */
    if (input->error || (!end && (!line->length || input->source.is_cut)))
        return false;
    while (line->length && line->at[line->length - 1] == '\r')
        line->length--;
    /* Files that were joined each bring their byte-order mark. */
    if (chars_start_with(*line, "\xef\xbb\xbf"))
        *line = (struct chars){line->at + 3, line->length - 3};
    return true;
}

void input_free(struct input *input)
{
    source_free(&input->source);
    array_free(&input->buffer);
    free(input->message);
}

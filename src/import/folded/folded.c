/* Folded stacks, as flame graph tools write them: a line "root;...;leaf WEIGHT" for each stack. */
#include "import/core/importers.h"
#include "import/core/numbers.h"

#include <math.h>

static bool is_comment(struct chars line)
{
    return !line.length || (*line.at == '#' && (line.length == 1 || is_blank(line.at[1]) ||
                                                line.at[1] == '#' || !memchr(line.at, ';', line.length)));
}

/* Takes the last word off the line. Names may hold blanks and numbers too. */
static bool take_weight(struct chars *line, long double *weight)
{
    size_t start = line->length;
    while (start && !is_blank(line->at[start - 1]))
        start--;
    if (!number_real((struct chars){line->at + start, line->length - start}, weight))
        return false;
    *line = chars_trim((struct chars){line->at, start});
    return true;
}

/* Rust's array types hold a semicolon and a blank between brackets: `hash<[u8; 16]>`. */
static struct chars take_name(struct chars *stack)
{
    size_t end = 0;
    for (size_t brackets = 0; end < stack->length; end++) {
        char next = stack->at[end];
        if (next == ';' && !(brackets && end + 1 < stack->length && stack->at[end + 1] == ' '))
            break;
        brackets += next == '[';
        brackets -= next == ']' && brackets;
    }
    struct chars name = {stack->at, end};
    end += end < stack->length;
    *stack = (struct chars){stack->at + end, stack->length - end};
    return chars_trim(name);
}

static bool recognises(struct chars head)
{
    bool is_whole = head.length < HEAD_BYTES;
    if (memchr(head.at, '\0', head.length))
        return false;
    while (head.length) {
        struct chars line = chars_trim(chars_split(&head, '\n'));
        if (is_comment(line))
            continue;
        if (!head.length && !is_whole) /* a very deep stack */
            return memchr(line.at, ';', line.length);
        /* A bare number is a sample without a stack, which proves nothing. */
        bool has_weight = take_weight(&line, &(long double){0});
        if (!has_weight || line.length)
            return has_weight;
    }
    return false;
}

static int read_folded(struct input *input, struct builder *builder)
{
    uint32_t series = builder_series(builder, (struct series){builder_string(builder, chars_of("samples")),
                                                              builder_string(builder, chars_of("count")),
                                                              .is_timeless = true});
    for (struct chars line; input_line(input, &line);) {
        long double weight;
        if (is_comment(line = chars_trim(line)))
            continue;
        if (memchr(line.at, '\r', line.length))
            return input_fail(input, "lines end in CR alone; save the file with LF or CRLF");
        if (!take_weight(&line, &weight))
            return input_reject_line(input,
                                     "a stack must end in a blank and its weight, as in 'main;tick 12'");
        /* The format has one number, which most producers mean as a count of samples. */
        struct entry entry = {.count = weight >= 0 ? (uint64_t)MIN(ceill(weight), TIME_LIMIT_NS) : 0};
        while (line.length) {
            struct site site = {.name = builder_string(builder, take_name(&line))};
            if (site.name)
                entry.stack = builder_stack(builder, entry.stack, builder_function(builder, site));
        }
        builder_real_entry(builder, series, entry, weight);
    }
    return 0;
}

const struct importer folded_importer = {"folded", recognises, .read = read_folded};

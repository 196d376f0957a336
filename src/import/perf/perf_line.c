/* A thread's name may hold anything, so the fields are found from the time or the event outwards. Where only
 * bare numbers remain, the widths that perf pads them to tell them apart. */
#include "import/perf/perf_line.h"

#include "capture/model/model.h"
#include "import/core/native.h"
#include "import/core/numbers.h"

enum {
    PERIOD_COLUMNS = 10,
    IP_COLUMNS = 17,
};

struct chars perf_take_word(struct chars *text)
{
    *text = chars_trim(*text);
    struct chars word = {text->at, 0};
    while (word.length < text->length && !is_blank(word.at[word.length]))
        word.length++;
    *text = (struct chars){text->at + word.length, text->length - word.length};
    return word;
}

static struct chars before(struct chars text, struct chars part)
{
    return (struct chars){text.at, (size_t)(part.at - text.at)};
}

static struct chars last_word(struct chars text)
{
    text = chars_trim(text);
    size_t start = text.length;
    while (start && !is_blank(text.at[start - 1]))
        start--;
    return (struct chars){text.at + start, text.length - start};
}

/* With the blanks before it. */
static size_t columns_of(struct chars word, struct chars line)
{
    const char *start = word.at;
    while (start > line.at && start[-1] == ' ')
        start--;
    return (size_t)(word.at - start) + word.length;
}

static bool is_made_of(struct chars word, const char *characters)
{
    for (size_t at = 0; at < word.length; at++)
        if (!word.at[at] || !strchr(characters, word.at[at]))
            return false;
    return word.length;
}

static bool parse_integer(struct chars word, int64_t *out)
{
    return is_made_of(word, "-0123456789") && number_whole(word, out);
}

static bool is_label(struct chars word)
{
    return word.length > 1 && word.at[word.length - 1] == ':';
}

static bool parse_time(struct chars word, int64_t *out_ns)
{
    return is_label(word) && memchr(word.at, '.', word.length) && is_made_of(word, "0123456789.:") &&
           number_scaled((struct chars){word.at, word.length - 1}, 9, out_ns);
}

static bool parse_thread(struct chars word, struct perf_line *parsed)
{
    int64_t pid = NO_NUMBER, tid;
    if ((memchr(word.at, '/', word.length) && !parse_integer(chars_split(&word, '/'), &pid)) ||
        !parse_integer(word, &tid))
        return false;
    parsed->pid = pid;
    parsed->tid = tid;
    return parsed->has_tid = true;
}

/* Takes all that stands before the time. */
static void parse_start(struct chars text, struct perf_line *parsed)
{
    struct chars word = last_word(text), earlier = last_word(before(text, word));
    if (is_made_of(word, "KUHGgMESp") && earlier.length && is_made_of(earlier, "-0123456789/[]"))
        word = last_word(text = before(text, word));
    if (word.length > 2 && *word.at == '[' && is_made_of(word, "[-0123456789]"))
        word = last_word(text = before(text, word));
    parsed->comm = chars_trim(parse_thread(word, parsed) ? before(text, word) : text);
}

/* A data address may stand before the IP, so the last one counts. */
static struct chars find_code(struct chars text, struct chars line)
{
    const char *end = text.at + text.length, *found = end;
    for (struct chars word; (word = perf_take_word(&text)).length;)
        if (columns_of(word, line) >= IP_COLUMNS && native_parse_address(word, &(uint64_t){0}))
            found = word.at;
    return chars_trim((struct chars){found, (size_t)(end - found)});
}

/* Takes the period off the end of the text. After a time, no other number can stand there. */
static struct chars take_period(struct chars text, struct chars line, struct perf_line *parsed)
{
    struct chars word = last_word(text);
    parsed->has_period =
        (parsed->has_time || columns_of(word, line) >= PERIOD_COLUMNS + (text.at != word.at)) &&
        parse_integer(word, &parsed->period);
    return parsed->has_period ? before(text, word) : text;
}

struct perf_line perf_line_parse(struct chars line)
{
    struct perf_line parsed = {.pid = NO_NUMBER, .tid = NO_NUMBER};
    struct chars rest = line, word;
    while ((word = perf_take_word(&rest)).length && !(parsed.has_time = parse_time(word, &parsed.time_ns)))
        continue;
    if (parsed.has_time)
        parse_start(before(line, word), &parsed);
    struct chars fields = rest = parsed.has_time ? rest : line;
    while ((word = perf_take_word(&rest)).length && !is_label(word))
        continue;
    parsed.event = (struct chars){word.at, word.length - !!word.length};
    parsed.code = find_code(word.length ? rest : fields, line);
    /* Text that has lost its padding. */
    struct chars tail = chars_trim(rest);
    if (word.length && !parsed.code.length && tail.length && tail.at[tail.length - 1] == ')' &&
        native_parse_address(perf_take_word(&rest), &(uint64_t){0}))
        parsed.code = tail;
    fields = take_period(word.length          ? before(fields, word)
                         : parsed.code.length ? before(fields, parsed.code)
                                              : fields,
                         line, &parsed);
    if (!parsed.has_time)
        parse_start(fields, &parsed);
    return parsed;
}

#include "native/names/string_hints.h"

#include <ctype.h>

enum {
    MAX_SHOWN_BYTES = 72,
    MAX_LINE = 1 << 18,
    MAX_CHECKS = 256,
    FULL_MESSAGE_WORDS = 4,
    WORD_SCORE = 4,
};

static const char name_characters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

/* A call that reports a place in the source. */
struct check {
    const char *file, *function; /* the function may be NULL */
    uint64_t line;
    bool is_assertion;
};

void best_texts_offer(struct best_texts *best, const char *text, int64_t score)
{
    size_t at = 0;
    for (size_t i = 0; i < best->count; i++) {
        if (!strcmp(best->texts[i], text))
            return;
        at += best->scores[i] >= score;
    }
    if (at == HINT_COUNT)
        return;
    best->count = MIN(best->count + 1, HINT_COUNT);
    for (size_t i = best->count - 1; i > at; i--) {
        best->texts[i] = best->texts[i - 1];
        best->scores[i] = best->scores[i - 1];
    }
    best->texts[at] = text;
    best->scores[at] = score;
}

static bool is_file_ending_in(const char *text, const char *const *endings)
{
    const char *dot = strpbrk(text, " %\n") ? NULL : strrchr(text, '.');
    for (; dot && dot > text && *endings; endings++)
        if (!strcmp(dot + 1, *endings))
            return true;
    return false;
}

static bool is_source(const char *text)
{
    return is_file_ending_in(text, (const char *const[]){"c", "cc", "cpp", "cxx", "m", "mm", "y", "l", NULL});
}

static bool is_header(const char *text)
{
    return is_file_ending_in(text, (const char *const[]){"h", "hh", "hpp", "hxx", "inc", "inl", "tcc", NULL});
}

static bool is_identifier(const char *text)
{
    return text && !text[strspn(text, name_characters)] && !isdigit(*text);
}

/* As __PRETTY_FUNCTION__ has it: "void World::tick(float) const". Returns the length of "World::tick". */
static size_t name_in_signature(const char *text, const char **name)
{
    const char *end = text ? strchr(text, '(') : NULL, *start = end;
    while (start && start > text && (strchr(name_characters, start[-1]) || strchr(":~", start[-1])))
        start--;
    if (start == end || (start > text && !strchr(" *&", start[-1])) || !strchr(end, ')') ||
        (end - start >= 8 && !strncmp(end - 8, "operator", 8)) || strstr(text, "lambda"))
        return 0;
    *name = start;
    return (size_t)(end - start);
}

/* The orders are (condition, file, line, function), (file, line, function) and (function, file, line, text).
 */
static struct check check_of(const struct code_call *call)
{
    const struct argument *arguments = call->arguments;
    for (size_t i = 0; i + 1 < ARGUMENT_REGISTERS; i++) {
        struct check check = {.file = arguments[i].text, .line = arguments[i + 1].number};
        if (!check.file || !check.line || check.line > MAX_LINE ||
            (!is_source(check.file) && !is_header(check.file)))
            continue;
        const char *before = i ? arguments[i - 1].text : NULL,
                   *after = i + 2 < ARGUMENT_REGISTERS ? arguments[i + 2].text : NULL, *name;
        /* A condition or a message may look like a name, so only an assertion's order is sure. */
        check.is_assertion = before && call->symbol && strstr(call->symbol, "assert") &&
                             (is_identifier(after) || name_in_signature(after, &name));
        if (check.is_assertion || is_identifier(before) != is_identifier(after))
            check.function = check.is_assertion || is_identifier(after) ? after : before;
        return check;
    }
    return (struct check){0};
}

bool call_is_check(const struct code_call *call)
{
    return check_of(call).file;
}

/* Sentences beat single words. The text of a condition and the standard library's errors come last. */
static int64_t message_score(const char *text)
{
    static const char *const stock[] = {"basic_string", "vector::", "std::", "out of memory", "0123456789"};
    for (size_t i = 0; i < COUNT_OF(stock); i++)
        if (strstr(text, stock[i]))
            return 0;
    int64_t words = 0;
    for (const char *at = text; *at; at += *at != '\0') {
        size_t length = strspn(at, name_characters), small = 0;
        for (size_t i = 0; i < length; i++)
            small += islower(at[i]) != 0;
        words += small >= 3 && (at == text || at[-1] != '%');
        at += length;
    }
    if (!words || strlen(text) <= strlen("false"))
        return 0;
    bool is_code = strstr(text, "->") || strstr(text, "==") || strstr(text, "!=") || strstr(text, "()") ||
                   strstr(text, "\"!");
    if (is_code) /* alone, such as "size()", it is as a rule from an inlined helper's check */
        return strchr(text, '"') != NULL;
    return WORD_SCORE * MIN(words, FULL_MESSAGE_WORDS);
}

/* On one line, and with a file's end or a message's start if it is long. */
static const char *keep(struct intern *texts, const char *text)
{
    bool is_file = is_source(text);
    for (const char *up; is_file && (up = strstr(text, "../"));)
        text = up + strlen("../");
    text += strspn(text, is_file ? "./" : " \t\n");
    size_t length = strcspn(text, "\n");
    while (length && isspace(text[length - 1]))
        length--;
    for (const char *slash; is_file && strlen(text) > MAX_SHOWN_BYTES && (slash = strchr(text, '/'));)
        length = strlen(text = slash + 1);
    char *line = string_format("%.*s%s", (int)MIN(length, MAX_SHOWN_BYTES), text,
                               length > MAX_SHOWN_BYTES ? "..." : "");
    for (char *tab; (tab = strchr(line, '\t'));)
        *tab = ' ';
    const char *kept = intern_text(texts, intern_string(texts, line));
    free(line);
    return kept;
}

static const char *keep_name(struct intern *texts, const char *text)
{
    const char *name = text;
    size_t length = is_identifier(text) ? strlen(text) : name_in_signature(text, &name);
    return length <= MAX_SHOWN_BYTES ? intern_text(texts, intern_bytes(texts, name, length)) : NULL;
}

typedef ARRAY(struct check) check_array;

/* The check whose function the most checks name. Those in headers are of inlined helpers. */
static const struct check *main_check(const check_array *checks, bool *is_certain)
{
    const struct check *best = NULL;
    size_t most = 0;
    array_each (check, checks) {
        size_t votes = 0, others = 0;
        bool is_confirmed = check->is_assertion;
        array_each (other, checks) {
            bool agrees = !strcmp(other->function, check->function);
            votes += agrees;
            others += !agrees;
            is_confirmed |= agrees && other->line != check->line;
        }
        if (votes > most) {
            best = check;
            most = votes;
            *is_certain = is_confirmed && !others;
        }
    }
    return best;
}

/* Which leaves out the text of an inlined helper's checks, since that is the same in all its callers. */
static bool is_own_message(const struct map *foreign, const char *text)
{
    return !map_get(foreign, (uintptr_t)text) && !is_source(text) && !is_header(text);
}

void string_hints_choose(const struct code_references *references, struct intern *texts, struct hints *out)
{
    check_array checks = {0};
    struct map foreign = {0};
    array_each (call, &references->calls) {
        struct check check = check_of(call);
        bool is_inlined = check.file && is_header(check.file);
        for (size_t i = 0; i < ARGUMENT_REGISTERS; i++)
            if (call->arguments[i].text && (is_inlined || call->arguments[i].text == check.function))
                map_put(&foreign, (uintptr_t)call->arguments[i].text, 1);
        if (check.function && !is_inlined && checks.count < MAX_CHECKS)
            array_push(&checks, check);
    }
    bool is_certain = false;
    const struct check *check = main_check(&checks, &is_certain);
    const char *name = check ? keep_name(texts, check->function) : NULL, *file = check ? check->file : NULL;
    out->own_name = is_certain && references->is_whole && checks.count < MAX_CHECKS ? name : NULL;

    struct best_texts messages = {0};
    array_each (text, &references->strings) {
        file = !file && is_source(*text) ? *text : file;
        int64_t score = is_own_message(&foreign, *text) ? message_score(*text) : 0;
        if (score)
            best_texts_offer(&messages, *text, score);
    }
    size_t count = 0;
    if (name)
        out->strings[count++] = name;
    if (file)
        out->strings[count++] = keep(texts, file);
    /* Beside the name a message adds little but bytes. */
    for (size_t i = 0; !out->own_name && i < messages.count && count < HINT_COUNT; i++)
        out->strings[count++] = keep(texts, messages.texts[i]);
    array_free(&checks);
    map_free(&foreign);
}

#include "native/names/name_query.h"

#include "base/memory.h"
#include "native/names/symbol_name.h"

#include <ctype.h>

enum {
    MAX_COMPARED_BYTES = 128
};

static char *without_spaces(const char *text)
{
    char *copy = string_copy(text), *out = copy;
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            *out++ = *text;
    *out = '\0';
    return copy;
}

static bool ends_with_operator(const char *start, const char *end)
{
    size_t length = strlen("operator");
    return (size_t)(end - start) >= length && !memcmp(end - length, "operator", length);
}

/* Where the parameter list starts in text without spaces, or NULL. */
static char *find_parameters(char *text)
{
    char *close = strrchr(text, ')');
    if (!close || close[1 + strspn(close + 1, "constvlaie&")]) /* only const, volatile and & may follow */
        return NULL;
    int depth = 0;
    for (char *at = close; at > text; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return ends_with_operator(text, at) ? NULL : at;
    }
    return NULL;
}

/* Pool<int>::run<3> becomes Pool::run, and Rust's <World as Step>::tick becomes World::tick. */
static char *without_arguments(const char *name)
{
    char *plain = string_copy(name), *out = plain;
    bool in_self_type = name[0] == '<';
    int depth = 0;
    for (const char *at = name + in_self_type; *at; at++) {
        if (!depth && ends_with_operator(plain, out)) {
            size_t length = strspn(at, "<>=-");
            memcpy(out, at, length);
            out += length;
            at += length;
            if (!*at)
                break;
        }
        if (in_self_type && !depth && (*at == '>' || !strncmp(at, " as ", strlen(" as ")))) {
            in_self_type = false;
            depth = *at != '>';
        } else if (*at == '<') {
            if (!depth++ && out - plain >= 2 && out[-1] == ':') /* Rust's name::<T> */
                out -= 2;
        } else if (*at == '>' && depth) {
            depth -= at[-1] != '-';
        } else if (!depth && *at != ' ') {
            *out++ = *at;
        }
    }
    *out = '\0';
    return plain;
}

static const char *last_scope(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static char *required_word(const char *name)
{
    char *plain = without_arguments(name);
    const char *word = last_scope(plain);
    word += *word == '~';
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    /* Mangling spells operators, and some of std's classes, with codes. */
    bool is_coded =
        !strncmp(word, "operator", strlen("operator")) || !strncmp(plain, "std::", strlen("std::"));
    char *copy = string_format("%.*s", is_coded ? 0 : (int)length, word);
    free(plain);
    return copy;
}

struct name_query name_query_parse(const char *text)
{
    struct name_query query = {.text = text, .is_anchored = !strncmp(text, "::", 2)};
    query.name = without_spaces(query.is_anchored ? text + 2 : text);
    char *parameters = find_parameters(query.name);
    if (parameters) {
        size_t void_length = strlen("(void)");
        query.parameters = strncmp(parameters, "(void)", void_length)
                               ? string_copy(parameters)
                               : string_format("()%s", parameters + void_length);
        *parameters = '\0';
    }
    query.word = required_word(query.name);
    return query;
}

void name_query_free(struct name_query *query)
{
    free(query->name);
    free(query->parameters);
    free(query->word);
}

/* Frees the name. */
static enum name_match match_spelling(const struct name_query *query, char *name)
{
    size_t length = strlen(name), wanted = strlen(query->name);
    enum name_match match = MATCH_NONE;
    if (wanted && length >= wanted && !strcmp(name + length - wanted, query->name)) {
        static const char anonymous[] = "(anonymousnamespace)::";
        size_t scope = length - wanted;
        if (!scope || (scope == sizeof anonymous - 1 && !strncmp(name, anonymous, scope)))
            match = MATCH_WHOLE;
        else if (!query->is_anchored && name[scope - 1] == ':')
            match = MATCH_PARTIAL;
    }
    free(name);
    return match;
}

enum name_match name_query_match_name(const struct name_query *query, const char *name)
{
    enum name_match with = match_spelling(query, without_spaces(name));
    enum name_match without = match_spelling(query, without_arguments(name));
    return MAX(with, without);
}

static bool parameters_agree(const struct name_query *query, const char *symbol)
{
    char *spelled = symbol_name_with_parameters(symbol), *signature = without_spaces(spelled);
    const char *parameters = find_parameters(signature);
    /* C and Rust symbols do not tell. As a prefix, a query without "const" matches both kinds of method. */
    bool agree = !parameters || !strncmp(parameters, query->parameters, strlen(query->parameters));
    free(signature);
    free(spelled);
    return agree;
}

enum name_match name_query_match_symbol(const struct name_query *query, const char *symbol)
{
    if (!strstr(symbol, query->word))
        return MATCH_NONE;
    size_t stem = symbol_stem_length(symbol);
    if (!strcmp(symbol, query->text) || (stem == strlen(query->text) && !memcmp(symbol, query->text, stem)))
        return MATCH_WHOLE;
    /* A thunk goes on to the function itself, so it would count each call twice. */
    if (!strncmp(symbol, "_ZT", 3) || !strncmp(symbol, "_ZG", 3))
        return MATCH_NONE;

    char *name = symbol_display_name(symbol);
    enum name_match match = name_query_match_name(query, name);
    free(name);
    return match != MATCH_NONE && query->parameters && !parameters_agree(query, symbol) ? MATCH_NONE : match;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_COMPARED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static size_t word_distance(const char *wanted, const char *word)
{
    size_t wanted_length = strlen(wanted), length = strlen(word);
    size_t allowed = 1 + wanted_length / 4, gap = MAX(wanted_length, length) - MIN(wanted_length, length);
    if (gap <= allowed && MAX(wanted_length, length) <= MAX_COMPARED_BYTES) {
        size_t mistakes = edit_distance(wanted, wanted_length, word, length);
        if (mistakes <= allowed)
            return 2 * mistakes;
    }
    return wanted_length >= 3 && strcasestr(word, wanted) ? 3 + gap / 2 : SIZE_MAX;
}

size_t name_query_distance(const struct name_query *query, const char *name)
{
    char *wanted = without_arguments(query->name), *plain = without_arguments(name);
    size_t distance = word_distance(last_scope(wanted), last_scope(plain));
    size_t scope_length = (size_t)(last_scope(wanted) - wanted);
    if (distance != SIZE_MAX && scope_length && !memmem(plain, strlen(plain), wanted, scope_length))
        distance++;
    free(plain);
    free(wanted);
    return distance;
}

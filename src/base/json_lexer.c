#include "base/json.h"
#include "base/json_memory.h"

#include <yajl/yajl_parse.h>

struct json_lexer {
    yajl_handle parser;
    const char *piece;
    size_t length;
    uint64_t offset; /* of the piece */
    struct json_tokens tokens;
    byte_array open; /* the opening brackets */
    bool awaits_value;
    char *problem;
};

static inline int add(struct json_lexer *lexer, enum json_type type, const char *text, size_t length)
{
    size_t at = (uintptr_t)text - (uintptr_t)lexer->piece;
    if (at >= lexer->length) {
        at = yajl_get_bytes_consumed(lexer->parser) - 1;
        if (text) {
            array_push(&lexer->tokens.copied, (uint32_t)lexer->tokens.all.count);
            bytes_append(&lexer->tokens.copies, text, length);
        }
    }
    array_push(&lexer->tokens.all, (struct json_token){text, (uint32_t)length, type, lexer->offset + at});
    lexer->awaits_value = type == JSON_KEY;
    return true;
}

static int add_null(void *lexer)
{
    return add(lexer, JSON_NULL, NULL, 0);
}

static int add_bool(void *lexer, int value)
{
    return add(lexer, JSON_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int add_number(void *lexer, const char *text, size_t length)
{
    return add(lexer, JSON_NUMBER, text, length);
}

static int add_string(void *lexer, const unsigned char *text, size_t length)
{
    return add(lexer, JSON_STRING, (const char *)text, length);
}

static int add_key(void *lexer, const unsigned char *text, size_t length)
{
    return add(lexer, JSON_KEY, (const char *)text, length);
}

static int open_object(void *context)
{
    struct json_lexer *lexer = context;
    array_push(&lexer->open, '{');
    return add(lexer, JSON_OBJECT, NULL, 0);
}

static int open_array(void *context)
{
    struct json_lexer *lexer = context;
    array_push(&lexer->open, '[');
    return add(lexer, JSON_ARRAY, NULL, 0);
}

static int close_either(void *context)
{
    struct json_lexer *lexer = context;
    lexer->open.count--;
    return add(lexer, JSON_CLOSE, NULL, 0);
}

static void start_parser(struct json_lexer *lexer)
{
    static const yajl_callbacks callbacks = {add_null,     add_bool,   NULL,        NULL,
                                             add_number,   add_string, open_object, add_key,
                                             close_either, open_array, close_either};
    lexer->parser = yajl_alloc(&callbacks, JSON_ALLOCATOR, lexer);
    yajl_config(lexer->parser, yajl_allow_comments, 1);
    yajl_config(lexer->parser, yajl_allow_multiple_values, 1);
    yajl_config(lexer->parser, yajl_dont_validate_strings, 1);
}

struct json_lexer *json_lexer_new(uint64_t first_offset)
{
    struct json_lexer *lexer = memory_zeroed(1, sizeof *lexer);
    lexer->offset = first_offset;
    start_parser(lexer);
    return lexer;
}

/* Programs that print a comma after each item leave one before the closing bracket. yajl cannot go on from
 * that, so a new parser is led to the same depth, with the innermost bracket just opened. */
static bool forgive_comma(struct json_lexer *lexer, char found)
{
    enum {
        DEEPEST = 8
    };
    size_t depth = lexer->open.count, token_count = lexer->tokens.all.count,
           copied_count = lexer->tokens.copied.count;
    if (!depth || depth > DEEPEST || lexer->awaits_value ||
        found != (*array_last(&lexer->open) == '[' ? ']' : '}'))
        return false;
    char path[DEEPEST * sizeof "{\"\":"], *end = path;
    for (size_t at = 0; at < depth; at++)
        end = stpcpy(end, lexer->open.items[at] == '[' ? "[" : at + 1 < depth ? "{\"\":" : "{");
    yajl_free(lexer->parser);
    start_parser(lexer);
    lexer->open.count = 0;
    yajl_parse(lexer->parser, (const unsigned char *)path, (size_t)(end - path));
    lexer->tokens.all.count = token_count;
    lexer->tokens.copied.count = copied_count;
    return true;
}

static void note_problem(struct json_lexer *lexer)
{
    char *message = (char *)yajl_get_error(lexer->parser, false, NULL, 0);
    const char *cause = strchr(message, ':') ? strchr(message, ':') + 2 : message;
    size_t length = strcspn(cause, "\n");
    lexer->problem = string_format("%.*s", (int)(length - (length && cause[length - 1] == '.')), cause);
    yajl_free_error(lexer->parser, (unsigned char *)message);
}

void json_lexer_feed(struct json_lexer *lexer, const char *piece, size_t length, struct json_tokens *into)
{
    lexer->tokens = *into;
    lexer->tokens.all.count = lexer->tokens.copied.count = lexer->tokens.copies.count = 0;
    while (length && !lexer->problem) {
        lexer->piece = piece;
        lexer->length = length;
        bool is_sound = yajl_parse(lexer->parser, (const unsigned char *)piece, length) == yajl_status_ok;
        size_t used = is_sound ? length : MIN(MAX(yajl_get_bytes_consumed(lexer->parser), 1), length) - 1;
        if (!is_sound && !forgive_comma(lexer, piece[used]))
            note_problem(lexer);
        lexer->offset += used;
        piece += used;
        length -= used;
    }
    array_reserve(&lexer->tokens.copies, 1);
    const char *text = (const char *)lexer->tokens.copies.items;
    array_each (number, &lexer->tokens.copied) {
        lexer->tokens.all.items[*number].text = text;
        text += lexer->tokens.all.items[*number].length;
    }
    *into = lexer->tokens;
    into->problem = lexer->problem;
    into->problem_offset = lexer->offset;
}

void json_tokens_free(struct json_tokens *tokens)
{
    array_free(&tokens->all);
    array_free(&tokens->copies);
    array_free(&tokens->copied);
}

void json_lexer_free(struct json_lexer *lexer)
{
    yajl_free(lexer->parser);
    array_free(&lexer->open);
    free(lexer->problem);
    free(lexer);
}

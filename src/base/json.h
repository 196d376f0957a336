/* Streams JSON to a file, and splits JSON into tokens. Nothing else knows the JSON library. */
#ifndef JUDDER_BASE_JSON_H
#define JUDDER_BASE_JSON_H

#include "base/bytes.h"

#include <stdio.h>

struct json;

/* Opens and closes the document's outermost object. */
struct json *json_begin(FILE *to);
void json_finish(struct json *json);

/* `key` names the value inside an object, and is NULL inside an array. */
void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);
void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value); /* not finite: null */
void json_spelled_number(struct json *json, const char *key, const char *digits);
void json_string(struct json *json, const char *key, const char *utf8); /* NULL: null */

enum json_type {
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_KEY,
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_CLOSE, /* of either */
    JSON_END,   /* for readers: there are no more tokens */
};

struct json_token {
    const char *text; /* of a truth value, number, string or key; not zero-terminated */
    uint32_t length;
    enum json_type type;
    uint64_t offset; /* of one of its bytes */
};

/* Checks the syntax, but allows comments, a comma before a closing bracket, and one value after another. */
struct json_lexer;

struct json_lexer *json_lexer_new(uint64_t first_offset);

/* Zeroed, it is ready, and it can be filled again and again. */
struct json_tokens {
    ARRAY(struct json_token) all;
    const char *problem; /* what is wrong after them, or NULL; it lasts as long as the lexer */
    uint64_t problem_offset;
    byte_array copies; /* of the texts that had escapes or lay in two pieces */
    u32_array copied;  /* their tokens */
};

/* Gives the tokens that end in this piece, and may point into it. */
void json_lexer_feed(struct json_lexer *lexer, const char *piece, size_t length, struct json_tokens *into);
void json_tokens_free(struct json_tokens *tokens);
void json_lexer_free(struct json_lexer *lexer);

static inline void json_number_or_null(struct json *json, const char *key, int64_t number, bool is_known)
{
    if (is_known)
        json_integer(json, key, number);
    else
        json_null(json, key);
}

#endif

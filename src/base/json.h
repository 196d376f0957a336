/* Streams JSON to a file, and splits JSON into tokens. Nothing else knows the JSON library. */
#ifndef JUDDER_BASE_JSON_H
#define JUDDER_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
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
void json_real(struct json *json, const char *key, double value);       /* not finite: null */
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
    uint64_t offset; /* of its last byte */
};

/* Checks the syntax, but allows comments, a comma before a closing bracket, and one value after another. */
struct json_lexer;

struct json_lexer *json_lexer_new(uint64_t first_offset);

/* Returns how many tokens ended in this piece. They last as long as the piece, and until the next one. */
size_t json_lexer_feed(struct json_lexer *lexer, const char *piece, size_t length,
                       const struct json_token **tokens);

/* What is wrong after the tokens that were given, or NULL. */
const char *json_lexer_problem(const struct json_lexer *lexer, uint64_t *offset);
void json_lexer_free(struct json_lexer *lexer); /* takes NULL */

#endif

/* Streams JSON to a file. The only place that knows the JSON library. */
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

#endif

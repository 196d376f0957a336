#include "base/json.h"

#include "base/json_memory.h"

#include <math.h>
#include <yajl/yajl_gen.h>

struct json {
    yajl_gen generator;
    FILE *to;
};

static void print(void *file, const char *text, size_t length)
{
    fwrite_unlocked(text, 1, length, file);
}

static yajl_gen put_string(struct json *json, const char *text)
{
    if (text)
        yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text));
    return json->generator;
}

struct json *json_begin(FILE *to)
{
    struct json *json = memory_zeroed(1, sizeof *json);
    *json = (struct json){yajl_gen_alloc(JSON_ALLOCATOR), to};
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, to);
    json_open_object(json, NULL);
    return json;
}

void json_finish(struct json *json)
{
    json_close_object(json);
    fputc('\n', json->to);
    yajl_gen_free(json->generator);
    free(json);
}

void json_open_object(struct json *json, const char *key)
{
    yajl_gen_map_open(put_string(json, key));
}

void json_close_object(struct json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_open_array(struct json *json, const char *key)
{
    yajl_gen_array_open(put_string(json, key));
}

void json_close_array(struct json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_null(struct json *json, const char *key)
{
    yajl_gen_null(put_string(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
    yajl_gen_bool(put_string(json, key), value);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    yajl_gen_integer(put_string(json, key), value);
}

void json_real(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        yajl_gen_double(put_string(json, key), value);
    else
        json_null(json, key);
}

void json_spelled_number(struct json *json, const char *key, const char *digits)
{
    yajl_gen_number(put_string(json, key), digits, strlen(digits));
}

void json_string(struct json *json, const char *key, const char *utf8)
{
    if (!utf8) {
        json_null(json, key);
        return;
    }
    put_string(json, key);
    put_string(json, utf8);
}

/* Reads JSON piece by piece, in bounded memory, with the place of every value for messages.
 *
 *     for (json_enter(json, JSON_OBJECT, "a profile"); json_member(json, &key);)
 *         if (chars_are(key, "name"))
 *             name = builder_string(builder, json_text(json, "a name"));
 *         else
 *             json_skip(json);
 *
 * After a failure, or where the file is cut short, every loop ends and json_is_broken() holds: ask it before
 * keeping a record. A text lasts until the next call. `what` names the value in a message. */
#ifndef JUDDER_IMPORT_CORE_JSON_INPUT_H
#define JUDDER_IMPORT_CORE_JSON_INPUT_H

#include "import/core/json_pieces.h"

enum {
    JSON_DEPTH_LIMIT = 40000, /* a tree of stacks takes two levels for each function */
};

/* Set the input and zero the rest. */
struct json_input {
    struct input *input;
    bool may_stay_open; /* the outermost array need not be closed */
    bool is_broken;
    size_t depth;

    struct json_pieces *pieces;
    const struct json_tokens *tokens;
    const struct json_token *next, *end;
};

/* Whether the text starts like an object, or like an array of objects. */
bool json_head_is_json(struct chars head);

/* Whether it starts an object that has this key, as far as can be seen. */
bool json_head_has_key(struct chars head, const char *key);

const struct json_token *json_refill(struct json_input *json);

/* The next token, which stays unread. */
static inline const struct json_token *json_peek(struct json_input *json)
{
    return json->next != json->end && !json->input->error ? json->next : json_refill(json);
}

static inline bool json_is_broken(const struct json_input *json)
{
    return json->is_broken || json->input->error;
}

const struct json_token *json_take_any(struct json_input *json);

/* Reads the next token, with a shortcut for the commonest. */
static inline const struct json_token *json_take(struct json_input *json)
{
    if (json->next == json->end || json->next->type > JSON_KEY || json->input->error)
        return json_take_any(json);
    json->input->place = json->next->offset;
    return json->next++;
}

/* Opens a JSON_OBJECT or a JSON_ARRAY, and fails on anything else. */
void json_enter(struct json_input *json, enum json_type type, const char *what);

/* Whether another member or item follows, whose value must then be read or skipped. If not, they close. */
bool json_item(struct json_input *json);

static inline bool json_member(struct json_input *json, struct chars *key)
{
    const struct json_token *token = json_take(json);
    *key = (struct chars){token->text, token->length};
    return token->type == JSON_KEY;
}

void json_skip(struct json_input *json);

/* A string, or a number or truth value as it is spelled. Null gives no text, at NULL. */
struct chars json_text(struct json_input *json, const char *what);

/* These take a number, also one in quotes. See numbers.h. */
int64_t json_whole(struct json_input *json, const char *what);
int64_t json_scaled(struct json_input *json, int decimals, const char *what);
long double json_number(struct json_input *json, const char *what);

/* Checks that nothing follows, frees, and returns the input's failure or 0. */
int json_input_close(struct json_input *json);

#endif

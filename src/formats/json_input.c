#include "formats/json_input.h"

#include "formats/numbers.h"

static const char *const type_names[] = {
    [JSON_NULL] = "null",       [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
    [JSON_STRING] = "a string", [JSON_KEY] = "a key",          [JSON_OBJECT] = "an object",
    [JSON_ARRAY] = "an array",  [JSON_CLOSE] = "nothing",      [JSON_END] = "nothing"};

bool json_head_is_json(struct chars head)
{
    struct json_lexer *lexer = json_lexer_new(0);
    const struct json_token *tokens;
    size_t count = json_lexer_feed(lexer, head.at, head.length, &tokens);
    bool is_json = count && (tokens->type == JSON_OBJECT || tokens->type == JSON_ARRAY) &&
                   (count == 1 ? !json_lexer_problem(lexer, &(uint64_t){0}) : tokens[1].type >= JSON_KEY);
    json_lexer_free(lexer);
    return is_json;
}

bool json_head_has_key(struct chars head, const char *key)
{
    struct json_lexer *lexer = json_lexer_new(0);
    const struct json_token *tokens;
    bool has_key = false;
    for (size_t count = json_lexer_feed(lexer, head.at, head.length, &tokens), at = 0, depth = 0;
         at < count && !has_key; at++) {
        depth += tokens[at].type == JSON_OBJECT || tokens[at].type == JSON_ARRAY;
        depth -= tokens[at].type == JSON_CLOSE;
        has_key = depth == 1 && tokens[at].type == JSON_KEY &&
                  chars_are((struct chars){tokens[at].text, tokens[at].length}, key);
    }
    json_lexer_free(lexer);
    return has_key;
}

/* The lexer goes over an unfinished token again with each piece, so pieces grow along with a long one. */
static void lex_more(struct json_input *json)
{
    struct input *input = json->input;
    struct chars piece = input_peek(input, MIN(json->unfinished_bytes, JSON_TOKEN_LIMIT / 4) + 1);
    if (!json->lexer)
        json->lexer = json_lexer_new(input_offset(input));
    size_t count = json_lexer_feed(json->lexer, piece.at, piece.length, &json->next);
    json->end = count ? json->next + count : json->next;
    json->unfinished_bytes = count ? 0 : json->unfinished_bytes + piece.length;
    json->problem = json_lexer_problem(json->lexer, &json->problem_offset);
    json->has_ended = !piece.length;
    input_skip(input, piece.length);
    if (json->unfinished_bytes > JSON_TOKEN_LIMIT)
        input_fail(input, "a value is longer than the limit of 256 MiB");
}

const struct json_token *json_refill(struct json_input *json)
{
    static const struct json_token end = {.type = JSON_END};
    struct input *input = json->input;
    input->style = PLACE_BOTH;
    while (json->next == json->end && !json->has_ended && !json->problem && !input->error)
        lex_more(json);
    if (json->next != json->end && !input->error)
        return json->next;
    if (json->problem) {
        input->place = json->problem_offset;
        input_fail(input, "this is not valid JSON: %s", json->problem);
    }
    if (json->depth > json->may_stay_open && !json->is_broken)
        input_cut_short(input);
    json->is_broken |= json->depth > 0;
    return &end;
}

static const struct json_token *take(struct json_input *json)
{
    const struct json_token *token = json_peek(json);
    if (token->type == JSON_END)
        return token;
    json->next++;
    json->input->place = token->offset;
    json->depth -= token->type == JSON_CLOSE;
    if ((token->type == JSON_OBJECT || token->type == JSON_ARRAY) && ++json->depth > JSON_DEPTH_LIMIT)
        input_fail(json->input, "values nest deeper than the limit of %d", JSON_DEPTH_LIMIT);
    return token;
}

void json_enter(struct json_input *json, enum json_type type, const char *what)
{
    enum json_type found = take(json)->type;
    if (found != type && !json_is_broken(json))
        input_fail(json->input, "%s must be %s, not %s", what, type_names[type], type_names[found]);
}

bool json_member(struct json_input *json, struct chars *key)
{
    const struct json_token *token = take(json);
    *key = (struct chars){token->text, token->length};
    return token->type == JSON_KEY;
}

bool json_item(struct json_input *json)
{
    if (json_peek(json)->type < JSON_CLOSE)
        return true;
    take(json);
    return false;
}

void json_skip(struct json_input *json)
{
    for (size_t depth = json->depth; take(json)->type != JSON_END && json->depth > depth;)
        continue;
}

struct chars json_text(struct json_input *json, const char *what)
{
    const struct json_token *token = take(json);
    if (token->type > JSON_STRING && !json_is_broken(json))
        input_fail(json->input, "%s must be a string or a number, not %s", what, type_names[token->type]);
    return (struct chars){token->text, token->length};
}

static void refuse_number(struct json_input *json, struct chars text, const char *what, const char *kind)
{
    if (!json_is_broken(json))
        input_fail(json->input, "%s must be %s within range, not '%.*s'", what, kind,
                   QUOTED(text.at ? text : chars_of("null")));
}

int64_t json_whole(struct json_input *json, const char *what)
{
    struct chars text = json_text(json, what);
    int64_t value = 0;
    if (!number_whole(text, &value))
        refuse_number(json, text, what, "a whole number");
    return value;
}

int64_t json_scaled(struct json_input *json, int decimals, const char *what)
{
    struct chars text = json_text(json, what);
    int64_t value = 0;
    if (!number_scaled(text, decimals, &value))
        refuse_number(json, text, what, "a number");
    return value;
}

long double json_number(struct json_input *json, const char *what)
{
    struct chars text = json_text(json, what);
    long double value = 0;
    if (number_real(text, &value))
        return value;
    refuse_number(json, text, what, "a number");
    return 0;
}

int json_input_close(struct json_input *json)
{
    if (!json->depth && take(json)->type != JSON_END)
        input_fail(json->input, "more follows the end of the JSON; were two files joined?");
    json_lexer_free(json->lexer);
    return json->input->error;
}

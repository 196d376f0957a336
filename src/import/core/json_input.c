#include "import/core/json_input.h"

#include "import/core/numbers.h"

static const char *const type_names[] = {
    [JSON_NULL] = "null",       [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
    [JSON_STRING] = "a string", [JSON_KEY] = "a key",          [JSON_OBJECT] = "an object",
    [JSON_ARRAY] = "an array",  [JSON_CLOSE] = "nothing",      [JSON_END] = "nothing"};

static struct json_tokens lex_head(struct chars head, bool *is_sound)
{
    struct json_lexer *lexer = json_lexer_new(0);
    struct json_tokens tokens = {0};
    json_lexer_feed(lexer, head.at, head.length, &tokens);
    *is_sound = !tokens.problem;
    json_lexer_free(lexer);
    return tokens;
}

bool json_head_is_json(struct chars head)
{
    bool is_sound;
    struct json_tokens tokens = lex_head(head, &is_sound);
    const struct json_token *first = tokens.all.items;
    bool is_json = tokens.all.count && (first->type == JSON_OBJECT || first->type == JSON_ARRAY) &&
                   (tokens.all.count == 1 ? is_sound : first[1].type >= JSON_KEY);
    json_tokens_free(&tokens);
    return is_json;
}

bool json_head_has_key(struct chars head, const char *key)
{
    struct json_tokens tokens = lex_head(head, &(bool){0});
    bool has_key = false;
    size_t depth = 0;
    array_each (token, &tokens.all) {
        depth += token->type == JSON_OBJECT || token->type == JSON_ARRAY;
        depth -= token->type == JSON_CLOSE;
        has_key |= depth == 1 && token->type == JSON_KEY &&
                   chars_are((struct chars){token->text, token->length}, key);
    }
    json_tokens_free(&tokens);
    return has_key;
}

const struct json_token *json_refill(struct json_input *json)
{
    static const struct json_token end = {.type = JSON_END};
    struct input *input = json->input;
    input->style = PLACE_BOTH;
    json->pieces = json->pieces ? json->pieces : json_pieces_new(input);
    while (json->next == json->end && !input->error) {
        if (json->tokens && json->tokens->problem) {
            input->place = json->tokens->problem_offset;
            input_fail(input, "this is not valid JSON: %s", json->tokens->problem);
        }
        if (!(json->tokens = json_pieces_next(json->pieces)))
            break;
        json->next = json->tokens->all.items;
        json->end = json->next ? json->next + json->tokens->all.count : NULL;
    }
    if (json->next != json->end && !input->error)
        return json->next;
    if (json->depth > json->may_stay_open && !json->is_broken)
        input_cut_short(input);
    json->is_broken |= json->depth > 0;
    return &end;
}

const struct json_token *json_take_any(struct json_input *json)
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
    enum json_type found = json_take(json)->type;
    if (found != type && !json_is_broken(json))
        input_fail(json->input, "%s must be %s, not %s", what, type_names[type], type_names[found]);
}

bool json_item(struct json_input *json)
{
    if (json_peek(json)->type < JSON_CLOSE)
        return true;
    json_take(json);
    return false;
}

void json_skip(struct json_input *json)
{
    for (size_t depth = json->depth; json_take(json)->type != JSON_END && json->depth > depth;)
        continue;
}

struct chars json_text(struct json_input *json, const char *what)
{
    const struct json_token *token = json_take(json);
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
    if (!json->depth && json_take(json)->type != JSON_END)
        input_fail(json->input, "more follows the end of the JSON; were two files joined?");
    json_pieces_free(json->pieces);
    return json->input->error;
}

/* Hands out the tokens of an input piece by piece. Splitting a long file into tokens takes as long as all
 * else that an import does, so another thread does that, a few pieces ahead. */
#ifndef JUDDER_IMPORT_CORE_JSON_PIECES_H
#define JUDDER_IMPORT_CORE_JSON_PIECES_H

#include "base/json.h"
#include "import/core/input.h"

enum {
    JSON_TOKEN_LIMIT = 256 << 20
};

struct json_pieces;

struct json_pieces *json_pieces_new(struct input *input);

/* They last until the next call. NULL at the end. */
const struct json_tokens *json_pieces_next(struct json_pieces *pieces);
void json_pieces_free(struct json_pieces *pieces); /* takes NULL */

#endif

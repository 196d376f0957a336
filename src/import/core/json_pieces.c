#include "import/core/json_pieces.h"

#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 64 * 1024,
    PIECES = 64, /* enough to go on with while the other thread sorts */
};

struct piece {
    byte_array text;
    struct input_view view;
    struct json_tokens tokens;
};

struct json_pieces {
    struct input *input;
    struct json_lexer *lexer;
    struct piece ring[PIECES];
    size_t read_count, given_count;
    size_t unfinished_bytes; /* since the latest token that was given */
    bool has_thread;
    pthread_t thread;
    sem_t was_read, was_lexed;
};

static void lex(struct json_pieces *pieces, size_t number)
{
    struct piece *piece = &pieces->ring[number % PIECES];
    json_lexer_feed(pieces->lexer, piece->view.text.at, piece->view.text.length, &piece->tokens);
    sem_post(&pieces->was_lexed);
}

/* An empty piece stops it. */
static void *lex_ahead(void *context)
{
    struct json_pieces *pieces = context;
    for (size_t number = 0;; number++) {
        TEMP_FAILURE_RETRY(sem_wait(&pieces->was_read));
        if (!pieces->ring[number % PIECES].text.count)
            return NULL;
        lex(pieces, number);
    }
}

struct json_pieces *json_pieces_new(struct input *input)
{
    struct json_pieces *pieces = memory_zeroed(1, sizeof *pieces);
    pieces->input = input;
    pieces->lexer = json_lexer_new(input_offset(input));
    sem_init(&pieces->was_read, false, 0);
    sem_init(&pieces->was_lexed, false, 0);
    pieces->has_thread = input_peek(input, 2 * PIECE_BYTES).length >= 2 * PIECE_BYTES &&
                         !thread_start(&pieces->thread, lex_ahead, pieces);
    return pieces;
}

/* The lexer goes over an unfinished token again with each piece, so pieces grow along with a long one. */
static bool read_piece(struct json_pieces *pieces)
{
    struct input *input = pieces->input;
    struct chars text =
        input_peek(input, MIN(MAX(pieces->unfinished_bytes / 2, PIECE_BYTES), JSON_TOKEN_LIMIT / 8));
    if (!text.length)
        return false;
    struct piece *piece = &pieces->ring[pieces->read_count % PIECES];
    array_free(&piece->text); /* it may have been a long one */
    bytes_append(&piece->text, text.at, text.length);
    piece->view = input_view(input);
    piece->view.text.at = (const char *)piece->text.items;
    input->at += text.length;
    if (pieces->has_thread)
        sem_post(&pieces->was_read);
    else
        lex(pieces, pieces->read_count);
    pieces->read_count++;
    return true;
}

const struct json_tokens *json_pieces_next(struct json_pieces *pieces)
{
    /* The piece that was given last stays, for the place in a message. */
    while (pieces->read_count < pieces->given_count + (pieces->unfinished_bytes ? 1 : PIECES - 1) &&
           read_piece(pieces))
        continue;
    if (pieces->given_count == pieces->read_count)
        return NULL;
    TEMP_FAILURE_RETRY(sem_wait(&pieces->was_lexed));
    const struct piece *piece = &pieces->ring[pieces->given_count++ % PIECES];
    pieces->input->behind = piece->view;
    pieces->unfinished_bytes = piece->tokens.all.count ? 0 : pieces->unfinished_bytes + piece->text.count;
    if (pieces->unfinished_bytes > JSON_TOKEN_LIMIT)
        input_fail(pieces->input, "a value is longer than the limit of 256 MiB");
    return &piece->tokens;
}

void json_pieces_free(struct json_pieces *pieces)
{
    if (!pieces)
        return;
    if (pieces->has_thread) {
        pieces->ring[pieces->read_count % PIECES].text.count = 0;
        sem_post(&pieces->was_read);
        pthread_join(pieces->thread, NULL);
    }
    pieces->input->behind = (struct input_view){0};
    for (struct piece *piece = pieces->ring; piece < pieces->ring + PIECES; piece++) {
        array_free(&piece->text);
        json_tokens_free(&piece->tokens);
    }
    json_lexer_free(pieces->lexer);
    free(pieces);
}

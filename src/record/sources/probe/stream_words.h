/* Takes a stream's words apart, and trusts none of them. What concerns only the stream's own track is done at
 * once, on whichever thread. The rest is the decoder's, and in a shard it waits for the writer's thread. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_STREAM_WORDS_H
#define JUDDER_RECORD_SOURCES_PROBE_STREAM_WORDS_H

#include "record/sources/probe/decoder.h"

/* Decodes from `words[*at]` until it has reached `words[stop]`, and moves `*at` past what it took. A record
 * may go on up to `words[count]`. In a shard, nothing but the stream and its track changes. */
enum decoded stream_words_take(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                               uint32_t *at, uint32_t stop, uint32_t count);

/* Gives the decoder the records that a shard has left. Returns the time of the first garbage, or -1. */
int64_t stream_words_catch_up(struct decoder *decoder, struct stream_state *stream);

#endif

/* The bytes of a block of entries. */
#ifndef JUDDER_CAPTURE_CODEC_ENTRY_CODING_H
#define JUDDER_CAPTURE_CODEC_ENTRY_CODING_H

#include "base/bytes.h"
#include "capture/codec/block.h"
#include "capture/model/series_model.h"

/* Sorts the entries by time, and returns the block's summary, whose `track` is the highest that they name. */
struct block entries_encode(byte_array *to, entry_array *entries, bool weights_last);

/* Replaces `entries`. Returns false if the bytes are malformed or disagree with the summary. */
bool entries_decode(struct cursor from, const struct block *block, bool weights_last, entry_array *entries);

#endif

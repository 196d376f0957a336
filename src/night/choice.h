/* Chooses which of the kept stretches stay when the file is compacted. */
#ifndef JUDDER_NIGHT_CHOICE_H
#define JUDDER_NIGHT_CHOICE_H

#include "night/sift.h"
#include "night/wishes.h"

/* The kept time, cut at the edges of all wishes, and what each piece takes of the file. */
struct choice {
    const wish_array *wishes; /* ranked */
    interval_array pieces;
    struct piece_cost *costs;
};

void choice_start(struct choice *choice, const interval_array *kept, const wish_array *wishes,
                  int64_t now_ns);
void choice_weigh(struct choice *choice, struct sifter *sifter, const struct sifted_block *block);

/* Replaces `chosen` with stretches of about that many bytes in all. */
void choice_make(struct choice *choice, double bytes, interval_array *chosen);
void choice_free(struct choice *choice);

#endif

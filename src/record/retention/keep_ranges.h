/* Stretches of time whose detail is wanted, and how much. */
#ifndef JUDDER_NIGHT_WISHES_H
#define JUDDER_NIGHT_WISHES_H

#include "analysis/intervals.h"

enum wish_kind {
    WISH_SLOW,    /* worth: the frame's duration */
    WISH_NEAR,    /* the frames around that one, with its worth */
    WISH_SAVED,   /* worth: when it was asked for */
    WISH_TYPICAL, /* worth: such that those above any value are evenly spread */
};

struct wish {
    struct interval time;
    enum wish_kind kind;
    int64_t worth;
    int64_t subject_ns; /* tells one frame or request from another */
};

typedef ARRAY(struct wish) wish_array;

/* Joins it to a recent one with the same subject, if they meet. */
void wishes_add(wish_array *wishes, struct wish wish);

/* Sorts them by kind, the worthiest first, and forgets all but that many of each kind. */
void wishes_rank(wish_array *wishes, size_t most);

#endif

/* Tells where a thread waited, and whether a loop could be idle there. */
#ifndef JUDDER_ANALYSIS_LOOPS_WAIT_PLACES_H
#define JUDDER_ANALYSIS_LOOPS_WAIT_PLACES_H

#include "capture/read/reader.h"

enum wait_kind {
    WAIT_UNSEEN,   /* it was over before anybody looked */
    WAIT_WORK,     /* for a disk, a child, a processor and the like, which is never idle */
    WAIT_LOCK,     /* idle only as the gate before an idle place */
    WAIT_EVENTS,   /* for any of several descriptors */
    WAIT_CLIENT,   /* for a new connection, or for one that was accepted */
    WAIT_INPUT,    /* for any other one descriptor */
    WAIT_WAKE_UP,  /* by another thread or a signal */
    WAIT_SLEEP,    /* or for a timer */
    WAIT_HARDWARE, /* for a display or a sound device, which sets the pace */
    WAIT_KINDS
};

struct wait_place {
    enum wait_kind kind;
    uint32_t path;  /* its calls, as a number in `paths` */
    uint32_t names; /* likewise only its functions, if the call that tells where it is has no line; or 0 */
    uint32_t call;  /* the system call's label, as a text */
    uint32_t name, peer; /* of the object of WAIT_INPUT, as texts */
    uint32_t function;   /* the text that best tells where it is, or 0 */
    uint32_t depth;      /* how many functions of the program's own lead there */
    bool is_cut, is_socket;
    bool is_audio;
    bool has_timer;       /* among its descriptors */
    bool is_of_scheduler; /* a thread of Go's has no goroutine to run */
    bool is_filler;       /* a goroutine was not seen, or had ended; that is never work */
};

enum {
    PLACE_UNSEEN = 0,
    PLACE_WORK = 1,
};

struct wait_places {
    const struct capture *capture;
    ARRAY(struct wait_place) all;
    struct intern keys, paths;
    struct map of_wait;     /* by stack and label: the place, plus 1 */
    struct map of_stack;    /* the path, plus 1. It stays, though better names may come. */
    struct map site_traits; /* by site */
    u32_array sites, names;
};

void wait_places_start(struct wait_places *places, const struct capture *capture);
uint32_t wait_place_of(struct wait_places *places, const struct entry *wait);

/* The path of a sample, which is a place's if the sample was taken in that very call. */
uint32_t wait_places_path(struct wait_places *places, uint32_t stack);

/* Whether the two are the same call, as far as their stacks reach. */
bool wait_places_share_call(const struct wait_places *places, const struct wait_place *a,
                            const struct wait_place *b);
void wait_places_free(struct wait_places *places);

#endif

/* Takes out of a track the calls that are too short, so that their time falls to the zone around them. A
 * begin is held back until its zone is known to stay. */
#ifndef JUDDER_CAPTURE_WRITE_ZONE_SIEVE_H
#define JUDDER_CAPTURE_WRITE_ZONE_SIEVE_H

#include "base/memory.h"

#define NEVER_STEPS INT64_MAX

/* Zeroed, it is that of a zone that the program made itself. Such a zone stays, and so do the calls around it
 * unless they last NEVER_STEPS. */
struct site_rule {
    int64_t least_steps;
    bool is_call;
};

typedef ARRAY(struct site_rule) site_rule_array; /* by site */

struct sifted_zone {
    uint32_t site;
    int64_t start, least_steps;
};

/* Zeroed, it has nothing open. */
struct zone_sieve {
    ARRAY(struct sifted_zone) open;
    size_t passed;   /* of the outermost that are open, this many are no longer held back */
    size_t too_deep; /* open beyond DEPTH_LIMIT */
};

/* What the sieves of one thread share. They add what passes to `operations` and `steps`. */
struct sifting {
    const site_rule_array *rules;
    u32_array operations;
    i64_array steps;
};

void zone_sieve_add(struct zone_sieve *sieve, struct sifting *sifting, const uint32_t *operations,
                    const int64_t *steps, size_t count);

/* Forgets the innermost zone if it is still held back, and returns whether it was. */
bool zone_sieve_withdraw(struct zone_sieve *sieve);

/* Passes the open zones that have lasted long enough by `step`. Returns whether others remain. */
bool zone_sieve_age(struct zone_sieve *sieve, struct sifting *sifting, int64_t step);

/* The innermost of the program's own zones, or 0. */
uint32_t zone_sieve_own_site(const struct zone_sieve *sieve, const site_rule_array *rules);

#endif

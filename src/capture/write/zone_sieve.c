#include "capture/write/zone_sieve.h"

#include "capture/model/model.h"

static struct site_rule rule_of(const site_rule_array *rules, uint32_t site)
{
    return site < rules->count ? rules->items[site] : (struct site_rule){0};
}

/* For the begins that are held back and this many more operations, so that the rest need not check. */
static void make_room(struct zone_sieve *sieve, struct sifting *sifting, size_t count)
{
    size_t needed = sifting->operations.count + sieve->open.count + count + 1;
    array_reserve(&sifting->operations, needed);
    array_reserve(&sifting->steps, needed);
    array_reserve(&sieve->open, sieve->open.count + count + 1);
}

static inline void pass(struct sifting *sifting, const struct sifted_zone *zone, uint32_t operation,
                        int64_t step)
{
    size_t at = sifting->operations.count;
    sifting->operations.items[at] = operation;
    sifting->steps.items[at] = step;
    sifting->operations.count = at + (zone->least_steps != NEVER_STEPS);
}

static inline void pass_begins(struct zone_sieve *sieve, struct sifting *sifting, size_t count)
{
    for (; sieve->passed < count; sieve->passed++) {
        const struct sifted_zone *zone = &sieve->open.items[sieve->passed];
        pass(sifting, zone, zone->site, zone->start);
    }
}

static inline void take_end(struct zone_sieve *sieve, struct sifting *sifting, uint32_t operation,
                            int64_t step)
{
    if (sieve->too_deep || !sieve->open.count) {
        sieve->too_deep -= sieve->too_deep > 0;
        return;
    }
    const struct sifted_zone *zone = array_last(&sieve->open);
    if (MAX(step - zone->start, 0) >= zone->least_steps)
        pass_begins(sieve, sifting, sieve->open.count);
    if (sieve->passed == sieve->open.count--) {
        pass(sifting, zone, operation, step);
        sieve->passed--;
    }
}

void zone_sieve_add(struct zone_sieve *sieve, struct sifting *sifting, const uint32_t *operations,
                    const int64_t *steps, size_t count)
{
    make_room(sieve, sifting, count);
    /* Copies, which the compiler can keep in registers. */
    struct zone_sieve own = *sieve;
    struct sifting out = *sifting;
    const site_rule_array rules = *sifting->rules;
    for (size_t at = 0; at < count; at++) {
        if (operations[at] < FIRST_SITE)
            take_end(&own, &out, operations[at], steps[at]);
        else if (own.open.count == DEPTH_LIMIT)
            own.too_deep++;
        else
            own.open.items[own.open.count++] =
                (struct sifted_zone){operations[at], steps[at], rule_of(&rules, operations[at]).least_steps};
    }
    *sieve = own;
    *sifting = out;
}

bool zone_sieve_withdraw(struct zone_sieve *sieve)
{
    bool is_held_back = !sieve->too_deep && sieve->passed < sieve->open.count;
    sieve->open.count -= is_held_back;
    return is_held_back;
}

bool zone_sieve_age(struct zone_sieve *sieve, struct sifting *sifting, int64_t step)
{
    if (sieve->passed == sieve->open.count)
        return false;
    make_room(sieve, sifting, 0);
    size_t count = sieve->open.count;
    while (count > sieve->passed &&
           step - sieve->open.items[count - 1].start < sieve->open.items[count - 1].least_steps)
        count--;
    pass_begins(sieve, sifting, count);
    return sieve->passed < sieve->open.count;
}

uint32_t zone_sieve_own_site(const struct zone_sieve *sieve, const site_rule_array *rules)
{
    for (size_t at = sieve->open.count; at--;)
        if (!rule_of(rules, sieve->open.items[at].site).is_call)
            return sieve->open.items[at].site;
    return 0;
}

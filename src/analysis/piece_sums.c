#include "analysis/piece_sums.h"

static void add_to_zone(struct piece_sums *sums, uint32_t path, double ns)
{
    array_each (zone, &sums->zones) {
        if (zone->path == path) {
            zone->ns += ns;
            return;
        }
    }
    array_push(&sums->zones, (struct zone_share){path, ns});
}

void piece_sums_add(struct piece_sums *sums, const struct piece *piece, double ns)
{
    sums->start_ns = sums->count++ ? MIN(sums->start_ns, piece->start_ns) : piece->start_ns;
    sums->end_ns = MAX(sums->end_ns, piece->end_ns);
    sums->ns += ns;
    sums->guessed_ns += piece->is_caller_guessed ? ns : 0;
    sums->kinds_ns[piece->kind] += ns;
    if (!sums->longest || piece->ns > sums->longest->ns)
        sums->longest = piece;
    if (!sums->longest_of_kind[piece->kind] || piece->ns > sums->longest_of_kind[piece->kind]->ns)
        sums->longest_of_kind[piece->kind] = piece;
    add_to_zone(sums, piece->zone, ns);
}

uint32_t piece_sums_main_zone(const struct piece_sums *sums)
{
    struct zone_share main = {0};
    array_each (zone, &sums->zones)
        main = zone->ns > main.ns ? *zone : main;
    return main.path;
}

bool path_lies_under(const struct paths *paths, uint32_t path, uint32_t ancestor)
{
    while (path > ancestor)
        path = paths->all.items[path].parent;
    return path == ancestor;
}

struct finding piece_sums_zone(const struct piece_sums *sums, const struct paths *zones,
                               const cause_array *by_zone)
{
    array_each (other, by_zone) {
        double inside_ns = 0;
        array_each (zone, &sums->zones)
            inside_ns += path_lies_under(zones, zone->path, other->culprit.zone.path) ? zone->ns : 0;
        if (other->culprit.zone.path && 2 * inside_ns >= sums->ns)
            return other->culprit.zone;
    }
    return (struct finding){.path = piece_sums_main_zone(sums)};
}

void piece_sums_describe(const struct piece_sums *sums, struct culprit *culprit)
{
    if (!sums->longest)
        return;
    culprit->track = sums->longest->track;
    culprit->end_ns = sums->longest->activity == ACTIVITY_RUNNING ? sums->end_ns : sums->longest->end_ns;
    culprit->kind = sums->longest->kind;
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        if (sums->kinds_ns[kind] > sums->kinds_ns[culprit->kind])
            culprit->kind = kind;
    if (culprit->kind != CAUSE_CPU && culprit->kind != CAUSE_PREEMPTED &&
        sums->longest_of_kind[culprit->kind])
        culprit->leaf = sums->longest_of_kind[culprit->kind]->path;
    culprit->lock = culprit->kind == CAUSE_LOCK && sums->longest_of_kind[CAUSE_LOCK]
                        ? sums->longest_of_kind[CAUSE_LOCK]->lock
                        : 0;
    culprit->is_caller_guessed = 2 * sums->guessed_ns > sums->ns;
    if (culprit->is_caller_guessed)
        culprit->function.path = culprit->leaf = ROOT_PATH;
}

void piece_sums_free(struct piece_sums *sums)
{
    array_free(&sums->zones);
}

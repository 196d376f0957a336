#include "analysis/frames/loop_guess.h"

#include "analysis/query/walk_entries.h"
#include "base/trie.h"
#include "base/units.h"

/* Around the middle of the capture, which is past any loading. */
#define REACH_NS (3 * SECOND_NS)

enum {
    MAX_ENTRIES = 1 << 18,
    MIN_VISITS = 10,
    SHOWN_GUESSES = 3,
    SEVERAL_CALLERS = ID_LIMIT,
};

/* A function under its callers on one thread, or that thread itself. Inlined ones cannot be watched, and are
 * left out. */
struct visited {
    uint32_t parent, name;
    bool is_system;
    size_t visits;     /* runs of consecutive stacks that hold it */
    size_t last_stack; /* the number of the latest of them */
    int64_t running_ns, first_ns, last_ns;
};

struct guess {
    struct capture *capture;
    entry_array entries;
    TRIE(struct visited) nodes;
    struct map callers; /* by name: the one location that calls it, or SEVERAL_CALLERS */
    u32_array locations;
};

/* The other states have stacks that are borrowed from their neighbours. */
static void take_entry(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct guess *guess = context;
    if (entry->state != STATE_UNSEEN && entry->state != STATE_PREEMPTED && guess->entries.count < MAX_ENTRIES)
        array_push(&guess->entries, *entry);
}

static int by_track_and_time(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    return first->track != second->track ? COMPARE(first->track, second->track)
                                         : COMPARE(first->time_ns, second->time_ns);
}

static uint32_t child_of(struct guess *guess, uint32_t parent, uint32_t name, bool is_system)
{
    return trie_child(&guess->nodes, parent, name, (struct visited){parent, name, is_system, .visits = 0});
}

static void note_caller(struct guess *guess, uint32_t name, uint32_t location)
{
    uint32_t known = map_get(&guess->callers, name);
    map_put(&guess->callers, name, !known || known == location ? location : SEVERAL_CALLERS);
}

/* Returns whether the stack was whole, and so took the number. */
static bool visit(struct guess *guess, const struct entry *entry, size_t number)
{
    const struct capture *capture = guess->capture;
    guess->locations.count = 0;
    for (uint32_t stack = entry->stack; stack; stack = capture_stack(capture, stack).parent)
        array_push(&guess->locations, capture_stack(capture, stack).location);
    if (!guess->locations.count ||
        *capture_text(capture, capture_label_text(capture, *array_last(&guess->locations))) == '[')
        return false;
    uint32_t at = child_of(guess, 0, entry->track, true);
    const struct located_function *function;
    for (size_t depth = guess->locations.count;
         depth-- && capture_location(capture, guess->locations.items[depth], &function);) {
        uint32_t name = capture_site(capture, function->site).name;
        if (depth + 1 < guess->locations.count)
            note_caller(guess, name, guess->locations.items[depth + 1]);
        at = child_of(guess, at, name, function->is_system);
        struct visited *node = &guess->nodes.items[at];
        node->first_ns = node->visits ? node->first_ns : entry->time_ns;
        node->last_ns = entry->time_ns;
        node->visits += !node->visits || node->last_stack + 1 != number;
        node->last_stack = number;
        node->running_ns += entry->state < STATE_BLOCKED ? entry->weight : 0;
    }
    return true;
}

/* The function that holds the loop stays on the stack, while those that it calls come and go. One that
 * is called from several places hardly runs once a frame. */
static bool is_candidate(const struct guess *guess, const struct visited *node)
{
    const struct visited *caller = &guess->nodes.items[node->parent];
    bool is_one_burst = node->last_ns - node->first_ns < MIN(guess->capture->duration_ns, 2 * REACH_NS) / 4;
    return !node->is_system && node->visits >= MIN_VISITS && caller->visits < MIN_VISITS && !is_one_burst &&
           map_get(&guess->callers, node->name) != SEVERAL_CALLERS &&
           !strstr(capture_text(guess->capture, node->name), "+0x");
}

static int busiest_first(const void *a, const void *b)
{
    return COMPARE(((const struct visited *)b)->running_ns, ((const struct visited *)a)->running_ns);
}

static char *list_candidates(const struct guess *guess)
{
    ARRAY(struct visited) candidates = {0};
    struct map listed = {0}; /* the threads of a pool share their functions */
    array_each (node, &guess->nodes) {
        if (!is_candidate(guess, node) || map_get(&listed, node->name))
            continue;
        map_put(&listed, node->name, 1);
        array_push(&candidates, *node);
    }
    map_free(&listed);
    array_sort(&candidates, busiest_first);
    char *list = NULL;
    for (size_t i = 0, count = MIN(candidates.count, SHOWN_GUESSES); i < count; i++) {
        char *before = list;
        list = string_format("%s%s%s", i ? before : "",
                             !i               ? ""
                             : i + 1 == count ? " or "
                                              : ", ",
                             capture_text(guess->capture, candidates.items[i].name));
        free(before);
    }
    array_free(&candidates);
    return list;
}

char *loop_guess(struct capture *capture)
{
    struct guess guess = {.capture = capture};
    int64_t middle_ns = capture->duration_ns / 2;
    interval_array window = {.items = &(struct interval){middle_ns - REACH_NS, middle_ns + REACH_NS},
                             .count = 1};
    for (const char *const *name = (const char *const[]){"samples", "waits", NULL}; *name; name++) {
        const struct capture_series *series = capture_find_series(capture, *name);
        if (series && !series->is.is_timeless)
            walk_entries(&(struct entry_walk){capture, series, &window, NULL, take_entry, .context = &guess});
    }
    array_sort(&guess.entries, by_track_and_time);
    size_t number = 0;
    array_each (entry, &guess.entries)
        number += visit(&guess, entry, number);
    char *list = list_candidates(&guess);
    array_free(&guess.entries);
    trie_free(&guess.nodes);
    array_free(&guess.locations);
    map_free(&guess.callers);
    return list;
}

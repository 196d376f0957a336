#include "analysis/loops/loop_ranking.h"

#include "analysis/query/tracks.h"

#include <fnmatch.h>
#include <math.h>

#define LONGEST_NAP_NS (2500 * MICROSECOND_NS)
#define GLANCE_NS (50 * MICROSECOND_NS)

enum {
    MIN_TURNS = 8,
    LEAST_SHARE = 200, /* one part in as many of all CPU time */
};

/* Threads of runtimes, allocators and graphics drivers, for which nobody waits turn by turn. */
static const char housekeepers[] =
    "@(C[12] Compiler|VM |GC |G1 |ZWorker|Service Thread|Monitor Defl|Sweeper |V8 |SGen |.NET Tiered|"
    ".NET BGC|jemalloc_bg|llvmpipe-)*";

static const struct wait_place *place_of(const struct loop_finder *finder, const struct found_loop *loop)
{
    return place_of_use(&finder->idle, &finder->idle.uses.items[loop->use]);
}

static bool is_of_goroutines(const struct loop_finder *finder, const struct found_loop *loop)
{
    return finder->idle.places.capture->tracks.items[loop->first_track].is.kind == TRACK_FIBER;
}

/* One turn of such a thread may serve several goroutines, and none of it is spent waiting for a mutex. */
static bool only_hosts_goroutines(const struct loop_finder *finder, const struct found_loop *loop)
{
    const struct capture_track *tracks = finder->idle.places.capture->tracks.items;
    array_each (other, &finder->loops)
        if (place_of(finder, loop)->is_of_scheduler && is_of_goroutines(finder, other) &&
            other->sums.turns >= MIN_TURNS &&
            tracks[other->first_track].is.process == tracks[loop->first_track].is.process)
            return true;
    return false;
}

static char *describe(const struct loop_finder *finder, const struct found_loop *loop)
{
    const struct capture *capture = finder->idle.places.capture;
    const struct wait_place *place = place_of(finder, loop);
    const char *thread = track_name(capture, loop->first_track),
               *plural = loop->has_processes ? "processes" : "threads";
    if (place->kind == WAIT_WORK)
        return string_format("the lives of %s %s like %s, each started for one task",
                             spell_count(loop->threads).text, plural, thread);
    if (place->is_filler)
        return string_copy("the lives of goroutines, each started for one task, timed to about 1 ms");
    char *threads = loop->threads == 1 ? string_copy(thread)
                    : is_of_goroutines(finder, loop)
                        ? string_format("%s goroutines", spell_count(loop->threads).text)
                        : string_format("%s %s like %s", spell_count(loop->threads).text, plural, thread);
    const char *call = capture_text(capture, place->call), *function = capture_text(capture, place->function);
    char *where =
        place->kind == WAIT_UNSEEN ? string_copy("of any kind, since judder could not see where they were")
        : !*call || is_of_goroutines(finder, loop)
            ? string_format("in %s", place->is_of_scheduler ? "Go's scheduler" : function)
            : string_format("in %s%s%.*s", function, *function ? " > " : "", (int)strlen(call) - 2, call + 1);
    char *words = string_format("the busy stretches of %s, between waits %s%s", threads, where,
                                loop->tasks                      ? " or their starts and ends"
                                : is_of_goroutines(finder, loop) ? ", timed to about 1 ms"
                                                                 : "");
    free(where);
    free(threads);
    return words;
}

/* A loop that naps for a millisecond at a time until its next frame is due, or one that also wakes for
 * packets. */
static bool mostly_glances(const struct found_loop *loop, struct period_vote of_all,
                           struct period_vote of_working)
{
    const struct turn_sums *sums = &loop->sums;
    if (sums->working_turns < MIN_TURNS || sums->working_turns < sums->turns / 50 ||
        sums->working_ns < sums->work_ns * 2 / 3)
        return false;
    return of_all.period_ns ? of_all.period_ns < LONGEST_NAP_NS && of_all.work_ns < GLANCE_NS
                            : of_working.period_ns;
}

static struct loop_facts facts_of(const struct loop_finder *finder, const struct found_loop *loop)
{
    /* A server has a timer too, for its housekeeping. */
    bool mostly_ticks = loop->sums.ticks_ns >= loop->sums.work_ns * 2 / 3;
    struct period_vote vote = mostly_ticks ? period_elect(&loop->votes) : (struct period_vote){0};
    struct period_vote of_working = period_elect(&loop->working_votes);
    bool skips_glances = mostly_ticks && mostly_glances(loop, vote, of_working);
    vote = skips_glances ? of_working : vote;
    return (struct loop_facts){.name =
                                   string_copy(track_name(finder->idle.places.capture, loop->first_track)),
                               .words = describe(finder, loop),
                               .period_ns = vote.period_ns,
                               .work_ns = vote.work_ns,
                               .unparted_ns = loop->sums.unparted_ns,
                               .skips_glances = skips_glances,
                               .is_audio = place_of(finder, loop)->is_audio,
                               .number = (uint32_t)(loop - finder->loops.items)};
}

/* What the program's other loops say of a loop's part in it. */
struct company {
    bool has_paced_work;  /* so pools most likely work for that */
    bool has_tasks;       /* so a loop that accepts only starts those */
    double work_ns;       /* of all loops */
    uint64_t event_turns; /* of the busiest loop that could hand requests to a pool */
};

static double prior_of(const struct found_loop *loop, enum wait_kind kind, const struct loop_facts *facts,
                       struct company company)
{
    double prior = loop->has_main_thread ? 2 : 1;
    if (kind == WAIT_WAKE_UP && !facts->period_ns) {
        bool serves_requests = company.event_turns && 5 * loop->sums.turns >= 2 * company.event_turns;
        /* Workers that share one job all wake for it. */
        return company.has_paced_work || !serves_requests
                   ? prior / (company.has_paced_work ? 8 : 2) / cbrt((double)loop->threads)
                   : 2;
    }
    if (kind == WAIT_SLEEP)
        return prior / (facts->period_ns ? 1 : 2);
    if (company.has_tasks && !loop->tasks)
        return prior / 4;
    return prior * (kind == WAIT_HARDWARE || kind == WAIT_CLIENT || kind == WAIT_WORK ? 3 : 1);
}

/* The main loop works much and turns often. */
static double weight_of(const struct found_loop *loop)
{
    double turns = (double)loop->sums.turns + (double)loop->sums.unparted_ns / LEAST_STALL_NS;
    double work_ns = loop->sums.work_ns + (double)loop->sums.unparted_ns;
    return cbrt(work_ns * work_ns * turns);
}

static bool keeps_house(const struct loop_finder *finder, const struct found_loop *loop,
                        const struct loop_facts *facts, struct company company)
{
    enum wait_kind kind = place_of(finder, loop)->kind;
    bool has_client =
        facts->is_audio || loop->has_main_thread || (kind != WAIT_SLEEP && kind != WAIT_WAKE_UP);
    /* As a collector's threads do. */
    bool helps_batch_job = kind == WAIT_WAKE_UP && !facts->period_ns && !company.event_turns &&
                           company.work_ns < finder->cpu_ns / 2;
    return !fnmatch(housekeepers, facts->name, FNM_EXTMATCH) ||
           (!has_client && (helps_batch_job || loop->sums.work_ns < finder->cpu_ns / LEAST_SHARE));
}

void loop_ranking_list(const struct loop_finder *finder, loop_facts_array *loops)
{
    struct company company = {0};
    array_each (loop, &finder->loops) {
        if ((loop->sums.turns < MIN_TURNS && !loop->sums.unparted_ns) || only_hosts_goroutines(finder, loop))
            continue;
        struct loop_facts facts = facts_of(finder, loop);
        company.has_paced_work |= facts.period_ns && facts.work_ns >= facts.period_ns / 50;
        company.work_ns += loop->sums.work_ns + (double)loop->sums.unparted_ns;
        company.has_tasks |= loop->tasks >= MIN_TURNS;
        if (place_of(finder, loop)->kind == WAIT_EVENTS || place_of(finder, loop)->kind == WAIT_CLIENT)
            company.event_turns = MAX(company.event_turns, loop->sums.turns);
        array_push(loops, facts);
    }
    array_each (facts, loops) {
        const struct found_loop *loop = &finder->loops.items[facts->number];
        enum wait_kind kind = place_of(finder, loop)->kind;
        double weight = prior_of(loop, kind, facts, company) * weight_of(loop);
        facts->weight =
            keeps_house(finder, loop, facts, company) ? 0 : (int64_t)MIN(weight, (double)TIME_LIMIT_NS) + 1;
    }
    loop_facts_rank(loops);
}

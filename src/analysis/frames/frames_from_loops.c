#include "analysis/frames/frames.h"

#include "analysis/loops/capture_loops.h"
#include "analysis/query/gaps.h"
#include "base/error.h"

#include <errno.h>

/* A turn of this length keeps somebody waiting, whether or not there is a deadline. */
#define NOTICEABLE_NS (10 * MILLISECOND_NS)

struct spike_rule spike_rule_of_loop(const struct loop_facts *loop)
{
    return (struct spike_rule){loop->period_ns ? NOTICEABLE_NS : LEAST_STALL_NS, loop->period_ns,
                               .stall_ns = loop->period_ns ? 0 : NOTICEABLE_NS};
}

/* Across lost waits, several turns would pass for one. */
static void add_losses(const struct capture *capture, interval_array *to)
{
    gaps_add_unmarked(capture, NULL, to);
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_MISSED_SAMPLES && !gap->track && gap->duration_ns)
            array_push(to, (struct interval){gap->time_ns, gap->time_ns + gap->duration_ns});
    intervals_merge(to);
}

void frames_take_turns(struct frames *frames, const struct capture *capture,
                       const struct capture_loops *loops, const struct loop_facts *loop, const bool *chosen)
{
    event_array turns = {0};
    interval_array losses = {0};
    size_t kept = 0;
    capture_loops_add_frames(loops, capture, loop, &frames->progress.turns, &turns);
    add_losses(capture, &losses);
    array_each (turn, &turns)
        if (!intervals_overlap(&losses, turn->time_ns, turn->time_ns + turn->duration_ns))
            turns.items[kept++] = *turn;
        else if (!chosen || chosen[turn->track])
            frames->left_out++;
    turns.count = kept;
    frames->progress.calls = 0;
    frames_take_calls(frames, capture, &turns, chosen);
    struct turn open = capture_loops_open_turn(loops, loop, chosen);
    frames->opening = (struct frame){open.start_ns, .track = open.track};
    frames->are_turns = true;
    frames->rule = spike_rule_of_loop(loop);
    frames->unparted_ns = loop->unparted_ns;
    free(frames->origin);
    frames->origin = string_copy(loop->words);
    array_free(&losses);
    array_free(&turns);
}

static bool runs_on(const struct capture_loops *loops, const struct capture *capture,
                    const struct loop_facts *loop, const bool *chosen)
{
    event_array turns = {0};
    bool runs = false;
    capture_loops_add_frames(loops, capture, loop, &(size_t){0}, &turns);
    array_each (turn, &turns)
        runs |= chosen[turn->track];
    array_free(&turns);
    return runs;
}

static const struct loop_facts *choose_loop(const struct capture_loops *loops, const struct capture *capture,
                                            const struct query *query, const bool *chosen)
{
    array_each (loop, &loops->all)
        if ((query->frame_name ? !strcmp(query->frame_name, loop->name) : loop->weight || chosen) &&
            (!chosen || runs_on(loops, capture, loop, chosen)))
            return loop;
    return NULL;
}

static int fail_with_loops(const struct capture_loops *loops, const struct capture *capture,
                           const struct query *query)
{
    error_set("%s has no such %s%s", capture->path,
              query->has_frame_source || loops->all.count ? "loop" : "marks",
              loops->all.count ? "; it has" : ", nor any others");
    array_each (loop, &loops->all)
        error_list((size_t)(loop - loops->all.items), loop->name);
    return -ENOENT;
}

int frames_from_loops(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen)
{
    struct frames_progress *progress = &frames->progress;
    struct capture_loops *loops = progress->found ?: (progress->found = memory_zeroed(1, sizeof *loops));
    capture_loops_update(loops, capture);
    const struct loop_facts *loop = choose_loop(loops, capture, query, chosen);
    if (!loop || loops->edition != progress->found_edition || loop->number != progress->found_number ||
        !loop->period_ns != !frames->rule.deadline_ns || loop->skips_glances != progress->skips_glances) {
        frames->all.count = frames->unchanged = frames->left_out = progress->turns = 0;
        progress->found_edition = loops->edition;
        progress->skips_glances = loop && loop->skips_glances;
        progress->found_number = loop ? loop->number : 0;
    }
    if (loop)
        frames_take_turns(frames, capture, loops, loop, chosen);
    return loop || !(query->frame_name || query->has_frame_source) ? 0
                                                                   : fail_with_loops(loops, capture, query);
}

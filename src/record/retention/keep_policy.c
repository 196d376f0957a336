#include "record/retention/keep_policy.h"

#include "analysis/frames/frame_stops.h"
#include "analysis/frames/spikes.h"
#include "analysis/query/percentile.h"
#include "base/units.h"
#include "capture/model/request_model.h"

#define LONGEST_MARGIN_NS SECOND_NS
#define MIN_HANG_NS (250 * MILLISECOND_NS) /* well above how late a mark can be */
#define WHOLE_HANG_NS (5 * SECOND_NS) /* after that, a glimpse each time that it has lasted twice as long */
#define GLIMPSE_NS (250 * MILLISECOND_NS)

enum {
    FRAMES_BEFORE = 8,
    FRAMES_AFTER = 4,
    FIRST_FRAMES = 16, /* have too few before them to be judged by */
    TYPICAL_FRAMES = 4,
    SPARSEST_TYPICAL = 2048,
    RECENT_FRAMES = 127,
    LEVEL_FRAMES = 15,
};

struct open_frame {
    uint32_t track;
    int64_t start_ns;
    int64_t glimpse_ns; /* when the next is due; 0 until it hangs */
};

/* No frame overlaps a pause of its process or marks that its track has lost, or is spoilt by a stop. */
struct frame_break {
    struct interval time;
    uint32_t track;
    bool is_of_process, is_stop;
};

struct followed_loop {
    struct loop is; /* for calls and zones, of all threads together */
    bool has_opening, is_watched, is_judged;
    bool is_leisurely; /* its typical frames are slow, beside a far busier loop */
    struct spike_rule rule;
    struct open_frame opening;
    frame_array recent; /* up to twice RECENT_FRAMES */
    uint64_t frame_count, next_typical, typical_count;
    int64_t level_ns, longest_ns, latest_ns, saved_ns;
    struct keep_range following; /* takes the next frames too */
    unsigned following_count;
};

static bool has_ended(const struct keep_policy *policy, uint32_t track)
{
    return track < policy->known->tracks.count && policy->known->tracks.items[track].is.has_ended;
}

static bool is_broken(const struct keep_policy *policy, uint32_t track, int64_t start_ns, int64_t end_ns)
{
    const struct capture_track *tracks = policy->known->tracks.items;
    array_each (gap, &policy->breaks)
        if (gap->time.start_ns < end_ns && gap->time.end_ns > start_ns &&
            (!gap->is_stop ||
             stop_spoils_frame(MIN(gap->time.end_ns, end_ns) - MAX(gap->time.start_ns, start_ns),
                               end_ns - start_ns)) &&
            (!gap->track || gap->track == track ||
             (gap->is_of_process && tracks[gap->track].is.process == tracks[track].is.process)))
            return true;
    return false;
}

static void keep_range_for(struct keep_policy *policy, struct keep_range range, int64_t start_ns,
                           int64_t end_ns)
{
    range.time = (struct interval){MAX(start_ns, 0), MAX(end_ns, start_ns + 1)};
    keep_ranges_add(&policy->ranges, range);
}

static int64_t start_of_margin(const struct followed_loop *loop, int64_t start_ns)
{
    size_t count = loop->recent.count;
    return count ? MIN(MAX(loop->recent.items[count - MIN(count, FRAMES_BEFORE)].start_ns,
                           start_ns - LONGEST_MARGIN_NS),
                       start_ns)
                 : start_ns;
}

static void keep_range_for_slow(struct keep_policy *policy, const struct followed_loop *loop,
                                int64_t start_ns, int64_t end_ns)
{
    keep_range_for(policy, (struct keep_range){.kind = KEEP_NEAR, end_ns - start_ns, start_ns},
                   start_of_margin(loop, start_ns), start_ns);
    keep_range_for(policy, (struct keep_range){.kind = KEEP_SLOW, end_ns - start_ns, start_ns}, start_ns,
                   end_ns);
}

static void find_level(struct followed_loop *loop)
{
    int64_t durations_ns[LEVEL_FRAMES];
    size_t count = MIN(loop->recent.count, LEVEL_FRAMES);
    for (size_t i = 0; i < count; i++)
        durations_ns[i] = loop->recent.items[loop->recent.count - 1 - i].duration_ns;
    loop->level_ns = percentile(durations_ns, count, spike_rule_level_percentile(loop->rule));
}

/* `why` also sees the frames after this one, so the bar is a quarter lower here. */
static bool stands_out(const struct followed_loop *loop, int64_t duration_ns)
{
    int64_t excess_ns = duration_ns - loop->level_ns;
    if (4 * excess_ns <= 3 * (spike_threshold_at_level(loop->level_ns) - loop->level_ns))
        return false;
    size_t count = MIN(loop->recent.count, RECENT_FRAMES);
    struct frames frames = {.all = {loop->recent.items + loop->recent.count - count, count, 0},
                            .rule = {.stall_ns = loop->rule.stall_ns}};
    struct baseline baseline;
    baseline_compute(&baseline, &frames);
    int64_t margin_ns = baseline_threshold(&baseline, count - 1) - baseline.levels_ns[count - 1];
    baseline_free(&baseline);
    return 4 * excess_ns > 3 * margin_ns;
}

static bool is_slow(const struct keep_policy *policy, const struct followed_loop *loop, int64_t duration_ns)
{
    if (policy->slow_ns)
        return duration_ns > policy->slow_ns && (!loop->is_leisurely || stands_out(loop, duration_ns));
    if (duration_ns < loop->rule.least_ns &&
        (!loop->rule.deadline_ns || duration_ns <= loop->rule.deadline_ns))
        return false;
    return loop->frame_count < FIRST_FRAMES ||
           (loop->rule.deadline_ns && duration_ns > loop->rule.deadline_ns) ||
           duration_ns > loop->longest_ns || stands_out(loop, duration_ns);
}

static bool has_stopped(const struct followed_loop *loop, int64_t now_ns)
{
    return now_ns - loop->latest_ns > LONGEST_MARGIN_NS + 2 * loop->level_ns;
}

/* Whether it would be the default if it had more marks. */
static bool is_peer(const struct followed_loop *loop, const struct followed_loop *leader)
{
    struct loop busiest = loop->is;
    busiest.mark_count = UINT64_MAX;
    return loops_best_first(&busiest, &leader->is) <= 0;
}

/* Returns where the loop is afterwards. A restarted program takes the lead from its earlier run. */
static struct followed_loop *place_loop(struct keep_policy *policy, struct followed_loop *loop,
                                        int64_t now_ns)
{
    struct followed_loop *leader = policy->loops.items;
    if (loop != leader && (has_ended(policy, leader->is.track) ||
                           (has_stopped(leader, now_ns) ? is_peer(loop, leader)
                                                        : loops_best_first(&loop->is, &leader->is) < 0))) {
        array_swap(loop, leader);
        loop = leader;
    }
    loop->is_judged = loop == leader || is_peer(loop, leader) || has_stopped(leader, now_ns);
    loop->is_leisurely = loop->level_ns > policy->slow_ns && loop->level_ns > 2 * leader->level_ns;
    return loop;
}

static void follow_with(struct followed_loop *loop, struct keep_range range, unsigned frames)
{
    loop->following = range;
    loop->following_count = frames;
}

static void judge_frame(struct keep_policy *policy, struct followed_loop *loop, const struct frame *frame)
{
    int64_t end_ns = frame_end_ns(frame);
    if (policy->saved.subject_ns > loop->saved_ns && end_ns >= policy->saved.subject_ns) {
        loop->saved_ns = policy->saved.subject_ns;
        follow_with(loop, policy->saved, FRAMES_AFTER);
    }
    if (!loop->following_count && loop->frame_count >= loop->next_typical) {
        loop->next_typical =
            loop->frame_count + MIN(MAX(loop->frame_count / 2, FIRST_FRAMES), SPARSEST_TYPICAL);
        follow_with(loop,
                    (struct keep_range){.kind = KEEP_TYPICAL, __builtin_ctzll(++loop->typical_count), end_ns},
                    TYPICAL_FRAMES);
    }
    if (is_slow(policy, loop, frame->duration_ns)) {
        keep_range_for_slow(policy, loop, frame->start_ns, end_ns);
        follow_with(loop, (struct keep_range){.kind = KEEP_NEAR, frame->duration_ns, frame->start_ns},
                    FRAMES_AFTER);
    } else if (loop->following_count) {
        loop->following_count--;
        bool is_close = frame->start_ns - loop->latest_ns < LONGEST_MARGIN_NS;
        keep_range_for(policy, loop->following,
                       is_close ? MIN(loop->latest_ns, frame->start_ns) : frame->start_ns, end_ns);
    }
}

static void take_frame(struct keep_policy *policy, struct followed_loop *loop, struct frame frame)
{
    if (is_broken(policy, frame.track, frame.start_ns, frame_end_ns(&frame)))
        return;
    if (loop->is_judged)
        judge_frame(policy, loop, &frame);
    if (loop->recent.count == 2 * RECENT_FRAMES)
        memcpy(loop->recent.items, loop->recent.items + RECENT_FRAMES,
               (loop->recent.count = RECENT_FRAMES) * sizeof frame);
    array_push(&loop->recent, frame);
    loop->longest_ns = MAX(loop->longest_ns, frame.duration_ns);
    if (loop->frame_count++ % 4 == 0)
        find_level(loop);
}

static bool has_durations(const struct loop *loop)
{
    return loop->source >= MARK_CALL;
}

static struct followed_loop *loop_of(struct keep_policy *policy, const struct event *mark)
{
    struct loop is = {.source = (enum mark_source)mark->value, .name = mark->subject};
    is.track = has_durations(&is) ? 0 : mark->track;
    for (size_t tried = 0; tried < policy->loops.count; tried++, policy->latest_loop++) {
        struct followed_loop *loop = &policy->loops.items[policy->latest_loop %= policy->loops.count];
        if (loop->is.source == is.source && loop->is.name == is.name && loop->is.track == is.track)
            return loop;
    }
    array_push(&policy->loops, (struct followed_loop){.is = is, .latest_ns = mark->time_ns});
    return array_last(&policy->loops);
}

void keep_policy_set_rule(struct keep_policy *policy, uint32_t name, struct spike_rule rule)
{
    loop_of(policy, &(struct event){EVENT_MARK, .subject = name, .value = MARK_TURN})->rule = rule;
}

static struct open_frame *open_call_of(const struct keep_policy *policy, uint32_t track)
{
    array_each (call, &policy->open_calls)
        if (call->track == track)
            return call;
    return NULL;
}

static void take_mark(struct keep_policy *policy, const struct event *mark)
{
    struct followed_loop *loop = loop_of(policy, mark);
    loop->is.mark_count++;
    loop = place_loop(policy, loop, mark->time_ns + mark->duration_ns);
    struct open_frame *call = open_call_of(policy, mark->track);
    if (call && has_durations(&loop->is) && call->start_ns <= mark->time_ns)
        *call = policy->open_calls.items[--policy->open_calls.count];
    int64_t start_ns = has_durations(&loop->is) ? mark->time_ns : loop->opening.start_ns,
            end_ns = mark->time_ns + mark->duration_ns;
    if ((has_durations(&loop->is) || loop->has_opening) && start_ns <= end_ns)
        take_frame(policy, loop, (struct frame){.start_ns = start_ns, end_ns - start_ns, mark->track});
    loop->has_opening = loop->is_watched = !has_durations(&loop->is);
    loop->opening = (struct open_frame){mark->track, .start_ns = end_ns};
    loop->latest_ns = end_ns;
}

static void take_save(struct keep_policy *policy, int64_t time_ns)
{
    struct keep_range range = {.kind = KEEP_SAVED, time_ns, time_ns};
    keep_range_for(policy, range, time_ns - policy->save_ns, time_ns + 1);
    policy->saved = range;
}

void keep_policy_take(struct keep_policy *policy, const struct event *event)
{
    const struct capture_track *tracks = policy->known->tracks.items;
    struct open_frame *call = event->kind == EVENT_FRAME_OPEN ? open_call_of(policy, event->track) : NULL;
    if (event_is_request(event)) {
        keep_requests_take(&policy->requests, event, policy->slow_ns, &policy->ranges);
    } else if (event->kind == EVENT_MARK) {
        take_mark(policy, event);
    } else if (event->kind == EVENT_SAVE) {
        take_save(policy, event->time_ns);
    } else if (event->kind == EVENT_FRAME_OPEN && !call) {
        array_push(&policy->open_calls, (struct open_frame){event->track, .start_ns = event->time_ns});
    } else if (call && call->start_ns < event->time_ns) {
        *call = (struct open_frame){event->track, .start_ns = event->time_ns};
    } else if (event->kind == EVENT_PAUSE) {
        array_push(&policy->breaks,
                   (struct frame_break){{event->time_ns, INT64_MAX}, event->track, .is_of_process = true});
    } else if (event->kind == EVENT_DROPPED_MARKS || event->kind == EVENT_GARBLED ||
               event->kind == EVENT_STOP) {
        array_push(&policy->breaks,
                   (struct frame_break){{event->time_ns, event->time_ns + event->duration_ns + 1},
                                        event->track,
                                        event->kind == EVENT_STOP,
                                        event->kind == EVENT_STOP});
    } else if (event->kind == EVENT_RESUME) {
        array_each (gap, &policy->breaks)
            if (gap->time.end_ns == INT64_MAX &&
                tracks[gap->track].is.process == tracks[event->track].is.process)
                gap->time.end_ns = event->time_ns + 1;
    }
}

/* Returns whether the frame may still end. */
static bool watch_open_frame(struct keep_policy *policy, const struct followed_loop *loop,
                             struct open_frame *frame, int64_t now_ns, bool is_last)
{
    bool is_over = has_ended(policy, frame->track);
    now_ns = is_over ? MIN(now_ns, policy->known->tracks.items[frame->track].is.end_ns) : now_ns;
    int64_t age_ns = now_ns - frame->start_ns;
    if (is_broken(policy, frame->track, frame->start_ns, now_ns))
        return false;
    bool is_fixed = policy->slow_ns && !loop->is_leisurely;
    if (age_ns <= MAX(MIN_HANG_NS, is_fixed ? policy->slow_ns : spike_threshold_at_level(loop->level_ns)))
        return !is_over;
    if (!frame->glimpse_ns && (loop->is.source == MARK_ZONE || loop->is.source == MARK_TURN))
        array_push(&policy->hangs,
                   (struct event){EVENT_FRAME_OPEN, frame->track, .time_ns = frame->start_ns});
    if (age_ns <= WHOLE_HANG_NS || !frame->glimpse_ns || is_last || is_over) {
        keep_range_for_slow(policy, loop, frame->start_ns, now_ns);
        frame->glimpse_ns = frame->start_ns + 2 * MAX(age_ns, WHOLE_HANG_NS);
    } else if (now_ns >= frame->glimpse_ns) {
        keep_range_for(policy, (struct keep_range){.kind = KEEP_SLOW, age_ns, frame->start_ns},
                       now_ns - GLIMPSE_NS, now_ns);
        frame->glimpse_ns = now_ns + age_ns;
    }
    return !is_over;
}

static void watch_open_calls(struct keep_policy *policy, int64_t now_ns, bool is_last)
{
    static const struct followed_loop first_call = {.is.source = MARK_ZONE};
    const struct followed_loop *loop = policy->loops.count ? policy->loops.items : &first_call;
    size_t kept = 0;
    array_each (call, &policy->open_calls)
        if (has_durations(&loop->is) && watch_open_frame(policy, loop, call, now_ns, is_last))
            policy->open_calls.items[kept++] = *call;
    policy->open_calls.count = kept;
}

void keep_policy_end_round(struct keep_policy *policy, int64_t now_ns, bool is_last)
{
    watch_open_calls(policy, now_ns, is_last);
    size_t kept = 0;
    array_each (loop, &policy->loops) {
        loop->has_opening &= !is_broken(policy, loop->is.track, loop->opening.start_ns, now_ns);
        if (loop->is_watched && (loop->is_judged || !kept))
            loop->is_watched = watch_open_frame(policy, loop, &loop->opening, now_ns, is_last);
        if (kept && has_ended(policy, loop->is.track))
            array_free(&loop->recent);
        else
            policy->loops.items[kept++] = *loop;
    }
    policy->loops.count = kept;
    const struct followed_loop *best = policy->loops.items;
    policy->settled_ns = MAX(
        policy->settled_ns, kept ? MAX(start_of_margin(best, best->latest_ns), now_ns - 2 * LONGEST_MARGIN_NS)
                                 : now_ns - MIN_HANG_NS);
    kept = 0;
    array_each (gap, &policy->breaks)
        if (gap->time.end_ns > now_ns - LONGEST_MARGIN_NS)
            policy->breaks.items[kept++] = *gap;
    policy->breaks.count = kept;
}

void keep_policy_free(struct keep_policy *policy)
{
    array_each (loop, &policy->loops)
        array_free(&loop->recent);
    array_free(&policy->loops);
    array_free(&policy->ranges);
    array_free(&policy->hangs);
    array_free(&policy->open_calls);
    array_free(&policy->breaks);
}

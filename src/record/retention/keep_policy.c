#include "night/judge.h"

#include "analysis/percentile.h"
#include "analysis/spikes.h"
#include "base/units.h"

#define LONGEST_MARGIN_NS SECOND_NS
#define LEAST_HANG_NS (250 * MILLISECOND_NS) /* well above how late a mark can be */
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

/* No frame overlaps a pause of its process, or marks that its track has lost. */
struct frame_break {
    struct interval time;
    uint32_t track;
    bool is_pause;
};

struct judged_loop {
    struct loop is; /* for calls and zones, of all threads together */
    bool has_opening, is_watched, is_judged;
    bool is_leisurely; /* its typical frames are slow, beside a far busier loop */
    struct open_frame opening;
    frame_array recent; /* up to twice RECENT_FRAMES */
    uint64_t frame_count, next_typical, typical_count;
    int64_t level_ns, longest_ns, latest_ns, saved_ns;
    struct wish following; /* takes the next frames too */
    unsigned following_count;
};

static bool has_ended(const struct judge *judge, uint32_t track)
{
    return track < judge->known->tracks.count && judge->known->tracks.items[track].is.has_ended;
}

static bool is_broken(const struct judge *judge, uint32_t track, int64_t start_ns, int64_t end_ns)
{
    const struct capture_track *tracks = judge->known->tracks.items;
    array_each (gap, &judge->breaks)
        if (gap->time.start_ns < end_ns && gap->time.end_ns > start_ns &&
            (!gap->track || gap->track == track ||
             (gap->is_pause && tracks[gap->track].is.process == tracks[track].is.process)))
            return true;
    return false;
}

static void wish_for(struct judge *judge, struct wish wish, int64_t start_ns, int64_t end_ns)
{
    wish.time = (struct interval){MAX(start_ns, 0), MAX(end_ns, start_ns + 1)};
    wishes_add(&judge->wishes, wish);
}

static int64_t start_of_margin(const struct judged_loop *loop, int64_t start_ns)
{
    size_t count = loop->recent.count;
    return count ? MIN(MAX(loop->recent.items[count - MIN(count, FRAMES_BEFORE)].start_ns,
                           start_ns - LONGEST_MARGIN_NS),
                       start_ns)
                 : start_ns;
}

static void wish_for_slow(struct judge *judge, const struct judged_loop *loop, int64_t start_ns,
                          int64_t end_ns)
{
    wish_for(judge, (struct wish){.kind = WISH_NEAR, end_ns - start_ns, start_ns},
             start_of_margin(loop, start_ns), start_ns);
    wish_for(judge, (struct wish){.kind = WISH_SLOW, end_ns - start_ns, start_ns}, start_ns, end_ns);
}

static void find_level(struct judged_loop *loop)
{
    int64_t durations_ns[LEVEL_FRAMES];
    size_t count = MIN(loop->recent.count, LEVEL_FRAMES);
    for (size_t i = 0; i < count; i++)
        durations_ns[i] = loop->recent.items[loop->recent.count - 1 - i].duration_ns;
    loop->level_ns = percentile(durations_ns, count, 50);
}

/* `why` also sees the frames after this one, so the bar is a quarter lower here. */
static bool stands_out(const struct judged_loop *loop, int64_t duration_ns)
{
    int64_t excess_ns = duration_ns - loop->level_ns;
    if (4 * excess_ns <= 3 * (spike_threshold_at_level(loop->level_ns) - loop->level_ns))
        return false;
    size_t count = MIN(loop->recent.count, RECENT_FRAMES);
    struct frames frames = {.all = {loop->recent.items + loop->recent.count - count, count, 0}};
    struct baseline baseline;
    baseline_compute(&baseline, &frames);
    int64_t margin_ns = baseline_threshold(&baseline, count - 1) - baseline.levels_ns[count - 1];
    baseline_free(&baseline);
    return 4 * excess_ns > 3 * margin_ns;
}

static bool is_slow(const struct judge *judge, const struct judged_loop *loop, int64_t duration_ns)
{
    if (judge->slow_ns)
        return duration_ns > judge->slow_ns && (!loop->is_leisurely || stands_out(loop, duration_ns));
    return loop->frame_count < FIRST_FRAMES || duration_ns > loop->longest_ns ||
           stands_out(loop, duration_ns);
}

static bool has_stopped(const struct judged_loop *loop, int64_t now_ns)
{
    return now_ns - loop->latest_ns > LONGEST_MARGIN_NS + 2 * loop->level_ns;
}

/* Whether it would be the default if it had more marks. */
static bool is_peer(const struct judged_loop *loop, const struct judged_loop *leader)
{
    struct loop busiest = loop->is;
    busiest.mark_count = UINT64_MAX;
    return loops_best_first(&busiest, &leader->is) <= 0;
}

/* Returns where the loop is afterwards. A restarted program takes the lead from its earlier run. */
static struct judged_loop *place_loop(struct judge *judge, struct judged_loop *loop, int64_t now_ns)
{
    struct judged_loop *leader = judge->loops.items;
    if (loop != leader && (has_ended(judge, leader->is.track) ||
                           (has_stopped(leader, now_ns) ? is_peer(loop, leader)
                                                        : loops_best_first(&loop->is, &leader->is) < 0))) {
        array_swap(loop, leader);
        loop = leader;
    }
    loop->is_judged = loop == leader || is_peer(loop, leader) || has_stopped(leader, now_ns);
    loop->is_leisurely = loop->level_ns > judge->slow_ns && loop->level_ns > 2 * leader->level_ns;
    return loop;
}

static void follow_with(struct judged_loop *loop, struct wish wish, unsigned frames)
{
    loop->following = wish;
    loop->following_count = frames;
}

static void judge_frame(struct judge *judge, struct judged_loop *loop, const struct frame *frame)
{
    int64_t end_ns = frame_end_ns(frame);
    if (judge->saved.subject_ns > loop->saved_ns && end_ns >= judge->saved.subject_ns) {
        loop->saved_ns = judge->saved.subject_ns;
        follow_with(loop, judge->saved, FRAMES_AFTER);
    }
    if (!loop->following_count && loop->frame_count >= loop->next_typical) {
        loop->next_typical =
            loop->frame_count + MIN(MAX(loop->frame_count / 2, FIRST_FRAMES), SPARSEST_TYPICAL);
        follow_with(loop, (struct wish){.kind = WISH_TYPICAL, __builtin_ctzll(++loop->typical_count), end_ns},
                    TYPICAL_FRAMES);
    }
    if (is_slow(judge, loop, frame->duration_ns)) {
        wish_for_slow(judge, loop, frame->start_ns, end_ns);
        follow_with(loop, (struct wish){.kind = WISH_NEAR, frame->duration_ns, frame->start_ns},
                    FRAMES_AFTER);
    } else if (loop->following_count) {
        loop->following_count--;
        bool is_close = frame->start_ns - loop->latest_ns < LONGEST_MARGIN_NS;
        wish_for(judge, loop->following, is_close ? MIN(loop->latest_ns, frame->start_ns) : frame->start_ns,
                 end_ns);
    }
}

static void take_frame(struct judge *judge, struct judged_loop *loop, struct frame frame)
{
    if (is_broken(judge, frame.track, frame.start_ns, frame_end_ns(&frame)))
        return;
    if (loop->is_judged)
        judge_frame(judge, loop, &frame);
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

static struct judged_loop *loop_of(struct judge *judge, const struct event *mark)
{
    struct loop is = {.source = (enum mark_source)mark->value, .name = mark->subject};
    is.track = has_durations(&is) ? 0 : mark->track;
    for (size_t tried = 0; tried < judge->loops.count; tried++, judge->latest_loop++) {
        struct judged_loop *loop = &judge->loops.items[judge->latest_loop %= judge->loops.count];
        if (loop->is.source == is.source && loop->is.name == is.name && loop->is.track == is.track)
            return loop;
    }
    array_push(&judge->loops, (struct judged_loop){.is = is, .latest_ns = mark->time_ns});
    return array_last(&judge->loops);
}

static struct open_frame *open_call_of(const struct judge *judge, uint32_t track)
{
    array_each (call, &judge->open_calls)
        if (call->track == track)
            return call;
    return NULL;
}

static void take_mark(struct judge *judge, const struct event *mark)
{
    struct judged_loop *loop = loop_of(judge, mark);
    loop->is.mark_count++;
    loop = place_loop(judge, loop, mark->time_ns + mark->duration_ns);
    struct open_frame *call = open_call_of(judge, mark->track);
    if (call && has_durations(&loop->is) && call->start_ns <= mark->time_ns)
        *call = judge->open_calls.items[--judge->open_calls.count];
    int64_t start_ns = has_durations(&loop->is) ? mark->time_ns : loop->opening.start_ns,
            end_ns = mark->time_ns + mark->duration_ns;
    if ((has_durations(&loop->is) || loop->has_opening) && start_ns <= end_ns)
        take_frame(judge, loop, (struct frame){.start_ns = start_ns, end_ns - start_ns, mark->track});
    loop->has_opening = loop->is_watched = !has_durations(&loop->is);
    loop->opening = (struct open_frame){mark->track, .start_ns = end_ns};
    loop->latest_ns = end_ns;
}

static void take_save(struct judge *judge, int64_t time_ns)
{
    struct wish wish = {.kind = WISH_SAVED, time_ns, time_ns};
    wish_for(judge, wish, time_ns - judge->save_ns, time_ns + 1);
    judge->saved = wish;
}

void judge_take(struct judge *judge, const struct event *event)
{
    const struct capture_track *tracks = judge->known->tracks.items;
    struct open_frame *call = event->kind == EVENT_FRAME_OPEN ? open_call_of(judge, event->track) : NULL;
    if (event->kind == EVENT_MARK) {
        take_mark(judge, event);
    } else if (event->kind == EVENT_SAVE) {
        take_save(judge, event->time_ns);
    } else if (event->kind == EVENT_FRAME_OPEN && !call) {
        array_push(&judge->open_calls, (struct open_frame){event->track, .start_ns = event->time_ns});
    } else if (call && call->start_ns < event->time_ns) {
        *call = (struct open_frame){event->track, .start_ns = event->time_ns};
    } else if (event->kind == EVENT_PAUSE) {
        array_push(&judge->breaks, (struct frame_break){{event->time_ns, INT64_MAX}, event->track, true});
    } else if (event->kind == EVENT_DROPPED_MARKS || event->kind == EVENT_GARBLED) {
        array_push(&judge->breaks,
                   (struct frame_break){{event->time_ns, event->time_ns + event->duration_ns + 1},
                                        .track = event->track});
    } else if (event->kind == EVENT_RESUME) {
        array_each (gap, &judge->breaks)
            if (gap->time.end_ns == INT64_MAX &&
                tracks[gap->track].is.process == tracks[event->track].is.process)
                gap->time.end_ns = event->time_ns + 1;
    }
}

/* Returns whether the frame may still end. */
static bool watch_open_frame(struct judge *judge, const struct judged_loop *loop, struct open_frame *frame,
                             int64_t now_ns, bool is_last)
{
    bool is_over = has_ended(judge, frame->track);
    now_ns = is_over ? MIN(now_ns, judge->known->tracks.items[frame->track].is.end_ns) : now_ns;
    int64_t age_ns = now_ns - frame->start_ns;
    if (is_broken(judge, frame->track, frame->start_ns, now_ns))
        return false;
    bool is_fixed = judge->slow_ns && !loop->is_leisurely;
    if (age_ns <= MAX(LEAST_HANG_NS, is_fixed ? judge->slow_ns : spike_threshold_at_level(loop->level_ns)))
        return !is_over;
    if (!frame->glimpse_ns && loop->is.source == MARK_ZONE)
        array_push(&judge->hangs, (struct event){EVENT_FRAME_OPEN, frame->track, .time_ns = frame->start_ns});
    if (age_ns <= WHOLE_HANG_NS || !frame->glimpse_ns || is_last || is_over) {
        wish_for_slow(judge, loop, frame->start_ns, now_ns);
        frame->glimpse_ns = frame->start_ns + 2 * MAX(age_ns, WHOLE_HANG_NS);
    } else if (now_ns >= frame->glimpse_ns) {
        wish_for(judge, (struct wish){.kind = WISH_SLOW, age_ns, frame->start_ns}, now_ns - GLIMPSE_NS,
                 now_ns);
        frame->glimpse_ns = now_ns + age_ns;
    }
    return !is_over;
}

static void watch_open_calls(struct judge *judge, int64_t now_ns, bool is_last)
{
    static const struct judged_loop first_call = {.is.source = MARK_ZONE};
    const struct judged_loop *loop = judge->loops.count ? judge->loops.items : &first_call;
    size_t kept = 0;
    array_each (call, &judge->open_calls)
        if (has_durations(&loop->is) && watch_open_frame(judge, loop, call, now_ns, is_last))
            judge->open_calls.items[kept++] = *call;
    judge->open_calls.count = kept;
}

void judge_end_round(struct judge *judge, int64_t now_ns, bool is_last)
{
    watch_open_calls(judge, now_ns, is_last);
    size_t kept = 0;
    array_each (loop, &judge->loops) {
        loop->has_opening &= !is_broken(judge, loop->is.track, loop->opening.start_ns, now_ns);
        if (loop->is_watched && (loop->is_judged || !kept))
            loop->is_watched = watch_open_frame(judge, loop, &loop->opening, now_ns, is_last);
        if (kept && has_ended(judge, loop->is.track))
            array_free(&loop->recent);
        else
            judge->loops.items[kept++] = *loop;
    }
    judge->loops.count = kept;
    const struct judged_loop *best = judge->loops.items;
    judge->settled_ns = MAX(judge->settled_ns,
                            kept ? MAX(start_of_margin(best, best->latest_ns), now_ns - 2 * LONGEST_MARGIN_NS)
                                 : now_ns - LEAST_HANG_NS);
    kept = 0;
    array_each (gap, &judge->breaks)
        if (gap->time.end_ns > now_ns - LONGEST_MARGIN_NS)
            judge->breaks.items[kept++] = *gap;
    judge->breaks.count = kept;
}

void judge_free(struct judge *judge)
{
    array_each (loop, &judge->loops)
        array_free(&loop->recent);
    array_free(&judge->loops);
    array_free(&judge->wishes);
    array_free(&judge->hangs);
    array_free(&judge->open_calls);
    array_free(&judge->breaks);
}

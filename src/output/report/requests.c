#include "output/report/requests.h"

#include "analysis/frames/spikes.h"
#include "analysis/frames/timed_requests.h"
#include "analysis/query/wait_objects.h"
#include "capture/model/request_model.h"

/* Shorter ones are timed too roughly to send anybody after them. */
#define NOTABLE_NS (10 * MILLISECOND_NS)

struct missed_requests {
    size_t count;
    struct frame worst;
    struct wait_object peer; /* of that */
    bool is_spike;           /* which it is not where most requests are as slow */
};

static bool is_selected(const struct selection *selection, const struct frame *frame)
{
    return intervals_overlap(&selection->windows, frame->start_ns, frame_end_ns(frame)) &&
           !selection_lacks_frame(selection, frame) && selection_has_track(selection, frame->track);
}

static struct missed_requests find_missed(const struct selection *selection, const struct frames *frames)
{
    struct missed_requests missed = {0};
    const struct timed_request *worst = NULL;
    size_t worst_number = 0;
    array_each (frame, &frames->all) {
        const struct timed_request *request =
            frame->duration_ns >= NOTABLE_NS ? timed_request_of(frames, frame) : NULL;
        if (!request || request->turn.end_ns - request->turn.start_ns > frame->duration_ns * 3 / 4 ||
            !is_selected(selection, frame))
            continue;
        missed.count++;
        if (!worst || frame->duration_ns > worst->frame.duration_ns) {
            worst = request;
            worst_number = (size_t)(frame - frames->all.items);
        }
    }
    if (!worst)
        return missed;
    struct peer_wait *peers = timed_requests_load_peers(selection->capture, &frames->requests);
    missed.worst = worst->frame;
    missed.peer = wait_object_of(selection->capture, peers[worst - frames->requests.items].label);
    free(peers);
    struct baseline baseline;
    baseline_compute(&baseline, frames);
    missed.is_spike = baseline_is_spike(&baseline, worst_number);
    baseline_free(&baseline);
    return missed;
}

static void write_json(struct report *report, const struct missed_requests *missed, int64_t period_ns)
{
    struct json *json = report_json(report);
    const struct capture *capture = report->capture;
    json_open_object(json, "requests");
    json_integer(json, "outside_turns", (int64_t)missed->count);
    json_number_or_null(json, "max_ns", missed->worst.duration_ns, missed->count);
    json_string(json, "address", missed->peer.name ? capture_text(capture, missed->peer.name) : NULL);
    json_string(json, "peer", missed->peer.peer_pid ? capture_text(capture, missed->peer.peer) : NULL);
    json_number_or_null(json, "pid", missed->peer.peer_pid, missed->peer.peer_pid);
    json_number_or_null(json, "period_ns", period_ns, period_ns);
    json_close_object(json);
}

static char *spell_peer(const struct capture *capture, struct wait_object peer)
{
    if (!peer.name)
        return string_copy("");
    if (!peer.peer_pid)
        return string_format(", and seems to have waited for %s", capture_text(capture, peer.name));
    return string_format(", and seems to have waited for %s (%s, pid %u)", capture_text(capture, peer.name),
                         capture_text(capture, peer.peer), peer.peer_pid);
}

static void write_text(struct report *report, const struct missed_requests *missed)
{
    const struct query *query = report->query;
    char *peer = spell_peer(report->capture, missed->peer);
    report_line(report, "%s", "");
    report_line(report, "%s request%s waited outside the loop's turns. %s took %s%s.",
                spell_count(missed->count).text, plural(missed->count),
                missed->count > 1 ? "The worst" : "It", spell_duration(missed->worst.duration_ns).text, peer);
    report->query = &(struct query){.from = query->from};
    report_suggest(report, missed->count > 1 ? "To explain them" : "To explain it", "why",
                   missed->is_spike ? "--frame-source request" : "--frame-source request --budget 10ms");
    report->query = query;
    free(peer);
}

void report_requests(struct report *report)
{
    const struct selection *selection = &report->selection;
    const struct frames *frames = &selection->frames;
    const char *period = capture_property(report->capture, PROPERTY_REQUEST_PERIOD);
    if ((!period && !report->capture->requests.count) || report_is(report, FORMAT_CSV))
        return;
    struct frames own = {0};
    if (!frames->are_requests && report->capture->requests.count) {
        /* The loops have been found once already. */
        own.progress.found = frames->progress.found;
        frames_from_requests(&own, report->capture, NULL);
        own.progress.found = frames->progress.found ? NULL : own.progress.found;
    }
    struct missed_requests missed = find_missed(selection, frames->are_requests ? frames : &own);
    int64_t period_ns = requests_period_ns(report->capture);
    if (report_is(report, FORMAT_JSON))
        write_json(report, &missed, period_ns);
    else if (missed.count && (!frames->are_requests || !(missed.is_spike || report->query->budget_ns)))
        write_text(report, &missed);
    if (frames->are_requests && period_ns > ROUGH_REQUEST_PERIOD_NS)
        report_warn(report,
                    "each connection was read only every %s, so shorter requests may be missing, and others "
                    "may have taken longer",
                    spell_duration(period_ns).text);
    frames_free(&own);
}

#include "record/sources/requests/dialogue.h"

/* Parts of one message follow each other more closely than this. */
#define PAUSE_NS (10 * MILLISECOND_NS)

enum {
    MOST_DOUBTS = 8
};

/* What has passed between two readings. */
struct change {
    uint32_t questions, answers;     /* in segments */
    struct interval asked, answered; /* when the last of each did */
    int order;                       /* positive if a question came last, and 0 if nothing tells */
};

static const struct tcp_flow *questions_of(const struct dialogue *dialogue, const struct tcp_reading *reading)
{
    return dialogue->is_outgoing ? &reading->out : &reading->in;
}

static const struct tcp_flow *answers_of(const struct dialogue *dialogue, const struct tcp_reading *reading)
{
    return dialogue->is_outgoing ? &reading->in : &reading->out;
}

/* Both the segment and the reading may lie anywhere in their ticks. */
static struct interval time_of_last(const struct dialogue *dialogue, const struct tcp_reading *reading,
                                    const struct tcp_flow *flow)
{
    return (struct interval){
        reading->taken.start_ns - flow->age_ns - dialogue->tick_ns,
        MIN(reading->taken.end_ns - flow->age_ns + dialogue->tick_ns, reading->taken.end_ns)};
}

/* A tick may come late, so the first wins where they disagree. */
static struct interval narrow(struct interval sure, struct interval by_ticks)
{
    int64_t start_ns = MIN(MAX(sure.start_ns, by_ticks.start_ns), sure.end_ns);
    return (struct interval){start_ns, MAX(MIN(sure.end_ns, by_ticks.end_ns), start_ns)};
}

/* Whether that many segments are just the answers to that many questions. */
static bool fit(const struct dialogue *dialogue, uint32_t answers, uint32_t questions)
{
    return dialogue->answer_segments && answers == (uint64_t)questions * dialogue->answer_segments;
}

/* Within one tick, only acknowledgements and counts tell the order. */
static int order_of(const struct dialogue *dialogue, const struct tcp_reading *reading,
                    const struct change *change)
{
    if (!change->questions || !change->answers)
        return change->questions ? 1 : -1;
    int order = COMPARE(answers_of(dialogue, reading)->age_ns, questions_of(dialogue, reading)->age_ns);
    if (order)
        return order;
    /* What was sent is acknowledged, and no bare acknowledgement came, so data must have come after it. */
    bool has_sent_last = reading->awaits_acknowledgement,
         has_received_last = !has_sent_last && dialogue->has_reading &&
                             reading->in.empty_segments == dialogue->latest.in.empty_segments;
    if (has_sent_last || has_received_last)
        return has_sent_last == dialogue->is_outgoing ? 1 : -1;
    uint32_t questions = change->questions + dialogue->is_open;
    if (fit(dialogue, change->answers, questions - 1))
        return 1;
    return questions == 1 || fit(dialogue, change->answers, questions) ? -1 : 0;
}

static struct change change_of(const struct dialogue *dialogue, const struct tcp_reading *reading)
{
    const struct tcp_reading *latest = &dialogue->latest;
    const struct tcp_flow *questions = questions_of(dialogue, reading),
                          *answers = answers_of(dialogue, reading);
    struct interval between = {latest->taken.start_ns, reading->taken.end_ns};
    struct change change = {questions->data_segments - questions_of(dialogue, latest)->data_segments,
                            answers->data_segments - answers_of(dialogue, latest)->data_segments,
                            narrow(between, time_of_last(dialogue, reading, questions)),
                            narrow(between, time_of_last(dialogue, reading, answers)), 0};
    change.order = order_of(dialogue, reading, &change);
    return change;
}

/* The middle of each end's bounds, unless those are wide. A request is then rather too short than too long.
 */
static bool time_exchange(const struct dialogue *dialogue, struct interval asked, struct interval answered,
                          struct timing *exchange)
{
    struct request_errors errors = {MIN((asked.end_ns - asked.start_ns) / 2, dialogue->tick_ns),
                                    MIN((answered.end_ns - answered.start_ns) / 2, dialogue->tick_ns)};
    *exchange = (struct timing){{asked.end_ns - errors.start_ns, answered.start_ns + errors.end_ns}, errors};
    return !dialogue->doubts && exchange->time.end_ns - exchange->time.start_ns >= LEAST_REQUEST_NS &&
           answered.start_ns - asked.end_ns >= LEAST_REQUEST_NS / 2;
}

/* It may instead have been a message that needs none, with a pause and a new question after it. */
static bool was_open_one_answered(const struct dialogue *dialogue, const struct change *change)
{
    return change->answers &&
           (!change->questions || (change->questions == 1 && change->order > 0) ||
            (change->order && fit(dialogue, change->answers, change->questions + (change->order < 0))));
}

static bool find_exchange(const struct dialogue *dialogue, const struct change *change,
                          struct timing *exchange)
{
    if (dialogue->is_open && was_open_one_answered(dialogue, change)) {
        struct interval answered = change->answered;
        answered.start_ns = change->answers > 1 ? dialogue->latest.taken.start_ns : answered.start_ns;
        return time_exchange(dialogue, dialogue->asked, answered, exchange);
    }
    /* All of it fell between two readings. Only of an answer in one segment is the start known. */
    return change->questions && change->answers == change->questions && change->order < 0 &&
           (change->answers == 1 || (dialogue->answer_segments == 1 && dialogue->has_reading)) &&
           time_exchange(dialogue, change->asked, change->answered, exchange);
}

/* Whether either end has spoken out of turn. */
static bool is_irregular(const struct dialogue *dialogue, const struct change *change)
{
    if (!dialogue->has_reading) /* the answering end has had the first word */
        return change->answers && change->answers == change->questions + (change->order < 0);
    if (dialogue->is_open)
        return change->questions && !was_open_one_answered(dialogue, change) &&
               change->asked.start_ns - dialogue->asked.end_ns > PAUSE_NS;
    bool is_push = !change->questions || (change->order > 0 && change->questions == 1);
    return change->answers && is_push && change->answered.start_ns - dialogue->moved_ns > PAUSE_NS;
}

static void learn(struct dialogue *dialogue, const struct change *change, bool is_timed)
{
    if (is_irregular(dialogue, change)) {
        dialogue->doubts = MIN(dialogue->doubts + 1, MOST_DOUBTS);
        return;
    }
    uint32_t answered = change->questions + dialogue->is_open - (change->order > 0);
    if (!change->answers || !change->order || !answered)
        return;
    struct interval asked = dialogue->is_open ? dialogue->asked : change->asked;
    if (is_timed || change->answered.start_ns - asked.end_ns > LEAST_REQUEST_NS)
        return;
    dialogue->doubts -= dialogue->doubts > 0;
    if (!dialogue->is_open && change->order < 0)
        dialogue->answer_segments = change->answers % answered ? 0 : change->answers / answered;
}

bool dialogue_take(struct dialogue *dialogue, const struct tcp_reading *reading, struct timing *exchange)
{
    dialogue->answer_segments = dialogue->has_reading ? dialogue->answer_segments : 1;
    struct change change = change_of(dialogue, reading);
    bool is_timed = find_exchange(dialogue, &change, exchange);
    if (change.questions || change.answers) {
        learn(dialogue, &change, is_timed);
        /* A server that cannot send waits for its client. */
        dialogue->is_open = change.order > 0 && (dialogue->is_outgoing || !reading->awaits_acknowledgement);
        dialogue->asked = change.asked;
        dialogue->moved_ns =
            MAX(change.questions ? change.asked.end_ns : 0, change.answers ? change.answered.end_ns : 0);
    } else if (dialogue->is_open) { /* each reading falls elsewhere in its tick */
        dialogue->asked =
            narrow(dialogue->asked, time_of_last(dialogue, reading, questions_of(dialogue, reading)));
    }
    dialogue->latest = *reading;
    dialogue->has_reading = true;
    return is_timed;
}

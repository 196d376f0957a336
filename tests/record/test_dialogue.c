/* Plays traffic with exact times through a model of the kernel's counters. */
#include "record/sources/requests/dialogue.h"
#include "record/sources/requests/peers.h"
#include "support/unit.h"

#define MS MILLISECOND_NS
#define START_NS SECOND_NS
#define TICK_NS (4 * MS)

struct segment {
    int64_t time_ns;
    bool is_question;
};

/* A connection that the program accepted. With the delay set, it is ready. */
struct traffic {
    int64_t ack_delay_ns; /* after which the client acknowledges data, unless it sends some first */
    int64_t now_ns;
    ARRAY(struct segment) segments;
    interval_array planted, found;
};

static void pass(struct traffic *traffic, int64_t after_ns, bool is_question, int count)
{
    traffic->now_ns += after_ns;
    for (int i = 0; i < count; i++)
        array_push(&traffic->segments, (struct segment){START_NS + traffic->now_ns++, is_question});
}

static void exchange(struct traffic *traffic, int64_t pause_ns, int64_t takes_ns, int answer_segments)
{
    pass(traffic, pause_ns, true, 1);
    if (takes_ns >= LEAST_REQUEST_NS)
        array_push(&traffic->planted,
                   (struct interval){START_NS + traffic->now_ns, START_NS + traffic->now_ns + takes_ns});
    pass(traffic, takes_ns, false, answer_segments);
}

static struct tcp_reading read_at(const struct traffic *traffic, int64_t time_ns)
{
    struct tcp_reading reading = {.taken = {time_ns, time_ns}};
    int64_t last_ns[2] = {START_NS, START_NS};
    const struct segment *all = traffic->segments.items;
    for (size_t at = 0; at < traffic->segments.count && all[at].time_ns <= time_ns; at++) {
        (all[at].is_question ? &reading.in : &reading.out)->data_segments++;
        last_ns[all[at].is_question] = all[at].time_ns;
        int64_t next_ns = at + 1 < traffic->segments.count ? MIN(all[at + 1].time_ns, time_ns) : time_ns;
        bool is_acknowledged = next_ns >= all[at].time_ns + traffic->ack_delay_ns;
        reading.in.empty_segments += !all[at].is_question && is_acknowledged;
        reading.awaits_acknowledgement = !all[at].is_question && !is_acknowledged;
    }
    reading.in.age_ns = (time_ns / TICK_NS - last_ns[1] / TICK_NS) * TICK_NS;
    reading.out.age_ns = (time_ns / TICK_NS - last_ns[0] / TICK_NS) * TICK_NS;
    return reading;
}

static void look_every(struct traffic *traffic, int64_t period_ns)
{
    struct dialogue dialogue = {.tick_ns = TICK_NS};
    for (int64_t time_ns = START_NS; time_ns < START_NS + traffic->now_ns + 2 * period_ns;) {
        struct tcp_reading reading = read_at(traffic, time_ns);
        struct timing found;
        if (dialogue_take(&dialogue, &reading, &found))
            array_push(&traffic->found, found.time);
        bool hurries = period_ns < TICK_NS && dialogue_waited_ns(&dialogue, time_ns) > 2 * MS;
        time_ns += (hurries ? MS : period_ns) + 70001;
    }
}

static void expect_planted(struct traffic *traffic, int64_t period_ns, int64_t error_ns)
{
    look_every(traffic, period_ns);
    assert_int_equal(traffic->found.count, traffic->planted.count);
    for (size_t at = 0; at < traffic->found.count; at++) {
        assert_in_range(llabs(traffic->found.items[at].start_ns - traffic->planted.items[at].start_ns), 0,
                        error_ns);
        assert_in_range(llabs(traffic->found.items[at].end_ns - traffic->planted.items[at].end_ns), 0,
                        error_ns);
    }
    array_free(&traffic->segments);
    array_free(&traffic->planted);
    array_free(&traffic->found);
}

static void slow_requests_are_found_among_quick_ones_and_pauses(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t random = seed;
        struct traffic traffic = {.ack_delay_ns = seed % 3 ? 40 * MS : 0};
        int segments = 1 + (int)(seed % 2);
        for (int i = 0; i < 150; i++) {
            int64_t pause_ns =
                i < 3 || !random_below(&random, 20) ? 70 * MS : (int64_t)random_below(&random, 3 * MS);
            exchange(&traffic, pause_ns,
                     i % 30 == 20 ? 10 * MS + (int64_t)random_below(&random, 60 * MS) : MS / 10, segments);
        }
        expect_planted(&traffic, 3 * MS, 2 * MS);
    }
}

static void ticks_time_a_request_that_fell_between_two_looks(void **state)
{
    (void)state;
    struct traffic traffic = {.ack_delay_ns = 40 * MS};
    exchange(&traffic, 130 * MS, 50 * MS, 1);
    exchange(&traffic, 130 * MS, 400 * MS, 1);
    expect_planted(&traffic, 100 * MS, 2 * TICK_NS);
}

static void a_download_ends_with_its_first_byte(void **state)
{
    (void)state;
    struct traffic traffic = {0};
    exchange(&traffic, MS, 30 * MS, 40);
    for (int i = 0; i < 20; i++)
        pass(&traffic, 25 * MS, false, 40);
    exchange(&traffic, 100 * MS, MS / 10, 1);
    for (int i = 0; i < 20; i++)
        pass(&traffic, 25 * MS, false, 1);
    expect_planted(&traffic, 3 * MS, 2 * MS);
}

static void a_message_without_an_answer_does_not_begin_the_next_request(void **state)
{
    (void)state;
    struct traffic traffic = {.ack_delay_ns = 40 * MS};
    for (int i = 0; i < 20; i++) {
        exchange(&traffic, 50 * MS, MS / 10, 1);
        pass(&traffic, MS, true, 1);
    }
    expect_planted(&traffic, 3 * MS, 0);
}

static void pushes_answer_no_one_way_messages(void **state)
{
    (void)state;
    struct traffic traffic = {0};
    for (int i = 0; i < 40; i++)
        pass(&traffic, 30 * MS, i % 4 != 3, 1);
    expect_planted(&traffic, 3 * MS, 0);
}

static void a_client_that_confirms_pushes_asks_for_nothing(void **state)
{
    (void)state;
    struct traffic traffic = {.ack_delay_ns = 40 * MS};
    for (int i = 0; i < 20; i++) {
        pass(&traffic, 51 * MS, false, 1);
        pass(&traffic, MS / 5, true, 1);
    }
    expect_planted(&traffic, 3 * MS, 0);
}

static void quick_exchanges_restore_trust_after_a_greeting(void **state)
{
    (void)state;
    struct traffic traffic = {.ack_delay_ns = 40 * MS};
    pass(&traffic, 20 * MS, false, 1);
    exchange(&traffic, 20 * MS, MS / 10, 1);
    exchange(&traffic, 20 * MS, 80 * MS, 1);
    expect_planted(&traffic, 3 * MS, 2 * MS);
}

static void add(exchange_array *to, int64_t start_ms, int64_t end_ms, pid_t pid, const char *address)
{
    array_push(to, (struct exchange){{start_ms * MS, end_ms * MS}, pid, .connection = (uint64_t)*address});
    snprintf(array_last(to)->peer.address, sizeof to->items->peer.address, "%s", address);
}

static void a_peer_is_named_only_where_its_answer_fits(void **state)
{
    (void)state;
    static const struct {
        int64_t start_ms, end_ms, waited_ms;
        const char *address;
    } requests[] = {
        {0, 200, 198, "a"},    {100, 201, 99, "b"},   /* side by side */
        {1000, 1200, 0, ""},                          /* the call is another process's */
        {2000, 2200, 0, ""},                          /* the answer came long before the reply */
        {3000, 3200, 0, ""},   {3100, 3200, 99, "a"}, /* the call is the second's */
        {4000, 4200, 0, ""},                          /* two peers fit */
        {5000, 5090, 87, "a"},                        /* three calls in a row */
        {6000, 6200, 0, ""},                          /* it was asked before */
    };
    struct peer_matching matching = {.slack_ns = TICK_NS};
    for (size_t at = 0; at < COUNT_OF(requests); at++)
        add(&matching.requests, requests[at].start_ms, requests[at].end_ms, 1, "");
    add(&matching.calls, 1, 199, 1, "a");
    add(&matching.calls, 101, 200, 1, "b");
    add(&matching.calls, 1000, 1200, 2, "a");
    add(&matching.calls, 2000, 2100, 1, "a");
    add(&matching.calls, 3100, 3199, 1, "a");
    add(&matching.calls, 4000, 4199, 1, "a");
    add(&matching.calls, 4001, 4200, 1, "b");
    for (int64_t start_ms = 5000; start_ms < 5090; start_ms += 30)
        add(&matching.calls, start_ms, start_ms + 29, 1, "a");
    add(&matching.calls, 5900, 6200, 1, "a");
    exchange_array settled = {0};
    peer_matching_settle(&matching, 3000 * MS, &settled);
    peer_matching_settle(&matching, INT64_MAX, &settled);
    assert_int_equal(settled.count, COUNT_OF(requests));
    for (size_t at = 0; at < settled.count; at++) {
        assert_string_equal(settled.items[at].peer.address, requests[at].address);
        assert_int_equal(settled.items[at].waited_ns, requests[at].waited_ms * MS);
    }
    array_free(&settled);
    peer_matching_free(&matching);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_requests_are_found_among_quick_ones_and_pauses),
        cmocka_unit_test(ticks_time_a_request_that_fell_between_two_looks),
        cmocka_unit_test(a_download_ends_with_its_first_byte),
        cmocka_unit_test(a_message_without_an_answer_does_not_begin_the_next_request),
        cmocka_unit_test(pushes_answer_no_one_way_messages),
        cmocka_unit_test(a_client_that_confirms_pushes_asks_for_nothing),
        cmocka_unit_test(quick_exchanges_restore_trust_after_a_greeting),
        cmocka_unit_test(a_peer_is_named_only_where_its_answer_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

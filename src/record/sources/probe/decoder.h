/* Turns the words of one stream into the capture's zones and events. It trusts none of them. */
#ifndef JUDDER_RECORD_DECODER_H
#define JUDDER_RECORD_DECODER_H

#include "record/arena_names.h"
#include "record/async_spans.h"
#include "record/java_events.h"
#include "record/traced_calls.h"
#include "record/tracing.h"

struct stream_state {
    struct process *process;
    uint32_t track;
    uint64_t ticks;   /* of the last event */
    int64_t zones_ns; /* of the last begin or end */
    struct wire_losses reported;
    int64_t reported_until_ns;
    uint64_t stray_ends;
    int64_t first_stray_ns, last_stray_ns;
    struct traced_stream traced;
};

/* What concerns a whole process waits until all its streams have been read, to be applied in order. */
struct process_event {
    enum wire_operation operation;
    int64_t time_ns;
    size_t arrival;
    struct stream_state *stream;
    uint32_t name;
    uint64_t id;
};

struct decoder {
    struct writer *writer;
    const struct timebase *timebase;
    uint64_t until_ticks; /* at most the timebase's limit */
    struct roster *roster;
    struct arena_names names;
    struct tracing *tracing; /* any of these three may be NULL */
    struct traced_calls *calls;
    struct java_events *java;
    ARRAY(struct process_event) process_events;
};

enum decoded {
    DECODED_ALL,
    DECODED_UP_TO_LIMIT, /* the rest is later than `until_ticks` */
    DECODED_GARBAGE,
};

/* Decodes from `words[*at]` towards `words[count]`, and moves `*at` past what it took. */
enum decoded decoder_take_words(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                                uint32_t *at, uint32_t count);

/* Whether a moment is due. One from the future is garbage, and would hold up its stream for good. */
enum decoded decoder_judge_time(const struct decoder *decoder, uint64_t ticks);

/* Whether a thread could have made this many events since the recording began. */
bool decoder_is_possible_count(const struct decoder *decoder, uint64_t events);

/* Reports whatever part of `losses` is new, as having lasted until `time_ns`. Returns false for garbage. */
bool decoder_report_losses(struct decoder *decoder, struct stream_state *stream, struct wire_losses losses,
                           int64_t time_ns);

void decoder_count_stray_end(struct stream_state *stream, int64_t time_ns);
void decoder_report_stray_ends(struct decoder *decoder, struct stream_state *stream);

#endif

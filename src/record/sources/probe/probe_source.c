/* The probe as a source: zones, marks and whatever else comes through the shared memory. */
#include "base/error.h"
#include "record/doctor/permissions.h"
#include "record/runtimes/runtimes.h"
#include "record/sources/probe/doorbell.h"
#include "record/unhooked.h"

#include <errno.h>
#include <inttypes.h>

#define LARGEST_ALLOC_INTERVAL_BYTES (UINT64_C(1) << 30)
#define BUSY_REST_NS (2 * MILLISECOND_NS)

/* Longer than most frames, so that a running loop never has to wake the recorder. */
#define SILENCE_NS (250 * MILLISECOND_NS)

enum {
    BEHIND_WORDS = 1000000
};

struct probes {
    struct recording *recording;
    struct doorbell bell;
    int64_t heard_ns;
    bool has_events; /* then a thread may have a chunk to write to without ringing */
};

static int plan_probe(const struct judder_record_options *options, struct recording_plan *plan)
{
    plan->arena.lossless = options->flags & JUDDER_RECORD_LOSSLESS;
    if (options->alloc_interval_bytes > LARGEST_ALLOC_INTERVAL_BYTES)
        return fail(-EINVAL, "the interval between sampled allocations is at most 1G");
    if (runtimes_use_agent(options))
        return 0;
    struct wire_wishes *flags = &plan->arena.record_flags;
    flags->blocks = options->flags & JUDDER_RECORD_ALLOCATIONS || options->alloc_interval_bytes;
    flags->locks = !!(options->flags & JUDDER_RECORD_LOCKS);
    flags->sampling_bytes = options->alloc_interval_bytes;
    plan->needs_sampler |= flags->blocks || flags->locks;
    return options->process && flags->locks ? fail(-EINVAL, "--locks must launch the program; of a running "
                                                            "one, the waits still show where it blocks")
                                            : 0;
}

static int open_probe(struct recording *recording, void **self)
{
    struct probes *probes = *self = memory_zeroed(1, sizeof *probes);
    probes->recording = recording;
    return recording->running_pid ? 0 : arena_host_open(&recording->host, recording->plan.arena);
}

/* `rc` is the failure to attach. */
static int do_without_probe(const struct recording *recording, int rc)
{
    const struct sampler_options *sampling = &recording->plan.sampling;
    const struct sampler_reach *reach = &recording->reach;
    pid_t pid = recording->running_pid;
    if (recording->plan.arena.record_flags.blocks)
        return fail(
            rc,
            "--alloc must launch the program; of a running one it sees only what the probe reports, and %s",
            error_message());
    if (!reach->hz && !reach->has_wait_stacks && !sampling->is_traced) {
        if (!sampling->wants_running && !sampling->wants_blocked)
            return fail(rc, "nothing can be recorded of process %d: sampling is off, and %s", pid,
                        error_message());
        return fail(-EACCES, "nothing can be recorded of process %d: no stack can be read, and %s; %s", pid,
                    error_message(),
                    sampling->wants_blocked ? ptrace_remedy() : perf_remedy(reach->perf_errno));
    }
    if (rc != -ENOENT)
        recording_warn(recording,
                       string_format("process %d gives no zones or marks: %s", pid, error_message()));
    return 0;
}

/* This late, since the program writes from now on and nothing is drained before the first round. A launched
 * program has its arena by now, and so has one that was given an agent. */
static int attach_probe(void *self)
{
    struct recording *recording = ((struct probes *)self)->recording;
    if (recording->host.arena)
        return 0;
    int rc = arena_host_attach(&recording->host, recording->running_pid, recording->plan.arena);
    if (rc < 0)
        return do_without_probe(recording, rc);
    if (recording->plan.arena.record_flags.blocks)
        recording_warn(recording, string_copy("of a running program, --alloc sees only the blocks of "
                                              "JUDDER_ALLOC(), without stacks; launch it for the rest"));
    return 0;
}

static void describe_probe(void *self)
{
    const struct recording *recording = ((struct probes *)self)->recording;
    uint64_t interval_bytes = recording->host.settings.record_flags.sampling_bytes;
    char *interval = string_format("%" PRIu64, interval_bytes);
    if (interval_bytes)
        writer_property(recording->pipeline.writer, PROPERTY_ALLOC_INTERVAL, interval);
    free(interval);
}

/* Nobody counts the events that are lost in these ways, so one stands for them all. */
static void write_loss(const struct recording *recording, enum event_kind kind)
{
    writer_event(
        recording->pipeline.writer,
        &(struct event){.kind = kind, .time_ns = timebase_limit_ns(&recording->timebase), .value = 1});
}

static void check_arena(struct recording *recording)
{
    if (arena_host_take_refusal(&recording->host)) {
        recording_warn(recording, string_copy("a process gives no zones or marks: its probe cannot map "
                                              "memory; raise its `ulimit -v` or `ulimit -l`"));
        write_loss(recording, EVENT_DROPPED);
    }
    /* A probe that saw a wrecked header has gone idle, and nothing else would tell of that. */
    if (recording->host.arena && arena_host_repair(&recording->host))
        write_loss(recording, EVENT_GARBLED);
}

/* A running program's probe joins at its next event, and until then nothing tells whether it would ring. */
static bool listen_for_probes(struct probes *probes)
{
    struct recording *recording = probes->recording;
    struct wire_header *header = &recording->host.arena->header;
    if (timebase_limit_ns(&recording->timebase) - probes->heard_ns >= SILENCE_NS &&
        (!recording->running_pid || header->image_count) && doorbell_arm(&probes->bell, header)) {
        recording->wake_fd = probes->bell.fd;
        return true;
    }
    doorbell_disarm(&probes->bell);
    recording->wake_fd = -1;
    return false;
}

static void stop_listening(struct probes *probes)
{
    probes->recording->wake_fd = -1;
    doorbell_close(&probes->bell);
}

static int64_t drain_probe(void *self)
{
    struct probes *probes = self;
    struct recording *recording = probes->recording;
    uint64_t words = pipeline_drain(&recording->pipeline, &recording->timebase);
    check_arena(recording);
    probes->has_events |= words > 0;
    if (doorbell_has_rung(&probes->bell) || words)
        probes->heard_ns = timebase_limit_ns(&recording->timebase);
    if (!recording->host.arena || listen_for_probes(probes))
        return probes->has_events ? POLLING_REST_NS : LONGEST_REST_NS;
    return words >= BEHIND_WORDS ? 0 : pipeline_rest_ns(words, BUSY_REST_NS);
}

static int finish_probe(void *self)
{
    struct recording *recording = ((struct probes *)self)->recording;
    stop_listening(self);
    unhooked_report(recording, &recording->pipeline);
    if (recording->pipeline.drain)
        drain_close(recording->pipeline.drain);
    else
        timebase_advance(&recording->timebase);
    check_arena(recording);
    arena_host_close(&recording->host);
    return 0;
}

static void close_probe(void *self)
{
    struct probes *probes = self;
    stop_listening(probes);
    arena_host_close(&probes->recording->host);
    free(probes);
}

const struct record_source probe_source = {
    .plan = plan_probe,
    .open = open_probe,
    .confirm = attach_probe,
    .begin = describe_probe,
    .round = drain_probe,
    .finish = finish_probe,
    .close = close_probe,
};

/* The probe as a source: zones, marks and whatever else comes through the shared memory. */
#include "base/error.h"
#include "record/doctor/permissions.h"
#include "record/launch/code_lookout.h"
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

    /* In a running program each process has an arena of its own, unless it was forked from one that had. */
    struct code_lookout lookout;
    ARRAY(struct arena_host *) other_hosts;
    bool has_begun, has_warned;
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

static void warn_of_no_probe(const struct recording *recording, pid_t pid)
{
    recording_warn(recording, string_format("process %d gives no zones or marks: %s", pid, error_message()));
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
        warn_of_no_probe(recording, pid);
    return 0;
}

static void attach_to_descendant(void *self, pid_t pid)
{
    struct probes *probes = self;
    struct recording *recording = probes->recording;
    if (pid == recording->running_pid && !probes->has_begun)
        return;
    struct arena_host *first = &recording->host,
                      *host = first->arena ? memory_zeroed(1, sizeof *host) : first;
    int rc = host == first ? arena_host_attach(host, pid, recording->plan.arena)
                           : arena_host_attach_another(host, pid, first);
    if (rc >= 0 && probes->has_begun)
        pipeline_add_arena(&recording->pipeline, &recording->timebase, host);
    if (rc >= 0 && host != first)
        array_push(&probes->other_hosts, host);
    else if (host != first)
        free(host);
    /* Later on, the recorder that has a probe is most likely this one. A new probe gets a second visit. */
    if ((rc == -EIO || rc == -ENOTSUP || (rc == -EBUSY && !probes->has_begun)) && !probes->has_warned) {
        warn_of_no_probe(recording, pid);
        probes->has_warned = true;
    }
}

static void look_for_probes(struct probes *probes)
{
    if (probes->recording->running_pid)
        code_lookout_look(&probes->lookout, &probes->recording->launch, attach_to_descendant, probes);
}

/* This late, since the program writes from now on and nothing is drained before the first round. A launched
 * program has its arena by now, and so has one that was given an agent. */
static int attach_probe(void *self)
{
    struct recording *recording = ((struct probes *)self)->recording;
    if (recording->host.arena)
        return 0;
    int rc = arena_host_attach(&recording->host, recording->running_pid, recording->plan.arena);
    char *reason = string_copy(error_message());
    look_for_probes(self);
    error_set("%s", reason);
    free(reason);
    if (!recording->host.arena)
        return do_without_probe(recording, rc);
    if (rc < 0 && rc != -ENOENT)
        warn_of_no_probe(recording, recording->running_pid);
    if (recording->plan.arena.record_flags.blocks)
        recording_warn(recording, string_copy("of a running program, --alloc sees only the blocks of "
                                              "JUDDER_ALLOC(), without stacks; launch it for the rest"));
    return 0;
}

static void begin_probe(void *self)
{
    struct probes *probes = self;
    struct recording *recording = probes->recording;
    probes->has_begun = true;
    array_each (host, &probes->other_hosts)
        pipeline_add_arena(&recording->pipeline, &recording->timebase, *host);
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

static void check_arena(struct recording *recording, struct arena_host *host)
{
    if (arena_host_take_refusal(host)) {
        recording_warn(recording, string_copy("a process gives no zones or marks: its probe cannot map "
                                              "memory; raise its `ulimit -v` or `ulimit -l`"));
        write_loss(recording, EVENT_DROPPED);
    }
    /* A probe that saw a wrecked header has gone idle, and nothing else would tell of that. */
    if (host->arena && arena_host_repair(host))
        write_loss(recording, EVENT_GARBLED);
}

static void check_arenas(struct probes *probes)
{
    check_arena(probes->recording, &probes->recording->host);
    array_each (host, &probes->other_hosts)
        check_arena(probes->recording, *host);
}

static void close_arenas(struct probes *probes)
{
    for (size_t i = probes->other_hosts.count; i--;) {
        arena_host_close(probes->other_hosts.items[i]);
        free(probes->other_hosts.items[i]);
    }
    array_free(&probes->other_hosts);
    arena_host_close(&probes->recording->host);
}

/* A running program's probe joins at its next event, and until then nothing tells whether it would ring.
 * The bell is in the first arena only. */
static bool listen_for_probes(struct probes *probes)
{
    struct recording *recording = probes->recording;
    struct wire_header *header = &recording->host.arena->header;
    if (timebase_limit_ns(&recording->timebase) - probes->heard_ns >= SILENCE_NS &&
        (!recording->running_pid || header->image_count) && !probes->other_hosts.count &&
        doorbell_arm(&probes->bell, header)) {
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
    check_arenas(probes);
    look_for_probes(probes);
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
    check_arenas(self);
    close_arenas(self);
    return 0;
}

static void close_probe(void *self)
{
    struct probes *probes = self;
    stop_listening(probes);
    close_arenas(probes);
    code_lookout_free(&probes->lookout);
    free(probes);
}

const struct record_source probe_source = {
    .plan = plan_probe,
    .open = open_probe,
    .confirm = attach_probe,
    .begin = begin_probe,
    .round = drain_probe,
    .finish = finish_probe,
    .close = close_probe,
};

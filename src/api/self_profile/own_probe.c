#include "profile/own_probe.h"

#include "base/error.h"
#include "base/units.h"
#include "probe/table.h"
#include "profile/memory_file.h"
#include "sampling/findings.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

/* The probe only looks at its control page when it is called. This call takes a slot if it is recorded. */
static void wake_probe(void)
{
    judder_serving_table()->thread_name(OWN_THREAD_PREFIX "profiles");
}

/* While one thread joins the arena, the others' events are lost. The first slot announces the process, and
 * the second is only taken once the joining is over. */
static bool await_joining(const struct wire_arena *arena)
{
    for (int64_t limit_ns = monotonic_ns() + 2 * SECOND_NS; monotonic_ns() < limit_ns; sched_yield()) {
        wake_probe();
        if (arena->slots[1].state != WIRE_SLOT_EMPTY)
            return true;
    }
    return false;
}

int own_probe_attach(struct own_probe *probe, struct timebase *timebase)
{
    wake_probe(); /* it may have yet to notice that an earlier recorder has left */
    int rc = feed_open(&probe->feed);
    if (rc >= 0)
        rc = arena_host_attach(&probe->host, getpid(),
                               (struct arena_settings){timebase->use_counter, .wishes.blocks = true});
    if (rc >= 0 && !await_joining(probe->host.arena))
        rc = fail(-EIO, "its probe does not answer");
    if (rc < 0) {
        own_probe_detach(probe);
        return fail(rc, "this process cannot record its own zones: %s", error_message());
    }
    memory_file_lift(&probe->host.control.fd);
    probe->host.arena->header.only_pid = getpid();
    probe->namer = sampler_new_passive();
    probe->named =
        sampled_open(probe->namer, &(struct sampler_reach){0}, probe->feed.writer, timebase->origin_ns);
    probe->drain = drain_open(probe->host.arena, timebase, probe->feed.writer, probe->named);
    drain_grant_wishes(probe->drain, probe->host.settings.wishes);
    return 0;
}

int own_probe_turn_over(struct own_probe *probe, int64_t limit_ns)
{
    drain_announce(probe->drain);
    sampled_round(probe->named, limit_ns);
    sampled_flush(probe->named);
    return feed_turn_over(&probe->feed, limit_ns);
}

void own_probe_set_gate(struct own_probe *probe, uint64_t wanted)
{
    struct wire_control *control = probe->host.control.control;
    if (!probe->drain || control->wanted == wanted)
        return;
    control->wanted = wanted;
    /* judder_pause() may change the gate meanwhile, and this store may then undo that. */
    uint32_t paused;
    do {
        paused = control->paused;
        control->gate = paused ? wanted & (JUDDER_GATE_NESTING_ | JUDDER_GATE_BLOCKS_) : wanted;
    } while (paused != control->paused);
}

bool own_probe_is_paused(const struct own_probe *probe)
{
    return probe->drain && probe->host.control.control->paused;
}

void own_probe_detach(struct own_probe *probe)
{
    if (probe->drain)
        drain_close(probe->drain);
    arena_host_close(&probe->host);
    sampled_free(probe->named);
    sampler_free(probe->namer);
    feed_close(&probe->feed);
    *probe = (struct own_probe){0};
    wake_probe();
}

void own_probe_abandon(struct own_probe *probe)
{
    if (!probe->drain)
        return;
    munmap(probe->host.arena, sizeof *probe->host.arena);
    munmap(probe->host.control.control, WIRE_CONTROL_BYTES);
    close(probe->host.control.fd);
}

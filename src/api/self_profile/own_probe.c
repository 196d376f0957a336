#include "api/self_profile/own_probe.h"

#include "api/self_profile/memory_file.h"
#include "base/error.h"
#include "base/units.h"
#include "record/sources/sampler/sample_batch.h"
#include "target/probe/table.h"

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
    judder_serving_table()->gate(); /* a preloaded copy opens its control page only then */
    wake_probe();                   /* it may have yet to notice that an earlier recorder has left */
    int rc = feed_open(&probe->feed);
    if (rc >= 0)
        rc = arena_host_attach(&probe->host, getpid(),
                               (struct arena_settings){timebase->use_counter, .record_flags.blocks = true});
    if (rc >= 0 && !await_joining(probe->host.arena))
        rc = fail(-EIO, "its probe does not answer");
    if (rc < 0) {
        own_probe_detach(probe);
        return fail(rc, "this process cannot record its own zones: %s", error_message());
    }
    memory_file_lift(&probe->host.control.fd);
    probe->host.arena->header.only_pid = getpid();
    probe->namer = sampler_new_passive();
    pipeline_open(&probe->feed.pipeline, timebase, probe->namer, &(struct sampler_reach){0}, &probe->host);
    return 0;
}

void own_probe_set_gate(struct own_probe *probe, uint64_t wanted)
{
    struct wire_control *control = probe->host.control.control;
    if (!probe->feed.pipeline.drain || control->wanted == wanted)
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
    return probe->feed.pipeline.drain && probe->host.control.control->paused;
}

void own_probe_detach(struct own_probe *probe)
{
    if (probe->feed.pipeline.drain)
        drain_close(probe->feed.pipeline.drain);
    arena_host_close(&probe->host);
    feed_close(&probe->feed);
    sampler_free(probe->namer);
    *probe = (struct own_probe){0};
    wake_probe();
}

void own_probe_abandon(struct own_probe *probe)
{
    if (!probe->feed.pipeline.drain)
        return;
    munmap(probe->host.arena, sizeof *probe->host.arena);
    munmap(probe->host.control.control, WIRE_CONTROL_BYTES);
    close(probe->host.control.fd);
}

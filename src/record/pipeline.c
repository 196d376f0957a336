#include "record/pipeline.h"

#define BUSY_WORD_NS 40

void pipeline_open(struct pipeline *pipeline, struct timebase *timebase, struct sampler *sampler,
                   const struct sampler_reach *reach, const struct arena_host *host)
{
    if (sampler)
        pipeline->sampled = sampled_open(sampler, reach, pipeline->writer, timebase->origin_ns);
    if (host->arena)
        pipeline_add_arena(pipeline, timebase, host);
}

void pipeline_add_arena(struct pipeline *pipeline, struct timebase *timebase, const struct arena_host *host)
{
    if (pipeline->drain) {
        drain_add_arena(pipeline->drain, host->arena);
        return;
    }
    pipeline->drain = drain_open(host->arena, timebase, pipeline->writer, pipeline->sampled);
    drain_apply_record_flags(pipeline->drain, host->settings.record_flags);
}

void pipeline_add_agent(struct pipeline *pipeline, struct agent_reader *reader)
{
    agent_readers_add(&pipeline->agents, reader);
    sampled_follow_agent(pipeline->sampled, &pipeline->agents.all);
    drain_follow_agent(pipeline->drain, &pipeline->agents.all);
}

uint64_t pipeline_drain(const struct pipeline *pipeline, struct timebase *timebase)
{
    if (pipeline->drain)
        return drain_round(pipeline->drain);
    timebase_advance(timebase);
    return 0;
}

void pipeline_take_samples(const struct pipeline *pipeline, int64_t limit_ns)
{
    if (pipeline->sampled)
        sampled_round(pipeline->sampled, limit_ns);
}

void pipeline_finish_samples(const struct pipeline *pipeline, int64_t end_ns)
{
    if (!pipeline->sampled)
        return;
    sampler_finish_names(sampled_sampler(pipeline->sampled));
    sampled_finish(pipeline->sampled, end_ns);
}

int pipeline_flush(const struct pipeline *pipeline, int64_t watermark_ns)
{
    if (pipeline->drain)
        drain_announce(pipeline->drain);
    if (pipeline->sampled)
        sampled_flush(pipeline->sampled);
    return writer_flush(pipeline->writer, watermark_ns);
}

int64_t pipeline_rest_ns(uint64_t words, int64_t busy_rest_ns)
{
    return words >= (uint64_t)busy_rest_ns / BUSY_WORD_NS ? busy_rest_ns : QUIET_REST_NS;
}

void pipeline_free(struct pipeline *pipeline)
{
    sampled_free(pipeline->sampled);
    writer_free(pipeline->writer);
    agent_readers_free(&pipeline->agents);
    *pipeline = (struct pipeline){0};
}

#include "api/self_profile/own_sampler.h"

#include "os/procfs.h"

#include <unistd.h>

int own_sampler_start(struct own_sampler *own, struct sampler_options options, struct timebase *timebase)
{
    int rc = feed_open(&own->feed);
    if (rc < 0)
        return rc;
    own->options = options;
    own->sampler = sampler_new(&options);
    sampler_start(own->sampler, getpid(), &own->reach);
    pipeline_open(&own->feed.pipeline, timebase, own->sampler, &own->reach, &(struct arena_host){0});
    return 0;
}

void own_sampler_set_paused(struct own_sampler *own, bool is_paused, int64_t time_ns)
{
    struct inner_thread main_thread = {procfs_namespace(getpid(), "pid"), getpid()};
    struct sampled *sampled = own->feed.pipeline.sampled;
    sampled_set_paused(sampled, sampled_process(sampled, main_thread, time_ns), is_paused, time_ns);
}

void own_sampler_close(struct own_sampler *own)
{
    feed_close(&own->feed);
    sampler_free(own->sampler);
    *own = (struct own_sampler){0};
}

#include "profile/own_sampler.h"

#include "sampling/procfs.h"

#include <unistd.h>

int own_sampler_start(struct own_sampler *own, struct sampler_options options, int64_t origin_ns)
{
    int rc = feed_open(&own->feed);
    if (rc < 0)
        return rc;
    own->options = options;
    own->sampler = sampler_new(&options);
    sampler_start(own->sampler, getpid(), &own->reach);
    own->sampled = sampled_open(own->sampler, &own->reach, own->feed.writer, origin_ns);
    return 0;
}

void own_sampler_set_paused(struct own_sampler *own, bool is_paused, int64_t time_ns)
{
    struct inner_thread main_thread = {procfs_pid_namespace(getpid()), getpid()};
    sampled_set_paused(own->sampled, sampled_process(own->sampled, main_thread, time_ns), is_paused, time_ns);
}

int own_sampler_turn_over(struct own_sampler *own, int64_t limit_ns, bool is_last)
{
    if (is_last) {
        sampler_stop(own->sampler);
        sampler_finish_names(own->sampler);
        sampled_finish(own->sampled, limit_ns);
    } else {
        sampled_round(own->sampled, limit_ns);
        sampled_flush(own->sampled);
    }
    return feed_turn_over(&own->feed, limit_ns);
}

void own_sampler_close(struct own_sampler *own)
{
    sampled_free(own->sampled);
    sampler_free(own->sampler);
    feed_close(&own->feed);
    *own = (struct own_sampler){0};
}

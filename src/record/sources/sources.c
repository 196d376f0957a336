#include "record/sources/sources.h"

#include "base/error.h"
#include "record/runtimes/runtimes.h"

extern const struct record_source probe_source, watch_source, presents_source, launch_source, stops_source,
    sampler_source, scripts_source, requests_source, calls_source, shortage_source, graphics_source;

static const struct record_source *const table[] = {
    &probe_source,    /* first, as its round moves the timebase on and its finish fixes the end */
    &runtimes_source, /* followed by each runtime's own */
    &watch_source,    &presents_source, /* of processes without the hooks */
    &launch_source, /* after the marks, so that any stop before one of them is known when they are flushed */
    &stops_source,    &requests_source, /* before the sampler, whose finish writes the last entries */
    &sampler_source,                    /* after the probe, which tells of pauses */
    &scripts_source,                    /* after the sampler, which uses it to its end */
    &calls_source,                      /* after the sampler, which finds its files and lines */
    &shortage_source, &graphics_source,
};

struct source_in_use {
    const struct record_source *row;
    void *self;
};

static void add_rows(struct recording *recording)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        array_push(&recording->sources, (struct source_in_use){.row = table[i]});
        for (size_t at = 0; table[i] == &runtimes_source && runtime_at(at); at++)
            if (runtime_at(at)->source)
                array_push(&recording->sources, (struct source_in_use){.row = runtime_at(at)->source});
    }
}

int sources_plan(struct recording *recording)
{
    add_rows(recording);
    int rc = 0;
    array_each (source, &recording->sources)
        if (rc >= 0 && source->row->plan)
            rc = source->row->plan(recording->options, &recording->plan);
    return rc;
}

int sources_open(struct recording *recording)
{
    int rc = 0;
    array_each (source, &recording->sources)
        if (rc >= 0)
            rc = source->row->open(recording, &source->self);
    return rc;
}

#define each_source_with(step, source, recording) \
    array_each (source, &(recording)->sources)    \
        if ((source)->self && (source)->row->step)

int sources_follow(struct recording *recording)
{
    int rc = 0;
    each_source_with (follow, source, recording)
        rc = rc < 0 ? rc : source->row->follow(source->self);
    return rc;
}

int sources_confirm(struct recording *recording)
{
    int rc = 0;
    each_source_with (confirm, source, recording)
        rc = rc < 0 ? rc : source->row->confirm(source->self);
    return rc;
}

void sources_begin(struct recording *recording)
{
    each_source_with (begin, source, recording)
        source->row->begin(source->self);
}

int64_t sources_round(struct recording *recording)
{
    int64_t rest_ns = LONGEST_REST_NS;
    each_source_with (round, source, recording) {
        int64_t its_rest_ns = source->row->round(source->self);
        rest_ns = MIN(rest_ns, its_rest_ns);
    }
    return rest_ns;
}

void sources_stop(struct recording *recording)
{
    each_source_with (stop, source, recording)
        source->row->stop(source->self);
}

char *sources_finish(struct recording *recording)
{
    char *failure = NULL;
    each_source_with (finish, source, recording)
        if (source->row->finish(source->self) < 0 && !failure)
            failure = string_copy(error_message());
    return failure;
}

void sources_close(struct recording *recording)
{
    each_source_with (close, source, recording)
        source->row->close(source->self);
    array_free(&recording->sources);
}

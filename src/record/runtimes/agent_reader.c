#include "record/runtimes/agent_reader.h"

#define each_reader(reader, all) array_each (reader, &((struct agent_readers *)(all))->each)

static bool take(struct agent_reader *all, struct arena_names *names, struct process_tracks *processes,
                 struct process *process, const void *body, size_t body_bytes)
{
    uint32_t agent;
    if (body_bytes < sizeof agent)
        return false;
    memcpy(&agent, body, sizeof agent);
    each_reader (reader, all)
        if ((*reader)->agent == agent)
            return (*reader)->take(*reader, names, processes, process, (const char *)body + sizeof agent,
                                   body_bytes - sizeof agent);
    return false;
}

static void apply(struct agent_reader *all)
{
    each_reader (reader, all)
        (*reader)->apply(*reader);
}

static void end_process(struct agent_reader *all, struct process *process)
{
    each_reader (reader, all)
        (*reader)->end_process(*reader, process);
}

static bool has_told(struct agent_reader *all, uint32_t process, int64_t time_ns)
{
    each_reader (reader, all)
        if (!(*reader)->has_told(*reader, process, time_ns))
            return false;
    return true;
}

static bool join(struct agent_reader *all, uint32_t track, enum sampled_series series, int64_t time_ns,
                 struct entry *entry)
{
    bool is_kept = true;
    each_reader (reader, all)
        is_kept &= (*reader)->join(*reader, track, series, time_ns, entry);
    return is_kept;
}

static void trim(struct agent_reader *all, int64_t time_ns)
{
    each_reader (reader, all)
        (*reader)->trim(*reader, time_ns);
}

void agent_readers_add(struct agent_readers *readers, struct agent_reader *reader)
{
    readers->all = (struct agent_reader){.take = take, apply, end_process, has_told, join, trim};
    array_push(&readers->each, reader);
}

void agent_readers_free(struct agent_readers *readers)
{
    array_free(&readers->each);
}

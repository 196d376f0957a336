#include "record/runtimes/runtimes.h"

extern const struct runtime jvm_runtime, go_runtime, v8_runtime, python_runtime, dotnet_runtime, mono_runtime,
    lua_runtime;

static const struct runtime *const table[] = {
    &jvm_runtime, &go_runtime, &python_runtime, &v8_runtime, &dotnet_runtime, &mono_runtime, &lua_runtime,
};

const struct runtime *runtime_at(size_t position)
{
    return position < COUNT_OF(table) ? table[position] : NULL;
}

bool runtimes_use_agent(const struct judder_record_options *options)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (options->flags & table[i]->agent_flag)
            return true;
    return false;
}

void runtimes_examine(diagnosis_array *diagnoses)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->examine)
            array_push(diagnoses, table[i]->examine());
}

struct lookout {
    const struct recording *recording;
    bool is_sought[COUNT_OF(table)], is_loaded[COUNT_OF(table)];
};

static int open_lookout(struct recording *recording, void **self)
{
    struct lookout *lookout = *self = memory_zeroed(1, sizeof *lookout);
    lookout->recording = recording;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        lookout->is_sought[i] = table[i]->agent_flag & ~recording->options->flags;
        lookout->is_loaded[i] =
            lookout->is_sought[i] && recording->running_pid && table[i]->is_loaded_in(recording->running_pid);
    }
    return 0;
}

static void look(void *self)
{
    struct lookout *lookout = self;
    const struct wire_arena *arena = lookout->recording->host.arena;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (lookout->is_sought[i] && (lookout->is_loaded[i] || (arena && table[i]->has_signed(arena)))) {
            lookout->is_sought[i] = false;
            recording_warn(lookout->recording, table[i]->advise());
        }
    }
}

static int64_t look_in_round(void *self)
{
    look(self);
    return LONGEST_REST_NS;
}

const struct record_source runtimes_source = {
    .open = open_lookout, .round = look_in_round, .stop = look, .close = free};

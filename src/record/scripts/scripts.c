#include "record/scripts/scripts.h"

#include <assert.h>
#include <stdatomic.h>

enum {
    MAX_RUNTIMES = 8,
    MAX_INSTANCES = 8, /* in one process, with those that it has unloaded */
};

struct language {
    const struct script_runtime *runtime;
    const struct module *scripts; /* these two are set when it is first found */
    uint32_t missed_place;
    _Atomic uint64_t found, missed;
};

struct examined_module {
    bool is_examined;
    void *layouts[MAX_RUNTIMES];
};

struct scripts {
    struct language languages[MAX_RUNTIMES];
    size_t language_count;
    bool keeps_interpreter;
    _Atomic uint64_t generation;

    pthread_mutex_t modules_lock; /* held while one is examined, so the reader only tries it */
    ARRAY(struct examined_module) modules;

    pthread_mutex_t problems_lock;
    struct intern problems;
    uint32_t told_problems;
};

struct instance {
    struct language *language;
    struct script_host host;
    uint64_t code; /* an address in its module */
    void *self;
};

struct script_process {
    struct scripts *scripts;
    struct module_set *modules;
    pid_t pid;
    atomic_uint users;
    struct instance instances[MAX_INSTANCES];
    atomic_size_t count;

    pthread_mutex_t lock; /* over adding instances, weaving, and the rest */
    uint64_t noticed_hash;
    ARRAY(struct unwind_state) states;
    woven_frames in, out;
};

struct script_readings {
    struct script_process *process;
    void *each[MAX_INSTANCES];
    struct user_registers live_frame;
};

struct scripts *scripts_new(bool keeps_interpreter)
{
    struct scripts *scripts = memory_zeroed(1, sizeof *scripts);
    scripts->keeps_interpreter = keeps_interpreter;
    pthread_mutex_init(&scripts->modules_lock, NULL);
    pthread_mutex_init(&scripts->problems_lock, NULL);
    return scripts;
}

void scripts_add_runtime(struct scripts *scripts, const struct script_runtime *runtime)
{
    assert(scripts->language_count < MAX_RUNTIMES);
    scripts->languages[scripts->language_count++].runtime = runtime;
}

void scripts_free(struct scripts *scripts)
{
    if (!scripts)
        return;
    array_each (module, &scripts->modules)
        for (size_t i = 0; i < scripts->language_count; i++)
            if (module->layouts[i])
                scripts->languages[i].runtime->free_layout(module->layouts[i]);
    array_free(&scripts->modules);
    intern_free(&scripts->problems);
    free(scripts);
}

uint64_t scripts_generation(const struct scripts *scripts)
{
    return scripts->generation;
}

struct script_tally scripts_tally(const struct scripts *scripts, size_t runtime)
{
    if (runtime >= scripts->language_count)
        return (struct script_tally){0};
    const struct language *language = &scripts->languages[runtime];
    return (struct script_tally){language->runtime->name, language->found, language->missed};
}

char *scripts_take_problem(struct scripts *scripts)
{
    pthread_mutex_lock(&scripts->problems_lock);
    char *problem = scripts->told_problems + 1 < intern_count(&scripts->problems)
                        ? string_copy(intern_text(&scripts->problems, ++scripts->told_problems))
                        : NULL;
    pthread_mutex_unlock(&scripts->problems_lock);
    return problem;
}

static void note_problem(struct scripts *scripts, char *problem)
{
    pthread_mutex_lock(&scripts->problems_lock);
    intern_string(&scripts->problems, problem);
    pthread_mutex_unlock(&scripts->problems_lock);
    free(problem);
}

static void add_language(struct language *language, struct module_set *modules)
{
    char *label = string_format("[%s]", language->runtime->name);
    language->scripts = module_set_add_scripts(modules, language->runtime->name);
    language->missed_place =
        script_places_add(language->scripts->places, (struct script_place){label, "", .is_system = true});
    free(label);
}

static void examine(struct script_process *process, const struct module *module, struct examined_module *into)
{
    struct scripts *scripts = process->scripts;
    struct module_contents contents;
    bool is_open = module_contents_open(&contents, module);
    for (size_t i = 0; is_open && i < scripts->language_count; i++) {
        struct language *language = &scripts->languages[i];
        char *problem = NULL;
        into->layouts[i] = language->runtime->detect(&contents, &problem);
        if (problem)
            note_problem(scripts, problem);
        if (into->layouts[i] && !language->scripts)
            add_language(language, process->modules);
    }
    module_contents_close(&contents);
    into->is_examined = true;
}

static void add_instance(struct script_process *process, struct language *language,
                         const struct code_region *region, const void *layout)
{
    size_t count = process->count;
    for (const struct instance *known = process->instances; known < process->instances + count; known++)
        if (known->language == language && known->host.module == region->module &&
            known->host.bias == region->bias)
            return;
    if (count == MAX_INSTANCES)
        return;
    struct instance *instance = &process->instances[count];
    *instance =
        (struct instance){language,
                          {process->pid, region->module, region->bias, layout, language->scripts->places},
                          .code = region->start};
    instance->self = language->runtime->open(&instance->host);
    process->count = count + 1;
    process->scripts->generation++;
}

/* V8 maps a part of its own code a second time, which is no second copy of the runtime. */
static bool starts_code(const struct code_region *region)
{
    if (region->module->kind != MODULE_ELF)
        return false;
    array_each (segment, &region->module->segments)
        if (segment->executable)
            return region->start - region->bias <= segment->address;
    return false;
}

/* Both locks are held. Returns whether every module is known. */
static bool add_instances(struct script_process *process, const struct code_region *regions, size_t count,
                          bool may_examine)
{
    struct scripts *scripts = process->scripts;
    bool knows_all = true;
    for (const struct code_region *region = regions; region < regions + count; region++) {
        if (!starts_code(region))
            continue;
        array_extend(&scripts->modules, (size_t)region->module->id + 1);
        struct examined_module *module = &scripts->modules.items[region->module->id];
        if (!module->is_examined && may_examine)
            examine(process, region->module, module);
        knows_all &= module->is_examined;
        for (size_t i = 0; i < scripts->language_count; i++)
            if (module->layouts[i])
                add_instance(process, &scripts->languages[i], region, module->layouts[i]);
    }
    return knows_all;
}

/* The process's lock is held. */
static void notice(struct script_process *process, const struct address_space *space, bool may_wait)
{
    size_t count;
    const struct code_region *regions = address_space_regions(space, &count);
    uint64_t hash = 1;
    for (size_t i = 0; i < count; i++)
        if (regions[i].module->kind == MODULE_ELF)
            hash = hash * 31 + (regions[i].bias ^ regions[i].module->id);
    pthread_mutex_t *lock = &process->scripts->modules_lock;
    if (hash == process->noticed_hash || (may_wait ? pthread_mutex_lock : pthread_mutex_trylock)(lock))
        return;
    if (add_instances(process, regions, count, may_wait))
        process->noticed_hash = hash;
    pthread_mutex_unlock(lock);
}

struct script_process *script_process_new(struct scripts *scripts, struct module_set *modules, pid_t pid)
{
    struct script_process *process = memory_zeroed(1, sizeof *process);
    *process = (struct script_process){scripts, modules, pid, 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return process;
}

void script_process_release(struct script_process *process)
{
    if (!process || --process->users)
        return;
    for (size_t i = 0; i < process->count; i++)
        process->instances[i].language->runtime->close(process->instances[i].self);
    array_free(&process->states);
    array_free(&process->in);
    array_free(&process->out);
    free(process);
}

void script_process_examine(struct script_process *process, const struct address_space *space)
{
    pthread_mutex_lock(&process->lock);
    notice(process, space, true);
    pthread_mutex_unlock(&process->lock);
}

size_t script_process_runtime_count(const struct script_process *process)
{
    return process ? process->count : 0;
}

const char *script_process_language(const struct script_process *process)
{
    return process->count ? process->instances[0].language->runtime->name : NULL;
}

bool script_process_needs_no_registers(const struct script_process *process)
{
    for (size_t i = 0; i < script_process_runtime_count(process); i++)
        if (process->instances[i].language->runtime->needs_no_registers)
            return true;
    return false;
}

static bool is_loaded(const struct instance *instance, const struct address_space *space)
{
    const struct code_region *region = address_space_region_at(space, instance->code);
    return region && region->module == instance->host.module && region->bias == instance->host.bias;
}

struct script_readings *script_process_read(struct script_process *process, const struct address_space *space,
                                            struct script_moment *moment, bool is_hurried)
{
    /* A child mostly has its parent's modules, and may be gone before an unwinder comes to it. */
    if (!process->count && !pthread_mutex_trylock(&process->lock)) {
        notice(process, space, false);
        pthread_mutex_unlock(&process->lock);
    }
    struct script_readings *readings = memory_zeroed(1, sizeof *readings);
    readings->process = process;
    process->users++;
    for (size_t i = 0; !is_hurried && i < process->count; i++) {
        struct instance *instance = &process->instances[i];
        const struct script_runtime *runtime = instance->language->runtime;
        if (runtime->read && (moment->kind != STACK_NONE || runtime->needs_no_registers) &&
            is_loaded(instance, space))
            readings->each[i] = runtime->read(instance->self, moment);
    }
    readings->live_frame = moment->live_frame;
    return readings;
}

void script_process_glance(struct script_process *process, const struct address_space *space,
                           struct script_moment *moment)
{
    for (size_t i = 0; i < process->count; i++)
        if (process->instances[i].language->runtime->glance && is_loaded(&process->instances[i], space))
            process->instances[i].language->runtime->glance(process->instances[i].self, moment);
}

struct script_lock script_process_find_lock(struct script_process *process, pid_t tid, uint64_t futex)
{
    struct script_lock lock = {0};
    for (size_t i = 0; !lock.name && i < script_process_runtime_count(process); i++)
        if (process->instances[i].language->runtime->find_lock)
            lock = process->instances[i].language->runtime->find_lock(process->instances[i].self, tid, futex);
    return lock;
}

void script_process_forget_thread(struct script_process *process, uint32_t thread)
{
    for (size_t i = 0; i < script_process_runtime_count(process); i++)
        if (process->instances[i].language->runtime->forget_thread)
            process->instances[i].language->runtime->forget_thread(process->instances[i].self, thread);
}

void script_readings_free(struct script_readings *readings)
{
    if (!readings)
        return;
    for (size_t i = 0; i < MAX_INSTANCES; i++)
        free(readings->each[i]);
    script_process_release(readings->process);
    free(readings);
}

static bool step(void *context, const struct code_region *region, struct unwind_state *state)
{
    const struct script_readings *readings = context;
    const struct script_process *process = readings->process;
    for (size_t i = 0; i < process->count; i++) {
        const struct script_runtime *runtime = process->instances[i].language->runtime;
        void *self = process->instances[i].self;
        if (region ? runtime->step && runtime->step(self, readings->each[i], region, state)
                   : runtime->step_in_gap && runtime->step_in_gap(self, state))
            return true;
    }
    return false;
}

static void weave_all(const struct script_readings *readings, struct weaving *weaving)
{
    const struct script_process *process = readings->process;
    for (size_t i = 0; i < process->count; i++) {
        const struct instance *instance = &process->instances[i];
        struct language *language = instance->language;
        if (!is_loaded(instance, weaving->space) ||
            (!weaving->in.count && !language->runtime->needs_no_registers))
            continue;
        weaving->scripts = language->scripts;
        weaving->missed_place = language->missed_place;
        weaving->out.count = 0;
        enum weave_result result = language->runtime->weave(instance->self, readings->each[i], weaving);
        language->found += result == WEAVE_FOUND;
        language->missed += result == WEAVE_MISSED;
        if (weaving->out.count)
            array_swap(&weaving->in, &weaving->out);
    }
}

static struct unwind_result unwind_and_weave(struct script_readings *readings, struct unwinder *unwinder,
                                             const struct copied_stack *stack, struct stack_copy copy,
                                             struct module_location *locations)
{
    struct script_process *process = readings->process;
    array_extend(&process->states, MAX_STACK_DEPTH);
    unwinder_set_guide(unwinder, (struct unwind_guide){process->states.items, step, readings});
    struct unwind_result result = copied_stack_unwind(stack, unwinder, copy, locations);
    unwinder_set_guide(unwinder, (struct unwind_guide){0});

    struct weaving weaving = {stack->tid,
                              stack->time_ns,
                              stack->space,
                              process->in,
                              process->out,
                              result.status == UNWIND_COMPLETE,
                              result.follows_system_call,
                              .keeps_interpreter = process->scripts->keeps_interpreter};
    weaving.in.count = 0;
    for (size_t i = result.count; i--;) {
        const struct unwind_state *state = &process->states.items[i];
        array_push(&weaving.in,
                   (struct woven_frame){locations[i],
                                        stack->kind != STACK_IN_KERNEL && state->known ? state : NULL});
    }
    weave_all(readings, &weaving);
    result.count = MIN(weaving.in.count, MAX_STACK_DEPTH);
    for (size_t i = 0; i < result.count; i++)
        locations[i] = weaving.in.items[weaving.in.count - 1 - i].place;
    if (weaving.is_whole && result.count == weaving.in.count)
        result.status = UNWIND_COMPLETE;
    else if (result.status == UNWIND_COMPLETE)
        result.status = UNWIND_CUT;
    process->in = weaving.in;
    process->out = weaving.out;
    return result;
}

struct unwind_result script_readings_unwind(struct script_readings *readings, struct unwinder *unwinder,
                                            const struct copied_stack *stack, struct stack_copy copy,
                                            struct module_location *locations)
{
    struct copied_stack from_live_frame;
    uint64_t below = readings->live_frame.sp - stack->registers.sp;
    if (readings->live_frame.sp && below < copy.length) {
        from_live_frame = *stack;
        from_live_frame.kind = STACK_RUNNING;
        from_live_frame.registers = readings->live_frame;
        stack = &from_live_frame;
        copy = (struct stack_copy){(const uint8_t *)copy.bytes + below, copy.length - below};
    }
    struct script_process *process = readings->process;
    pthread_mutex_lock(&process->lock);
    notice(process, stack->space, true);
    bool has_runtime = process->count;
    struct unwind_result result = {0};
    if (has_runtime)
        result = unwind_and_weave(readings, unwinder, stack, copy, locations);
    pthread_mutex_unlock(&process->lock);
    return has_runtime ? result : copied_stack_unwind(stack, unwinder, copy, locations);
}

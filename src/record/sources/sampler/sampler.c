#include "record/sources/sampler/sampler.h"

#include "record/sources/sampler/attribution.h"
#include "record/sources/sampler/reader.h"
#include "record/stacks/symbol_lookup.h"

#include <pthread.h>

/* Readers of a growing capture take it that samples are no later than this, so the writer waits for them. */
#define LATEST_NS (250 * MILLISECOND_NS)

struct sampler {
    struct debug_options debug;
    struct module_set *modules;
    struct objects *objects;
    struct symbol_lookup symbols;
    struct sample_reader *reader; /* these two are NULL in a passive sampler */
    struct unwind_pool *pool;

    pthread_mutex_t lock; /* over the rest */
    struct stack_table stacks;
    struct attribution attribution;
    struct unwinder *unwinder; /* for the tail calls in reported stacks */
    struct module_location restored[MAX_STACK_DEPTH];
    int64_t settled_ns;
};

static struct sampler *new_tables(struct debug_options debug)
{
    struct sampler *sampler = memory_zeroed(1, sizeof *sampler);
    sampler->debug = debug;
    sampler->modules = module_set_new();
    symbol_lookup_start(&sampler->symbols, sampler->modules, debug);
    pthread_mutex_init(&sampler->lock, NULL);
    sampler->attribution.stacks = &sampler->stacks;
    sampler->attribution.objects = sampler->objects = objects_new();
    sampler->unwinder = unwinder_new(&sampler->debug);
    return sampler;
}

struct sampler *sampler_new(const struct sampler_options *options)
{
    struct sampler *sampler = new_tables(options->debug);
    sampler->reader = sample_reader_new(options, sampler->modules, sampler->objects);
    return sampler;
}

struct sampler *sampler_new_passive(void)
{
    struct sampler *sampler = new_tables((struct debug_options){0});
    sampler->stacks.namer = namer_start(sampler->modules, &sampler->debug);
    return sampler;
}

const char *sampler_timer_locator(const struct sampler *sampler)
{
    return sample_reader_timer_locator(sampler->reader);
}

void sampler_leave_out(struct sampler *sampler, pid_t child)
{
    sample_reader_leave_out(sampler->reader, child);
}

void sampler_follow_scripts(struct sampler *sampler, struct scripts *scripts)
{
    sample_reader_follow_scripts(sampler->reader, scripts);
}

void sampler_note_reaped(struct sampler *sampler, int64_t cpu_ns)
{
    sample_reader_note_reaped(sampler->reader, cpu_ns);
}

void sampler_start(struct sampler *sampler, pid_t pid, struct sampler_reach *reach)
{
    sampler->stacks.namer = namer_start(sampler->modules, &sampler->debug);
    sampler->pool = unwind_pool_start(&sampler->debug);
    sampler->attribution.period_ns = sample_reader_start(sampler->reader, pid, sampler->pool, reach);
}

bool sampler_is_resting(const struct sampler *sampler)
{
    return sample_reader_is_resting(sampler->reader);
}

static void take_unwound(struct sampler *sampler, struct sample_batch *batch)
{
    int64_t overdue_ns = MAX(monotonic_ns() - LATEST_NS, sampler->settled_ns);
    for (struct observations unwound; unwind_pool_take(sampler->pool, &unwound, overdue_ns);) {
        sample_reader_take_news(sampler->reader, batch);
        attribution_take(&sampler->attribution, &unwound, batch);
        observations_free(&unwound);
    }
    sample_reader_take_news(sampler->reader, batch);
}

void sampler_take(struct sampler *sampler, struct sample_batch *batch, bool catch_up)
{
    if (catch_up && sampler->pool)
        sample_reader_catch_up(sampler->reader);
    pthread_mutex_lock(&sampler->lock);
    if (sampler->pool)
        take_unwound(sampler, batch);
    stack_table_hand_over(&sampler->stacks, batch);
    pthread_mutex_unlock(&sampler->lock);
    if (sampler->stacks.namer)
        namer_take(sampler->stacks.namer, batch);
    objects_hand_over(sampler->objects, batch);
}

static void note_settled(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->settled_ns = monotonic_ns();
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_settle(struct sampler *sampler)
{
    sample_reader_settle(sampler->reader);
    note_settled(sampler);
}

uint32_t sampler_add_module(struct sampler *sampler, pid_t pid, const struct mapping *mapping)
{
    const struct process_root *root = NULL;
    pid_t task = module_set_find_root(sampler->modules, pid, &root);
    const struct module *module = module_set_add_mapped(sampler->modules, task, root, mapping);
    return module ? module->id : 0;
}

uint32_t sampler_add_stack(struct sampler *sampler, const struct module_location *calls, size_t count,
                           bool is_cut)
{
    pthread_mutex_lock(&sampler->lock);
    struct unwind_result result = {unwind_restore_tail_calls(sampler->unwinder, sampler->modules, calls,
                                                             count, sampler->restored, MAX_STACK_DEPTH),
                                   .status = is_cut ? UNWIND_CUT : UNWIND_COMPLETE};
    struct unwound_stack unwound = {sampler->restored, result, stack_hash_callers(sampler->restored, result)};
    uint32_t stack = count ? stack_of_unwound(&sampler->stacks, unwound)
                           : stack_with_label(&sampler->stacks, 0, LABEL_NO_STACK);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_add_label(struct sampler *sampler, struct module_location variable, const char *label)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t location = stack_table_add_label(&sampler->stacks, variable, label);
    pthread_mutex_unlock(&sampler->lock);
    return location;
}

uint32_t sampler_add_location(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t location = stack_table_add_location(&sampler->stacks);
    pthread_mutex_unlock(&sampler->lock);
    return location;
}

uint32_t sampler_add_named_stack(struct sampler *sampler, const uint32_t *calls, size_t count, bool is_cut)
{
    struct stack_table *table = &sampler->stacks;
    pthread_mutex_lock(&sampler->lock);
    uint32_t stack = is_cut ? stack_with_label(table, 0, LABEL_CUT) : 0;
    while (count--)
        stack = stack_with_location(table, stack, calls[count]);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_add_below(struct sampler *sampler, uint32_t parent, uint32_t location)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t stack = stack_with_location(&sampler->stacks, parent, location);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_add_leaf(struct sampler *sampler, uint32_t parent, const char *label)
{
    return sampler_move_leaf(sampler, parent, 0, label);
}

uint32_t sampler_move_leaf(struct sampler *sampler, uint32_t parent, uint32_t other, const char *label)
{
    struct stack_table *table = &sampler->stacks;
    pthread_mutex_lock(&sampler->lock);
    struct stack leaf = other ? table->stacks.items[other] : (struct stack){0};
    uint32_t stack = leaf.parent ? stack_with_location(table, parent, leaf.location)
                                 : stack_with_label(table, parent, label);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_move_native_calls(struct sampler *sampler, uint32_t parent, uint32_t other,
                                   const char *label)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t stack = stack_with_native_calls(&sampler->stacks, sampler->modules, parent, other);
    pthread_mutex_unlock(&sampler->lock);
    return stack != parent ? stack : sampler_move_leaf(sampler, parent, other, label);
}

void sampler_leave_to_agent(struct sampler *sampler, pid_t tid, bool is_left)
{
    if (sampler->reader)
        sample_reader_leave_to_agent(sampler->reader, tid, is_left);
}

void sampler_adopt_fiber(struct sampler *sampler, pid_t pid, uint64_t address)
{
    if (sampler->reader)
        sample_reader_adopt_fiber(sampler->reader, pid, address);
}

char *sampler_symbol_at(struct sampler *sampler, struct module_location start)
{
    return symbol_lookup_name(&sampler->symbols, start);
}

void sampler_ask_for_source(struct sampler *sampler, uint32_t tag, struct module_location start)
{
    namer_ask_for_source(sampler->stacks.namer, tag, start);
}

bool sampler_take_source(struct sampler *sampler, struct found_source *out)
{
    return namer_take_source(sampler->stacks.namer, out);
}

const char *sampler_program_on_musl(struct sampler *sampler)
{
    const struct module *module;
    for (uint32_t id = 1; (module = module_set_get(sampler->modules, id)); id++)
        if (module->is_program && module->is_loaded_by_musl)
            return module->name;
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    sample_reader_stop(sampler->reader);
    note_settled(sampler);
}

char *sampler_losses(const struct sampler *sampler)
{
    return sample_reader_losses(sampler->reader);
}

void sampler_finish_names(struct sampler *sampler)
{
    namer_finish(sampler->stacks.namer);
    objects_finish(sampler->objects);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sample_reader_free(sampler->reader);
    unwind_pool_free(sampler->pool);
    attribution_free(&sampler->attribution);
    objects_free(sampler->objects);
    namer_free(sampler->stacks.namer);
    stack_table_free(&sampler->stacks);
    unwinder_free(sampler->unwinder);
    symbol_lookup_free(&sampler->symbols);
    module_set_free(sampler->modules);
    free(sampler);
}

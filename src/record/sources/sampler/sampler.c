#include "sampling/sampler.h"

#include "base/units.h"
#include "sampling/kernel_time.h"
#include "sampling/own_thread.h"
#include "sampling/perf_events.h"
#include "sampling/perf_source.h"
#include "sampling/poll_source.h"
#include "sampling/symbol_lookup.h"
#include "sampling/waits.h"

/* A wait that lasts two rounds is sure to get its stack. */
#define REST_NS MILLISECOND_NS

struct sampler {
    struct scene scene;
    int perf_errno;
    struct perf_source *perf;
    struct poll_source polling;
    struct timer_source timers;
    struct symbol_lookup symbols;
    pthread_t thread;
    pthread_mutex_t lock; /* over all of this */
    pthread_cond_t wake;
    bool is_running;
};

struct sampler *sampler_new(const struct sampler_options *options)
{
    struct sampler *sampler = memory_zeroed(1, sizeof *sampler);
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_cond_init(&sampler->wake, NULL);
    scene_start(&sampler->scene, options);
    symbol_lookup_start(&sampler->symbols, sampler->scene.modules, options->debug);
    sampler->perf_errno = perf_events_denial();
    if (sampler->perf_errno && (options->wants_running || options->is_traced) &&
        options->target == TARGET_LAUNCHED)
        timer_source_open(&sampler->timers, &sampler->scene);
    if (sampler->perf_errno && options->has_agent)
        sampler->scene.period_ns = MAX(sampler->scene.period_ns, timer_tick_ns());
    return sampler;
}

struct sampler *sampler_new_passive(void)
{
    struct sampler *sampler = memory_zeroed(1, sizeof *sampler);
    struct scene *scene = &sampler->scene;
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_cond_init(&sampler->wake, NULL);
    scene_start(scene, &(struct sampler_options){TARGET_SELF, .hz = DEFAULT_HZ});
    symbol_lookup_start(&sampler->symbols, scene->modules, scene->options.debug);
    scene->stacks.namer = namer_start(scene->modules, &scene->options.debug);
    return sampler;
}

const char *sampler_timer_locator(const struct sampler *sampler)
{
    return sampler->timers.ring ? sampler->timers.locator : NULL;
}

static void run_round(struct sampler *sampler, bool must_catch_up)
{
    if (sampler->perf)
        perf_source_round(sampler->perf);
    else
        poll_source_round(&sampler->polling, must_catch_up);
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    pthread_mutex_lock(&sampler->lock);
    while (sampler->is_running) {
        struct timespec before, after;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
        run_round(sampler, false);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
        /* Polling grows with the number of threads, and is held to a quarter of one processor. */
        int64_t busy_ns =
            sampler->perf ? 0 : (after.tv_sec - before.tv_sec) * SECOND_NS + after.tv_nsec - before.tv_nsec;
        wait_until_ns(&sampler->wake, &sampler->lock,
                      monotonic_ns() + MIN(MAX(REST_NS, 3 * busy_ns), 20 * REST_NS));
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

void sampler_start(struct sampler *sampler, pid_t pid, struct sampler_reach *reach)
{
    struct scene *scene = &sampler->scene;
    const struct sampler_options *options = &scene->options;
    /* Our threads start before any event is opened, so that they inherit none. */
    scene->stacks.namer = namer_start(scene->modules, &options->debug);
    pthread_mutex_lock(&sampler->lock);
    sampler->is_running = true;
    sampler->thread = own_thread_start(OWN_THREAD_PREFIX "sampler", run, sampler);
    if (!sampler->perf_errno)
        sampler->perf_errno = -perf_source_open(&sampler->perf, scene, pid);
    if (!sampler->perf && options->wants_running && options->target == TARGET_SELF)
        timer_source_open(&sampler->timers, scene);
    sampler->polling = (struct poll_source){.scene = scene, .timers = &sampler->timers, .pid = pid};

    bool has_samples =
        options->wants_running && (sampler->perf || sampler->timers.ring || options->has_agent);
    bool has_waits = options->wants_blocked &&
                     (sampler->perf || procfs_scheduler_times(pid, pid, &(struct scheduler_times){0}));
    *reach = (struct sampler_reach){sampler->perf_errno,
                                    has_samples ? (unsigned)(SECOND_NS / scene->period_ns) : 0, has_waits,
                                    has_waits && procfs_system_call(pid, pid, &(struct system_call){0}) >= 0};
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_take(struct sampler *sampler, struct findings *findings, bool catch_up)
{
    pthread_mutex_lock(&sampler->lock);
    if (catch_up && sampler->is_running)
        run_round(sampler, true);
    array_swap(findings, &sampler->scene.found);
    stack_table_hand_over(&sampler->scene.stacks, findings);
    pthread_mutex_unlock(&sampler->lock);
    if (sampler->scene.stacks.namer)
        namer_take(sampler->scene.stacks.namer, findings);
}

void sampler_settle(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    int64_t now_ns = monotonic_ns();
    run_round(sampler, true);
    scene_each_thread (thread, &sampler->scene) {
        kernel_time_hand_over(&sampler->scene, thread, now_ns);
        if (thread->state != THREAD_UNKNOWN)
            wait_hand_over(&sampler->scene, thread, now_ns);
    }
    pthread_mutex_unlock(&sampler->lock);
}

uint32_t sampler_add_module(struct sampler *sampler, pid_t pid, const struct mapping *mapping)
{
    pthread_mutex_lock(&sampler->lock);
    const struct process_root *root = NULL;
    module_set_find_root(sampler->scene.modules, pid, &root);
    const struct module *module = module_set_add_mapped(sampler->scene.modules, pid, root, mapping);
    pthread_mutex_unlock(&sampler->lock);
    return module ? module->id : 0;
}

uint32_t sampler_add_stack(struct sampler *sampler, const struct module_location *calls, size_t count,
                           bool is_cut)
{
    struct scene *scene = &sampler->scene;
    pthread_mutex_lock(&sampler->lock);
    struct unwind_result result = {unwind_restore_tail_calls(scene->unwinder, scene->modules, calls, count,
                                                             scene->stacks.unwound, MOST_FRAMES),
                                   .status = is_cut ? UNWIND_CUT : UNWIND_COMPLETE};
    uint32_t stack = count ? stack_of_unwound(&scene->stacks, result)
                           : stack_with_label(&scene->stacks, 0, LABEL_NO_STACK);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_add_label(struct sampler *sampler, struct module_location variable, const char *label)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t location = stack_table_add_label(&sampler->scene.stacks, variable, label);
    pthread_mutex_unlock(&sampler->lock);
    return location;
}

uint32_t sampler_add_location(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t location = stack_table_add_location(&sampler->scene.stacks);
    pthread_mutex_unlock(&sampler->lock);
    return location;
}

uint32_t sampler_add_named_stack(struct sampler *sampler, const uint32_t *calls, size_t count, bool is_cut)
{
    struct stack_table *table = &sampler->scene.stacks;
    pthread_mutex_lock(&sampler->lock);
    uint32_t stack = is_cut ? stack_with_label(table, 0, LABEL_CUT) : 0;
    while (count--)
        stack = stack_with_location(table, stack, calls[count]);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_add_leaf(struct sampler *sampler, uint32_t parent, const char *label)
{
    return sampler_move_leaf(sampler, parent, 0, label);
}

uint32_t sampler_move_leaf(struct sampler *sampler, uint32_t parent, uint32_t other, const char *label)
{
    struct stack_table *table = &sampler->scene.stacks;
    pthread_mutex_lock(&sampler->lock);
    struct stack leaf = other ? table->stacks.items[other - 1] : (struct stack){0};
    uint32_t stack = leaf.parent ? stack_with_location(table, parent, leaf.location)
                                 : stack_with_label(table, parent, label);
    pthread_mutex_unlock(&sampler->lock);
    return stack;
}

uint32_t sampler_move_native_calls(struct sampler *sampler, uint32_t parent, uint32_t other,
                                   const char *label)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t stack = stack_with_native_calls(&sampler->scene.stacks, sampler->scene.modules, parent, other);
    pthread_mutex_unlock(&sampler->lock);
    return stack != parent ? stack : sampler_move_leaf(sampler, parent, other, label);
}

void sampler_leave_to_agent(struct sampler *sampler, pid_t tid, bool is_left)
{
    pthread_mutex_lock(&sampler->lock);
    struct seen_thread *thread = scene_thread(&sampler->scene, tid);
    if (thread)
        thread->is_left_to_agent = is_left;
    pthread_mutex_unlock(&sampler->lock);
}

char *sampler_symbol_at(struct sampler *sampler, struct module_location start)
{
    return symbol_lookup_name(&sampler->symbols, start);
}

void sampler_ask_for_source(struct sampler *sampler, uint32_t tag, struct module_location start)
{
    namer_ask_for_source(sampler->scene.stacks.namer, tag, start);
}

bool sampler_take_source(struct sampler *sampler, struct found_source *out)
{
    return namer_take_source(sampler->scene.stacks.namer, out);
}

void sampler_stop(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    bool was_running = sampler->is_running;
    sampler->is_running = false;
    pthread_cond_signal(&sampler->wake);
    pthread_mutex_unlock(&sampler->lock);
    if (!was_running)
        return;
    pthread_join(sampler->thread, NULL);
    if (sampler->perf)
        perf_source_close(sampler->perf);
    else
        poll_source_close(&sampler->polling);
    timer_source_close(&sampler->timers);
}

void sampler_finish_names(struct sampler *sampler)
{
    namer_finish(sampler->scene.stacks.namer);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    timer_source_close(&sampler->timers);
    symbol_lookup_free(&sampler->symbols);
    scene_free(&sampler->scene);
    free(sampler);
}

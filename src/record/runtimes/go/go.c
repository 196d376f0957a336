/* Go's row. It needs no option and no agent: the sampler finds Go by its table of functions, and reads the
 * goroutines from outside. */
#include "record/runtimes/go/goroutines.h"
#include "record/runtimes/go/poll.h"
#include "record/runtimes/runtimes.h"

struct known_module {
    bool has_layout;
    struct go_layout layout;
};

struct go_programs {
    struct thread_table *table;
    struct ordered_map programs; /* by the serial of their process */
    struct ordered_map modules;  /* by id */
};

static void *open_programs(struct thread_table *table)
{
    struct go_programs *all = memory_zeroed(1, sizeof *all);
    all->table = table;
    return all;
}

static const struct go_layout *layout_of(struct go_programs *all, const struct module *module)
{
    struct known_module *known = ordered_map_find(&all->modules, 0, module->id);
    if (!known) {
        known = ordered_map_add(&all->modules, 0, module->id, sizeof *known);
        known->has_layout = go_layout_read(module, &known->layout);
    }
    return known->has_layout ? &known->layout : NULL;
}

/* A plugin has a table too, but the runtime is its program's. */
static void look_for_go(struct go_programs *all, struct seen_process *process)
{
    size_t count;
    const struct code_region *regions = address_space_regions(process->space, &count), *found = NULL;
    if (count == process->searched_regions)
        return;
    for (const struct code_region *region = regions; region < regions + count; region++)
        if (region->module->go.count && (!found || region->module->is_program))
            found = region;
    /* A child has its parent's goroutines in memory until it calls exec, but the runtime has several threads.
     */
    if (found && process_thread_count(process) == 1 &&
        procfs_status_number(process->pid, process->pid, "Threads", 10) <= 1)
        return;
    process->searched_regions = count;
    if (!found || ordered_map_find(&all->programs, 0, process->serial))
        return;
    struct go_program *program = ordered_map_add(&all->programs, 0, process->serial, sizeof *program);
    *program = (struct go_program){all->table,
                                   process->pid,
                                   .serial = process->serial,
                                   .module = found->module,
                                   .bias = found->bias,
                                   .layout = layout_of(all, found->module),
                                   .began_ns = process->began_ns};
}

static void end_program(struct go_programs *all, struct go_program *program)
{
    goroutines_end(program, monotonic_ns());
    array_free(&program->goroutines);
    array_free(&program->hot);
    map_free(&program->numbers);
    ordered_map_free(&program->threads);
    ordered_map_remove(&all->programs, program);
}

static void poll_programs(void *self, size_t first_observation)
{
    struct go_programs *all = self;
    ordered_map_each (struct seen_process, process, &all->table->processes)
        look_for_go(all, process);
    ordered_map_each (struct go_program, program, &all->programs) {
        const struct seen_process *process = process_of(program);
        if (process)
            go_poll(program, process, first_observation);
        else
            end_program(all, program);
    }
}

static void adopt_goroutine(void *self, pid_t pid, uint64_t address)
{
    struct go_programs *all = self;
    const struct seen_process *process = thread_table_process(all->table, pid);
    struct go_program *program = process ? ordered_map_find(&all->programs, 0, process->serial) : NULL;
    if (!program)
        return;
    struct goroutine *goroutine = goroutine_at(program, address) ?: goroutine_add(program, address);
    goroutine_track(program, goroutine);
    goroutine->makes_frames = true;
    goroutine->changed_ns = monotonic_ns();
    go_poll_favour(program, goroutine);
}

static void settle_programs(void *self)
{
    struct go_programs *all = self;
    ordered_map_each (struct go_program, program, &all->programs)
        goroutines_sweep(program, true);
}

static void close_programs(void *self)
{
    struct go_programs *all = self;
    ordered_map_each (struct go_program, program, &all->programs)
        end_program(all, program);
    ordered_map_free(&all->programs);
    ordered_map_free(&all->modules);
    free(all);
}

static int plan_go(const struct judder_record_options *options, struct recording_plan *plan)
{
    static const struct fiber_follower follower = {open_programs, poll_programs, adopt_goroutine,
                                                   settle_programs, close_programs};
    (void)options;
    plan->sampling.fibers = &follower;
    return 0;
}

/* The sampler does all the rest. */
static int open_go(struct recording *recording, void **self)
{
    (void)recording;
    (void)self;
    return 0;
}

const struct runtime go_runtime = {.source = &(const struct record_source){.plan = plan_go, .open = open_go}};

#include "record/sources/sampler/perf/start_functions.h"

#include "native/names/symbol_table.h"
#include "os/remote_memory.h"

static uint64_t address_in_module(const struct module *module)
{
    struct symbol_table table = {0};
    if (module_is_readable(module)) {
        symbol_table_add(&table, module_borrow_elf(module));
        module_return_elf(module);
    }
    uint64_t address = 0;
    array_each (symbol, &table.symbols)
        if (!strcmp(symbol->name, THREAD_STARTS_SYMBOL))
            address = symbol->address;
    symbol_table_free(&table);
    return address;
}

static uint64_t address_in_process(struct start_functions *starts, const struct address_space *space)
{
    size_t count;
    for (const struct code_region *region = address_space_regions(space, &count); count--; region++) {
        if (strcmp(region->module->name, THREAD_STARTS_LIBRARY) != 0)
            continue;
        if (starts->module != region->module->id)
            starts->address = address_in_module(region->module);
        starts->module = region->module->id;
        return starts->address ? starts->address + region->bias : 0;
    }
    return 0;
}

struct module_location start_functions_find(struct start_functions *starts, const struct seen_thread *creator,
                                            int64_t time_ns)
{
    const struct seen_process *process = creator->process;
    if (starts->process != process->serial || starts->copied_ns < time_ns) {
        uint64_t address = address_in_process(starts, process->space);
        starts->process = process->serial;
        starts->copied_ns = monotonic_ns();
        /* Either of these threads may have ended by now. */
        size_t bytes = address
                           ? remote_memory_read(creator->tid, address, starts->log, sizeof starts->log)
                                 ?: remote_memory_read(process->pid, address, starts->log, sizeof starts->log)
                           : 0;
        starts->count = bytes / sizeof *starts->log;
    }
    for (const struct thread_start *start = starts->log; start < starts->log + starts->count; start++)
        if (start->creator == creator->inner_tid && start->called_ns <= time_ns &&
            (!start->returned_ns || start->returned_ns >= time_ns))
            return address_space_locate(process->space, start->function);
    return (struct module_location){0};
}

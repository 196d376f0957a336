/* .NET's own runtime, CoreCLR. */
#include "record/runtimes/dotnet/clr_code.h"
#include "record/runtimes/dotnet/clr_layout.h"
#include "record/runtimes/dotnet/debug_bounds.h"
#include "record/runtimes/runtimes.h"
#include "record/scripts/cil/managed_stacks.h"

static const struct clr_version versions[] = {
    {8, 272, 1152, 120, 448, 24, 8, .has_module_override = true},
    {9, 280, 984, 120, 448, 32, 8, .has_packed_bounds = false},
    {10, 216, 704, 128, 376, 32, 16, .has_packed_bounds = true},
};

/* The mark lies among the variables. */
static unsigned major_version(const struct module *module)
{
    static const char mark[] = "@(#)Version ";
    const uint8_t *end = module->image + module->image_bytes;
    const uint8_t *at = memmem(module->image, module->image_bytes, mark, strlen(mark));
    char digits[4] = "";
    if (at && (size_t)(end - at) > strlen(mark) + sizeof digits)
        memcpy(digits, at + strlen(mark), sizeof digits - 1);
    return (unsigned)strtoul(digits, NULL, 10);
}

/* The strings are the stress log's, which release builds have too. The one that opens a collection is two
 * calls below where the workstation collector stops the world, and below each of the collector's threads. */
static void find_collector(const struct module_contents *contents, struct runtime_code *code)
{
    span_array logging = {0}, inner = {0};
    functions_using_text(contents, "{ =========== BEGINGC", &logging);
    functions_calling(contents, &logging, &inner);
    functions_calling(contents, &inner, &code->collector);
    array_each (function, &inner)
        array_push(&code->collector, *function);
    spans_sort(&code->collector);
    functions_using_text(contents, "RareDisablePreemptiveGC: entering", &code->pauses);
    /* The collector has its own kind of event. */
    functions_between(contents, &code->collector, "pthread_cond_timedwait", &code->pauses);
    array_free(&logging);
    array_free(&inner);
}

static void *detect(struct module_contents *contents, char **problem)
{
    const struct symbol *dac_table = contents_symbol(contents, "g_dacTable");
    if (!dac_table)
        return NULL;
    unsigned major = major_version(contents->module);
    for (const struct clr_version *version = versions; version < versions + COUNT_OF(versions); version++) {
        if (version->major != major)
            continue;
        struct clr_layout *layout = memory_zeroed(1, sizeof *layout);
        *layout = (struct clr_layout){version, .dac_table = dac_table->address};
        find_collector(contents, &layout->code);
        return layout;
    }
    *problem = major ? string_format(".NET %u is not known", major) : string_copy("this .NET is not known");
    return NULL;
}

static void free_layout(void *layout)
{
    runtime_code_free(&((struct clr_layout *)layout)->code);
    free(layout);
}

static void *open_clr(const struct script_host *host)
{
    static const struct code_finder finder = {.find = clr_code_find, .read_offsets = debug_bounds_read};
    static const char *const hosts[] = {"libhostfxr.so", "libhostpolicy.so", NULL};
    const struct clr_layout *layout = host->layout;
    return managed_stacks_open(host, &finder, &layout->code, hosts);
}

static const struct script_runtime script = {
    .name = MANAGED_RUNTIME_NAME,
    .detect = detect,
    .free_layout = free_layout,
    .open = open_clr,
    .close = managed_stacks_close,
    .step = managed_stacks_step,
    .weave = managed_stacks_weave,
    .step_in_gap = managed_stacks_step_in_gap,
};

const struct runtime dotnet_runtime = {.script = &script};

/* Mono, as a program, as a library or linked into a game. It tells no version that could be trusted across
 * its forks, so its exported functions show where its variables and fields are. */
#include "native/x86/x86_decode.h"
#include "record/runtimes/mono/mono_code.h"
#include "record/runtimes/runtimes.h"
#include "record/scripts/cil/managed_stacks.h"

enum {
    MAX_FUNCTION_BYTES = 512
};

static const uint8_t *code_of(const struct module_contents *contents, const struct symbol *function,
                              size_t *length)
{
    const uint8_t *code = function ? module_bytes_at(contents->module, function->address, length) : NULL;
    *length = code ? MIN(MIN(*length, function->size), MAX_FUNCTION_BYTES) : 0;
    return code;
}

/* The first pointer that the function loads from a variable, or 0. */
static uint64_t variable_loaded_by(const struct module_contents *contents, const char *name)
{
    const struct symbol *function = contents_symbol(contents, name);
    size_t length;
    const uint8_t *code = code_of(contents, function, &length);
    for (size_t at = 0, size; at < length; at += MAX(size, 1)) {
        size = x86_decode(code + at, length - at, 0).length;
        struct x86_reference reference = x86_decode_reference(code + at, length - at);
        if (reference.base == X86_FROM_RIP && reference.bytes == sizeof(uint64_t) && !reference.is_written)
            return function->address + at + size + (uint64_t)reference.displacement;
    }
    return 0;
}

/* The offset in a function that only does `mov offset(%rdi), %rax`, or 0. */
static uint64_t field_loaded_by(const struct module_contents *contents, const char *name)
{
    size_t length;
    const uint8_t *code = code_of(contents, contents_symbol(contents, name), &length);
    const uint8_t *load = code ? memmem(code, length, "\x8b\x47", 2) : NULL;
    return load && load + 2 < code + length ? load[2] : 0;
}

static bool has_known_fields(const struct module_contents *contents)
{
    return field_loaded_by(contents, "mono_jit_info_get_code_start") == JIT_INFO_CODE &&
           field_loaded_by(contents, "mono_jit_info_get_code_size") == JIT_INFO_CODE_BYTES &&
           field_loaded_by(contents, "mono_method_get_token") == MONO_METHOD_TOKEN &&
           field_loaded_by(contents, "mono_method_get_class") == MONO_METHOD_CLASS &&
           field_loaded_by(contents, "mono_method_get_name") == MONO_METHOD_NAME;
}

static void find_own_code(const struct module_contents *contents, span_array *own)
{
    size_t exported = 0, foreign = 0;
    array_each (symbol, &contents->symbols.symbols) {
        exported += symbol->is_function && symbol->is_exported;
        foreign += symbol->is_function && symbol->is_exported && !strstr(symbol->name, "mono");
    }
    if (foreign > exported / 4)
        contents_add_family(contents, (const char *const[]){"mono", "sgen_", "mini_", "ves_icall", NULL},
                            own);
}

static void find_collector(const struct module_contents *contents, struct runtime_code *code)
{
    functions_using_text(contents, "What generation is this?", &code->collector);
    functions_using_text(contents, "Initiating full world-stop collection", &code->collector);
    functions_using_text(contents, "--> Marking for collection", &code->collector);
    /* A thread is stopped by a signal, or stops itself where it would enter managed code. */
    functions_calling_import(contents, "sigsuspend", &code->pauses);
    const struct symbol *entering = contents_symbol(contents, "mono_threads_exit_gc_safe_region_internal");
    span_array outer = {0};
    if (entering)
        contents_add_function(contents, entering->address, &outer);
    functions_between(contents, &outer, "sem_wait", &code->pauses);
    array_free(&outer);
}

static void *detect(struct module_contents *contents, char **problem)
{
    if (!contents_symbol(contents, "mono_jit_info_table_find"))
        return NULL;
    struct mono_layout found = {variable_loaded_by(contents, "mono_get_root_domain"),
                                variable_loaded_by(contents, "mono_domain_get_by_id"),
                                .class_image = field_loaded_by(contents, "mono_class_get_image")};
    if (!found.root_domain || !found.class_image || !has_known_fields(contents)) {
        *problem = string_copy("this build of Mono is not known");
        return NULL;
    }
    struct mono_layout *layout = memory_zeroed(1, sizeof *layout);
    *layout = found;
    find_own_code(contents, &layout->code.own);
    find_collector(contents, &layout->code);
    return layout;
}

static void free_layout(void *layout)
{
    runtime_code_free(&((struct mono_layout *)layout)->code);
    free(layout);
}

static void *open_mono(const struct script_host *host)
{
    const struct mono_layout *layout = host->layout;
    return managed_stacks_open(host, &mono_code_finder, &layout->code, NULL);
}

static const struct script_runtime script = {
    .name = MANAGED_RUNTIME_NAME,
    .detect = detect,
    .free_layout = free_layout,
    .open = open_mono,
    .close = managed_stacks_close,
    .step = managed_stacks_step,
    .weave = managed_stacks_weave,
    .step_in_gap = managed_stacks_step_in_gap,
};

const struct runtime mono_runtime = {.script = &script};

#include "target/preload/deep_binding.h"

#include "target/graphics/wrappers.h"
#include "target/preload/own_libraries.h"
#include "target/preload/services.h"

#define WITNESS "__cxa_finalize"

typedef void finalize_function(void *module);

static finalize_function *next_finalize(void)
{
    static void *_Atomic known USED_AT_START;
    return (finalize_function *)next_function(&known, WITNESS);
}

/* The loader tells nobody how it binds a library. But the start-up code of each refers to this function, and
 * never lazily. So it is wrapped only to see who passes the wrapper over. */
EXPORTED finalize_function witness __asm__(WITNESS);

void witness(void *module)
{
    next_finalize()(module);
}

bool deep_binding_shows_in(const struct reference *reference)
{
    return is_same_name(reference->name, WITNESS) && *reference->word == (void *)next_finalize();
}

struct redirection {
    struct scope scope;
    enum reference_table table;
};

static struct definition chosen_by_loader(const struct redirection *job, const struct reference *reference,
                                          const char *version)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        struct definition found = definition_in(module, reference->name, version);
        if (found.function && found.function == *reference->word)
            return found;
    }
    return job->table == CALL_REFERENCES && module_has_address(reference->module, *reference->word)
               ? scope_find(&job->scope, reference->name, version)
               : (struct definition){0};
}

/* Returns NULL if there is no way to wrap the function. */
static void *wrapper_for(const struct reference *reference, struct definition wrapper,
                         struct definition chosen)
{
    enum call call = call_named(reference->name);
    if (call != CALL_COUNT)
        return wrapper_around(call, chosen.function, reference->word);
    bool is_next = hidden_definition(reference->name, NULL).module == chosen.module &&
                   exported_function(section_of(chosen.module), reference->name) == chosen.function;
    detour_function *detour = (detour_function *)exported_function(section_of(wrapper.module), DETOUR_MAKER);
    return detour    ? detour(reference->name, wrapper.function, chosen.function, chosen.module, is_next)
           : is_next ? wrapper.function
                     : NULL;
}

static void redirect_reference(const struct reference *reference, void *context)
{
    const struct redirection *job = context;
    const char *name = reference->name;
    /* Their wrappers take the global scope for the caller's. */
    if (!*reference->word || is_same_name(name, "dlsym") || is_same_name(name, "dlvsym"))
        return;
    const char *version = symbol_version(module_dynamic_section(reference->module), reference->symbol_index);
    struct definition wrapper = own_definition(name, version);
    struct definition chosen = wrapper.function ? chosen_by_loader(job, reference, version) : wrapper;
    void *replacement =
        chosen.function && !is_own_library(chosen.module) ? wrapper_for(reference, wrapper, chosen) : NULL;
    if (replacement)
        reference_set(reference, replacement);
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct redirection *job = context;
    if (scope_has_loaded(&job->scope, module_dynamic_section(module).entries))
        for (job->table = DATA_REFERENCES; job->table <= CALL_REFERENCES; job->table++)
            references_visit(module, job->table, redirect_reference, job);
    return 0;
}

void deep_binding_redirect(const struct dl_phdr_info *module)
{
    const struct link_map *deep = NULL;
    size_t count = 1;
    for (const struct link_map *each = _r_debug.r_map; each; each = each->l_next, count++)
        deep = each->l_ld == module_dynamic_section(module).entries ? each : deep;
    if (!deep)
        return;
    const struct link_map *members[count];
    struct redirection job = {.scope = scope_around(deep, members)};
    dl_iterate_phdr(redirect_module, &job);
}

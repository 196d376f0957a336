#include "target/graphics/library/gl_binding.h"

#include "target/graphics/library/gl_wrappers.h"
#include "target/preload/scope.h"

#include <stdlib.h>
#include <string.h>

HOOK_THREAD_LOCAL void *gl_handed_function;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Returns -1 for any other name. */
static int number_of(const char *name)
{
    const char *found = may_be_of_opengl(name)
                            ? bsearch(name, gl_call_names, gl_call_count, GL_NAME_BYTES, compare_names)
                            : NULL;
    return found ? (int)((found - (const char *)gl_call_names) / GL_NAME_BYTES) : -1;
}

static bool is_of_system(struct dynamic_section module)
{
    static const char sonames[][20] = {"libGL.so.1",  "libOpenGL.so.0", "libGLESv2.so.2",
                                       "libGLX.so.0", "libEGL.so.1",    "libGLESv1_CM.so.1"};
    const char *names = dynamic_table(module, DT_STRTAB);
    for (size_t i = 0; names && i < sizeof sonames / sizeof *sonames; i++)
        if (!strcmp(names + dynamic_value(module, DT_SONAME), sonames[i]))
            return true;
    return false;
}

/* An OpenGL that is built on another, as ANGLE is, has contexts and numbers of its own. It is seen by what it
 * calls. An overlay must find its own functions, and a program the addresses that it was linked with. */
static bool may_wrap(struct module module, const void *return_address)
{
    return !(module.path && !*module.path) && !module_holds(module, return_address) &&
           !module_holds(module, gl_call_names) &&
           (!offers_opengl(module.dynamic) || is_of_system(module.dynamic));
}

void *gl_wrapper_around(const char *name, void *function, const void *return_address)
{
    int call = function ? number_of(name) : -1;
    if (call < 0 || !may_wrap(module_at(function), return_address))
        return function;
    int slot = slot_claim(gl_slots[call], GL_SLOTS, function);
    return slot < 0 ? function : gl_entry_point((unsigned)call, (unsigned)slot);
}

struct redirection {
    enum reference_table table;
    unsigned global_count;
};

/* The system's libraries all lead to the same functions. */
static bool has_one_meaning(const char *name)
{
    struct definitions found = modules_define(name, 0);
    if (found.count == 1)
        return true;
    while (found.first && is_of_system(module_at(found.first).dynamic))
        found = modules_define(name, found.first_position);
    return !found.first;
}

/* What the first call would be bound to, or NULL if that is not sure. */
static void *find_unbound(const struct reference *reference, unsigned global_count)
{
    struct definitions found = modules_define(reference->name, 0);
    if (!found.first || found.first_position <= global_count)
        return found.first;
    const struct link_map *own = NULL;
    size_t count = 1;
    for (const struct link_map *each = _r_debug.r_map; each; each = each->l_next, count++)
        own = each->l_ld == module_dynamic_section(reference->module).entries ? each : own;
    if (!own || !has_one_meaning(reference->name))
        return NULL;
    const struct link_map *members[count];
    struct scope scope = scope_around(own, members);
    return scope_find(&scope, reference->name, NULL).function;
}

static void redirect_reference(const struct reference *reference, void *context)
{
    const struct redirection *job = context;
    if (reference->symbol->st_shndx != SHN_UNDEF || !*reference->word || number_of(reference->name) < 0)
        return;
    void *function = *reference->word;
    if (job->table == CALL_REFERENCES && module_has_address(reference->module, function))
        function = find_unbound(reference, job->global_count);
    void *wrapper = gl_wrapper_around(reference->name, function, reference->word);
    if (wrapper != function)
        reference_set(reference, wrapper);
}

void gl_redirect(const struct dl_phdr_info *module, unsigned global_count)
{
    for (enum reference_table table = DATA_REFERENCES; table <= CALL_REFERENCES; table++)
        references_visit(module, table, redirect_reference, &(struct redirection){table, global_count});
}

void *gl_system_function(const char *name)
{
    struct definitions found = modules_define(name, 0);
    while (found.first && !is_of_system(module_at(found.first).dynamic))
        found = modules_define(name, found.first_position);
    return found.first;
}

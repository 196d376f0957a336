/* Sees to each module, after the loader has bound its references and before its constructors run. */
#include "target/graphics/calls.h"
#include "target/graphics/library.h"
#include "target/preload/deep_binding.h"
#include "target/preload/own_libraries.h"
#include "target/preload/services.h"

#include <errno.h>

struct visit {
    const void *inside; /* an address in the one module that is meant, or NULL for all */
    bool may_present, is_deep;
};

/* Those that were there before any could be loaded privately. */
static unsigned first_module_count USED_AT_START;
static bool has_opengl USED_AT_START;

/* A program may test a weak reference to learn whether a library is there, and then go on to use the rest of
 * it. Where only a wrapper answered, this puts back the null that the program would have had. */
static void clear_if_only_ours(const struct reference *reference)
{
    if (*reference->word && is_own_code(*reference->word) &&
        !is_same_name(reference->name, "__gmon_start__") &&
        !is_own_code((const void *)reference->module->dlpi_addr) &&
        !hidden_definition(reference->name, NULL).module)
        reference_set(reference, NULL);
}

static void see_to_reference(const struct reference *reference, void *is_deep)
{
    if (ELF64_ST_BIND(reference->symbol->st_info) != STB_WEAK || reference->symbol->st_shndx != SHN_UNDEF)
        return;
    clear_if_only_ours(reference);
    *(bool *)is_deep |= deep_binding_shows_in(reference);
}

static int see_to_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct visit *visit = context;
    if (visit->inside && !module_has_address(module, visit->inside))
        return 0;
    bool is_deep = false;
    references_visit(module, DATA_REFERENCES, see_to_reference, &is_deep);
    if (is_deep)
        deep_binding_redirect(module);
    visit->is_deep |= is_deep;
    first_module_count += !visit->inside;
    has_opengl = has_opengl || offers_opengl(module_dynamic_section(module));
    visit->may_present = visit->may_present || (!is_own_code((const void *)module->dlpi_addr) &&
                                                offers_present_call(module_dynamic_section(module)));
    return visit->inside != NULL;
}

static int redirect_opengl(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    const struct visit *visit = context;
    if (visit->inside && !module_has_address(module, visit->inside))
        return 0;
    graphics_library->redirect(module, visit->is_deep ? 0 : first_module_count);
    return visit->inside != NULL;
}

/* As a Vulkan layer alone, the hooks come into a program whose modules are running. */
static bool is_preloaded(void)
{
    return module_of_hooks().position < modules_define("gnu_get_libc_version", 0).first_position;
}

static bool has_seen_first_modules USED_AT_START;

/* A process that may present joins the recording now, and not in its first frame or behind a seccomp filter.
 */
static void see_to_modules(const void *inside)
{
    int callers_errno = errno;
    struct visit visit = {.inside = inside};
    has_seen_first_modules = true;
    dl_iterate_phdr(see_to_module, &visit);
    if (has_opengl && is_preloaded() && graphics_library_load())
        dl_iterate_phdr(redirect_opengl, &visit);
    if (visit.may_present)
        judder_hooks_table();
    errno = callers_errno;
}

__attribute__((constructor)) static void see_to_first_modules(void)
{
    if (!has_seen_first_modules)
        see_to_modules(NULL);
}

/* The start-up code of every library calls this hook of gprof's if it exists. A wrapper of dlopen() would
 * change where that searches. The first of our own libraries comes here before it can have loaded any. */
EXPORTED void alias_gmon_start(void)
{
    const void *caller = __builtin_return_address(0);
    if (has_seen_first_modules || is_own_code(caller))
        see_to_modules(has_seen_first_modules ? caller : NULL);
}
__asm__(".symver alias_gmon_start, __gmon_start__@JUDDER_HOOKS");

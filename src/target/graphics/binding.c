#include "target/graphics/binding.h"

#include "target/preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

struct binding {
    void *function;
    uintptr_t callers_start, callers_end;
    uint64_t unloaded;
};

static _Thread_local struct binding bindings[CALL_COUNT];

static void *resolve(const char *name, struct module caller)
{
    struct module hooks = module_of_hooks();
    struct definitions definitions = modules_define(name, hooks.position);
    /* The loader is asked only when there is a choice: it takes a lock that is held for the whole of any
     * dlopen(), and it forgets the thread's pending dlerror(). */
    if (definitions.count == 1)
        return definitions.first;
    void *function = loader_find_next(name, NULL);
    if (!function)
        function = loader_find_from(caller, name, NULL);
    dlerror();
    /* After a tail call, the return address is not in the module that was linked to the library. */
    return function && !module_holds(hooks, function) ? function : definitions.first;
}

void *binding_of(enum call call, const void *return_address)
{
    struct binding *binding = &bindings[call];
    uint64_t unloaded = modules_unloaded();
    uintptr_t address = (uintptr_t)return_address;
    if (binding->function && binding->unloaded == unloaded && address >= binding->callers_start &&
        address < binding->callers_end)
        return binding->function;
    int callers_errno = errno;
    struct module caller = module_at(return_address);
    /* Code from a JIT compiler is in no module. */
    *binding = (struct binding){resolve(call_name(call), caller), caller.path ? caller.start : address,
                                caller.path ? caller.end : address + 1, unloaded};
    errno = callers_errno;
    return binding->function;
}

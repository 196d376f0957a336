/* What -finstrument-functions calls. It is a library of its own, so that without --calls a program keeps
 * whatever tracer it was linked with. */
#include "target/preload/services.h"

/* The loader runs other libraries' resolvers of indirect functions before it has relocated this one. */
static inline bool is_relocated(void)
{
    static const volatile void *const volatile own_address = &own_address;
    return __builtin_expect(own_address == &own_address, 1);
}

EXPORTED void on_enter(void *function, void *call_site) __asm__("__cyg_profile_func_enter");
EXPORTED void on_exit_of(void *function, void *call_site) __asm__("__cyg_profile_func_exit");

void on_enter(void *function, void *call_site)
{
    struct caller caller = CALLER;
    if (is_relocated())
        judder_hooks_enter((uintptr_t)function, (uintptr_t)call_site, caller.return_address,
                           caller.stack_pointer, caller.frame_pointer);
}

void on_exit_of(void *function, void *call_site)
{
    if (is_relocated())
        judder_hooks_exit((uintptr_t)function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0),
                          (uintptr_t)__builtin_dwarf_cfa());
}

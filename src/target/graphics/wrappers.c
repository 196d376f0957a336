#include "target/graphics/wrappers.h"

#include "target/graphics/binding.h"
#include "target/graphics/library.h"
#include "target/graphics/present.h"
#include "target/graphics/slots.h"
#include "target/preload/modules.h"

#include <stddef.h>

/* Every call takes at most four integers or pointers, and returns at most one. Passing whole registers on
 * serves all of them, also where one name returns void, int or bool in different versions of SDL. */
#define PARAMETERS uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth
#define ARGUMENTS first, second, third, fourth
typedef uintptr_t any_function(PARAMETERS);

enum {
    SLOTS_PER_CALL = 8
};

static struct slot slots[CALL_COUNT][SLOTS_PER_CALL];

/* How a slot's entry point tells the wrapper which function to call. */
static _Thread_local void *handed_function;

static any_function *real_function(enum call call, const void *return_address)
{
    void *function = handed_function;
    handed_function = NULL;
    return (any_function *)(function ? function : binding_of(call, return_address));
}

__attribute__((always_inline)) static inline uintptr_t present(const char *name, any_function *real,
                                                               uintptr_t window, PARAMETERS)
{
    const struct graphics_library *library = graphics_library;
    bool is_outermost = present_begin();
    struct timed_call call = library ? library->before_present(name) : (struct timed_call){0};
    uintptr_t result = real(ARGUMENTS);
    if (library && is_outermost)
        library->after_present(call);
    present_end(is_outermost, window);
    return result;
}

#define present_only_window(real, return_address, ...) present(__func__, real, 0, __VA_ARGS__)
#define present_first(real, return_address, ...) present(__func__, real, first, __VA_ARGS__)
#define present_second(real, return_address, ...) present(__func__, real, second, __VA_ARGS__)

static uintptr_t lookup(any_function *real, const void *return_address, PARAMETERS)
{
    void *found = (void *)real(ARGUMENTS);
    const char *name = (const char *)first;
    if (!found || !name)
        return (uintptr_t)found;
    enum call call = call_named(name);
    if (call != CALL_COUNT)
        return (uintptr_t)wrapper_around(call, found, return_address);
    return (uintptr_t)(graphics_library ? graphics_library->wrapper_around(name, found, return_address)
                                        : found);
}

/* Stack samples recognise a wrapper by its name, so it is never inlined. */
#define DEFINE_WRAPPER(name, kind, failure)                                         \
    __attribute__((noinline)) static uintptr_t name(PARAMETERS)                     \
    {                                                                               \
        const void *return_address = __builtin_return_address(0);                   \
        any_function *real = real_function(CALL_##name, return_address);            \
        return real ? kind(real, return_address, ARGUMENTS) : (uintptr_t)(failure); \
    }
EACH_CALL(DEFINE_WRAPPER)

/* No export has a default version. The loader binds unversioned references to a library's first version all
 * the same, but dlsym() passes it over, so a program that probes for a call sees only the real libraries. */
#define EXPORT(name, alias_name, version)                                         \
    any_function alias_name __attribute__((alias(#name), visibility("default"))); \
    __asm__(".symver " #alias_name ", " #name "@" version);
#define EXPORT_UNVERSIONED(name, kind, failure) EXPORT(name, alias_##name, "JUDDER_HOOKS")
#define EXPORT_FOR_SDL3(name) EXPORT(name, alias_sdl3_##name, SDL3_SYMBOL_VERSION)
EACH_CALL(EXPORT_UNVERSIONED)
EXPORT_FOR_SDL3(SDL_RenderPresent)
EXPORT_FOR_SDL3(SDL_GL_SwapWindow)
EXPORT_FOR_SDL3(SDL_UpdateWindowSurface)
EXPORT_FOR_SDL3(SDL_UpdateWindowSurfaceRects)
EXPORT_FOR_SDL3(SDL_GL_GetProcAddress)

#define EACH_SLOT(X, name) \
    X(name, 0) X(name, 1) X(name, 2) X(name, 3) X(name, 4) X(name, 5) X(name, 6) X(name, 7)
_Static_assert(SLOTS_PER_CALL == 8, "EACH_SLOT lists every slot");

#define DEFINE_ENTRY(name, slot)                             \
    static uintptr_t enter_##name##_##slot(PARAMETERS)       \
    {                                                        \
        handed_function = slots[CALL_##name][slot].function; \
        return name(ARGUMENTS);                              \
    }
#define DEFINE_ENTRIES(name, kind, failure) EACH_SLOT(DEFINE_ENTRY, name)
EACH_CALL(DEFINE_ENTRIES)

#define LIST_ENTRY(name, slot) enter_##name##_##slot,
#define LIST_WRAPPER(name, kind, failure) {name, {EACH_SLOT(LIST_ENTRY, name)}},
static const struct {
    any_function *exported;
    any_function *entries[SLOTS_PER_CALL];
} wrappers[] = {EACH_CALL(LIST_WRAPPER)};

void *wrapper_exported(enum call call)
{
    return (void *)wrappers[call].exported;
}

void *wrapper_around(enum call call, void *function, const void *return_address)
{
    /* An overlay avoids calling itself by comparing what it finds with its own function. */
    if (module_holds(module_of_hooks(), function) || module_holds(module_at(return_address), function))
        return function;
    int slot = slot_claim(slots[call], SLOTS_PER_CALL, function);
    return slot < 0 ? function : (void *)wrappers[call].entries[slot];
}

/* A plugin that is loaded with RTLD_DEEPBIND may have another allocator than the program. It gets entry
 * points of its own, which tell the usual wrappers what to call. */
#include "target/alloc/allocator.h"

#include <string.h>

enum {
    DETOURS = 256
};

static struct detour detours[DETOURS];

/* The tail call leaves the wrapper with the plugin's return address. */
#define DEFINE_ENTRY(number)                                                           \
    static void *enter_##number(size_t first, size_t second, size_t third)             \
    {                                                                                  \
        return (this_thread.detour = &detours[number])->wrapper(first, second, third); \
    }
#define LIST_ENTRY(number) \
    case number:           \
        return (void *)enter_##number;

/* clang-format off */
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EACH_ENTRY(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) \
    SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
    SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
/* clang-format on */

EACH_ENTRY(DEFINE_ENTRY)

/* Not a table, which every process would have to relocate. */
static void *entry_of(size_t number)
{
    switch (number) {
        EACH_ENTRY(LIST_ENTRY)
    default:
        return NULL;
    }
}

/* Nobody may call a function of an unloaded library, so nobody misses its entry. */
static bool is_free(const struct detour *detour)
{
    for (const struct link_map *module = _r_debug.r_map; detour->module && module; module = module->l_next)
        if (module->l_ld == detour->module)
            return false;
    return true;
}

static void *claim(struct detour wanted)
{
    for (size_t i = 0; i < DETOURS; i++)
        if (detours[i].wrapper == wanted.wrapper && detours[i].function == wanted.function &&
            detours[i].module == wanted.module && detours[i].is_the_allocators == wanted.is_the_allocators)
            return entry_of(i);
    for (size_t i = 0; i < DETOURS; i++) {
        if (is_free(&detours[i])) {
            detours[i] = wanted;
            return entry_of(i);
        }
    }
    return NULL;
}

EXPORTED detour_function make_detour __asm__(DETOUR_MAKER);

void *make_detour(const char *name, void *wrapper, void *function, const struct link_map *module,
                  bool is_next)
{
    struct dynamic_section section = {module->l_addr, module->l_ld};
    /* The wrappers of these call a plainer function. So do libc's own, and it is the program's. */
    const char *plainer = !strcmp(name, "reallocarray") ? "realloc" : strstr(name, "_sized") ? "free" : NULL;
    if (plainer && exported_function(section, "gnu_get_libc_version"))
        return wrapper;
    if (plainer)
        function = exported_function(section, plainer);
    /* The wrappers of C++'s operators know only the libraries that the program started with. */
    if (function && is_next && name[0] != '_')
        return wrapper;
    return function ? claim((struct detour){(any_function *)wrapper, function, module->l_ld,
                                            exported_function(section, "malloc")})
                    : NULL;
}

/* The wrappers of OpenGL and Vulkan are too large for every process, so they have a library of their own,
 * which the hooks load when either is used. The hooks may be loaded privately, so the two exchange tables. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_H

#include "target/preload/exports.h"
#include "wire/events.h"

#include <stddef.h>

struct timed_call {
    const char *name;
    uint64_t start_ticks;
};

/* All of these keep errno. */
struct graphics_services {
    uint32_t wanted; /* enum wire_graphics_flag */
    bool use_counter;
    uint32_t (*name)(const char *text); /* 0 while nothing is recorded */
    void (*send)(enum wire_operation operation, const char *name, const void *body, size_t bytes);
    bool (*present_begin)(void);
    void (*present_end)(bool is_outermost, uint64_t window);
};

struct graphics_library {
    /* What to hand out in place of a function that was looked up under this name. */
    void *(*wrapper_around)(const char *name, void *function, const void *return_address);

    /* Points a new module's references at the wrappers. The first `global_count` modules are the first that
     * the loader would search for it. */
    void (*redirect)(const struct dl_phdr_info *module, unsigned global_count);

    struct timed_call (*before_present)(const char *name);
    void (*after_present)(struct timed_call call);
    int (*negotiate_layer)(void *interface); /* NULL if it was built without Vulkan */
};

/* The one function that the library exports. */
const struct graphics_library *judder_open_graphics(const struct graphics_services *given);

/* Returns NULL if it cannot be loaded, and within its own loading. May change errno and dlerror(). */
const struct graphics_library *graphics_library_load(void);

/* NULL until it is loaded. */
extern __attribute__((visibility("hidden"))) const struct graphics_library *_Atomic graphics_library;

static inline bool offers_opengl(struct dynamic_section module)
{
    return exported_function(module, "glGetString") || exported_function(module, "eglChooseConfig") ||
           exported_function(module, "glXChooseVisual");
}

/* Whether its name could be one of OpenGL, GLX or EGL. Calls nothing in libc. */
static inline bool may_be_of_opengl(const char *name)
{
    name += *name == 'e';
    return name[0] == 'g' && name[1] == 'l' && name[2] >= 'A' && name[2] <= 'Z';
}

#endif

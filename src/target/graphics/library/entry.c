#include "target/graphics/library/gl_binding.h"
#include "target/graphics/library/gl_timestamps.h"
#include "target/graphics/library/timed_calls.h"

__attribute__((weak, visibility("hidden"))) int vulkan_negotiate_layer(void *interface);

static struct timed_call before_present(const char *name)
{
    struct timed_call call = timed_call_begin(name);
    gl_timestamps_pause();
    return call;
}

/* Threads that load it at the same time bring the same services. */
EXPORTED const struct graphics_library *judder_open_graphics(const struct graphics_services *given)
{
    static const struct graphics_library library = {gl_wrapper_around, gl_redirect, before_present,
                                                    timed_call_end, vulkan_negotiate_layer};
    services = *given;
    return &library;
}

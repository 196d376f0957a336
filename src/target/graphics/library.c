#include "target/graphics/library.h"

#include "target/graphics/present.h"
#include "target/preload/modules.h"
#include "target/preload/services.h"
#include "target/probe/names.h"
#include "target/probe/threads.h"
#include "wire/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

enum {
    INITIALIZATION_FAILED = -3 /* as Vulkan has it */
};

const struct graphics_library *_Atomic graphics_library USED_AT_START;

static struct stream *live_stream(void)
{
    struct stream *stream = judder_thread_is_exiting() ? NULL : judder_thread_stream();
    return stream && judder_stream_is_live(stream) && stream->session->arena->header.graphics ? stream : NULL;
}

static uint32_t name_of(const char *text)
{
    int callers_errno = errno;
    const struct stream *stream = live_stream();
    errno = callers_errno;
    return stream ? judder_name_of_text(stream->session, text) : 0;
}

static void send_record(enum wire_operation operation, const char *name, const void *body, size_t bytes)
{
    int callers_errno = errno;
    struct stream *stream = live_stream();
    errno = callers_errno;
    if (stream)
        judder_stream_write(stream, operation, judder_name_of_text(stream->session, name),
                            wire_ticks(stream->use_counter), body, bytes, NULL, 0);
}

static void *open_beside_hooks(void)
{
    const char *hooks = module_of_hooks().path;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibjudder-graphics.so", (int)(basename(hooks) - hooks), hooks);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        dlerror();
    return library;
}

const struct graphics_library *graphics_library_load(void)
{
    static HOOK_THREAD_LOCAL bool is_loading;
    if (graphics_library || is_loading)
        return graphics_library;
    is_loading = true;
    const struct session *session =
        judder_hooks_table() == &judder_own_table ? judder_process_session() : NULL;
    const struct link_map *library = open_beside_hooks();
    __typeof__(&judder_open_graphics) open_graphics =
        library ? exported_function((struct dynamic_section){library->l_addr, library->l_ld},
                                    "judder_open_graphics")
                : NULL;
    if (open_graphics)
        graphics_library = open_graphics(&(struct graphics_services){
            session ? session->arena->header.graphics : 0, session && session->use_counter, name_of,
            send_record, present_begin, present_end});
    is_loading = false;
    return graphics_library;
}

/* The manifest names this function. Under its usual name it would take the place of other layers' own. */
EXPORTED int judder_negotiate_vulkan_layer(void *interface)
{
    const struct graphics_library *library = graphics_library_load();
    return library && library->negotiate_layer ? library->negotiate_layer(interface) : INITIALIZATION_FAILED;
}

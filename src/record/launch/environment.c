#include "record/launch/environment.h"

#include "base/error.h"
#include "capture/codec/block.h"
#include "wire/arena.h"
#include "wire/timer_ring.h"
#include "wire/watcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOKS_FILE "libjudder-hooks.so"
#define LAYER_MANIFESTS "vulkan/implicit_layer.d"
#define DEFAULT_DATA_FOLDERS "/usr/local/share:/usr/share"

/* Found from the file that holds this code, so that an installed tree works wherever it is moved. */
static char *find_hooks_folder(void)
{
    Dl_info unused;
    struct link_map *module = NULL;
    dladdr1((void *)(uintptr_t)find_hooks_folder, &unused, (void **)&module, RTLD_DL_LINKMAP);
    bool is_library = module && *module->l_name;
    char *own_path = realpath(is_library ? module->l_name : "/proc/self/exe", NULL);
    if (!own_path)
        return NULL;
    char *relative = string_format("%s/%s/judder", dirname(own_path), is_library ? "." : JUDDER_BIN_TO_LIB);
    char *folder = realpath(relative, NULL);
    free(own_path);
    free(relative);
    return folder;
}

/* The loader splits LD_PRELOAD at spaces and colons, a runtime its agent's path at '=', and neither can quote
 * them. The link stays, because programs that outlive the recording go on passing its name to their children.
 */
static int link_under_plain_name(char **folder)
{
    char *links = string_format("/tmp/judder-%u", geteuid());
    char *link = string_format("%s/%08x", links, block_check(*folder, strlen(*folder)));
    struct stat status;
    mkdir(links, 0755);
    bool is_ours = !lstat(links, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IWGRP | S_IWOTH));
    int rc = 0;
    if (!is_ours || (symlink(*folder, link) && errno != EEXIST))
        rc = fail(-EPERM,
                  "LD_PRELOAD cannot hold the path %s, and no link to it can be made in %s; move judder to a "
                  "path without spaces, colons or dollar signs",
                  *folder, links);
    free(links);
    free(*folder);
    *folder = link;
    return rc;
}

int environment_library_folder(char **out)
{
    char *folder = find_hooks_folder();
    char *own_hooks =
        folder ? string_format("%s/%s/" HOOKS_FILE, folder, (const char *)getauxval(AT_PLATFORM)) : NULL;
    int rc = 0;
    if (!own_hooks || access(own_hooks, R_OK))
        rc = fail(
            -ENOENT,
            "cannot find " HOOKS_FILE " under " JUDDER_BIN_TO_LIB
            "/judder, seen from the judder program; move or install the whole tree, not the program alone");
    else if (strpbrk(folder, " :$="))
        rc = link_under_plain_name(&folder);
    if (rc < 0)
        free(folder);
    else
        *out = folder;
    free(own_hooks);
    return rc;
}

static void set_variable(environment *variables, const char *name, const char *before, const char *after)
{
    char *setting = string_format("%s=%s%s%s", name, before ? before : "",
                                  before && *before && after && *after ? ":" : "", after ? after : "");
    array_each (variable, variables) {
        if (!strncmp(*variable, setting, strlen(name) + 1)) {
            free(*variable);
            *variable = setting;
            return;
        }
    }
    array_push(variables, setting);
}

/* An implicit layer needs no change to the variables by which users choose their own layers, and works with
 * every version of the Vulkan loader. */
static void add_vulkan_layer(environment *variables, const char *hooks_folder)
{
    char *manifests = string_format("%s/" LAYER_MANIFESTS, hooks_folder);
    if (!access(manifests, R_OK)) {
        const char *data_folders = getenv("XDG_DATA_DIRS");
        set_variable(variables, "XDG_DATA_DIRS",
                     data_folders && *data_folders ? data_folders : DEFAULT_DATA_FOLDERS, hooks_folder);
        /* Where this is set, newer loaders search nothing else. */
        const char *only_folders = getenv("VK_IMPLICIT_LAYER_PATH");
        if (only_folders)
            set_variable(variables, "VK_IMPLICIT_LAYER_PATH", only_folders, manifests);
    }
    free(manifests);
}

/* The loader replaces $PLATFORM, and 32-bit programs get an empty library there in place of an error.
 * musl's does not replace it, and passes over the missing file without a word. */
static void add_library(char **preload, const char *folder, const char *file)
{
    char *longer =
        string_format("%s%s%s/$PLATFORM/%s", *preload ? *preload : "", *preload ? ":" : "", folder, file);
    free(*preload);
    *preload = longer;
}

int environment_build(environment *out, const struct arena_host *host, const char *timer_locator,
                      const char *watcher_socket, const environment *extra)
{
    char *folder = NULL;
    int rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    char *preload = NULL;
    add_library(&preload, folder, HOOKS_FILE);
    if (watcher_socket)
        add_library(&preload, folder, JUMPS_LIBRARY);
    if (timer_locator)
        add_library(&preload, folder, TIMER_LIBRARY);
    if (host->settings.record_flags.blocks)
        add_library(&preload, folder, "libjudder-alloc.so");
    if (host->settings.record_flags.locks)
        add_library(&preload, folder, "libjudder-locks.so");
    if (host->settings.record_flags.call_depth)
        add_library(&preload, folder, "libjudder-calls.so");
    for (char **variable = environ; variable && *variable; variable++)
        array_push(out, string_copy(*variable));
    set_variable(out, WIRE_ARENA_VARIABLE, host->locator, NULL);
    /* First, because an overlay may call the real library directly and so pass over whatever follows it. */
    set_variable(out, "LD_PRELOAD", preload, getenv("LD_PRELOAD"));
    const struct wire_wishes *wishes = &host->settings.record_flags;
    if (wishes->blocks || wishes->locks || wishes->call_depth)
        set_variable(out, WIRE_PRELOAD_VARIABLE, preload, NULL);
    else if (getenv(WIRE_PRELOAD_VARIABLE))
        set_variable(out, WIRE_PRELOAD_VARIABLE, NULL, NULL);
    if (timer_locator)
        set_variable(out, TIMER_RING_VARIABLE, timer_locator, NULL);
    if (watcher_socket)
        set_variable(out, WATCHER_VARIABLE, watcher_socket, NULL);
    array_each (setting, extra) {
        char *name = string_format("%.*s", (int)strcspn(*setting, "="), *setting);
        set_variable(out, name, *setting + strlen(name) + 1, NULL);
        free(name);
    }
    /* Without this, a program built with AddressSanitizer refuses to start under any preloaded library. */
    set_variable(out, "ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
    add_vulkan_layer(out, folder);
    array_push(out, NULL);
    free(preload);
    free(folder);
    return 0;
}

void environment_free(environment *variables)
{
    array_each (variable, variables)
        free(*variable);
    array_free(variables);
}

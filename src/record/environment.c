#include "record/environment.h"

#include "base/error.h"
#include "capture/block.h"
#include "wire/arena.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOKS_FILE "libjudder-hooks.so"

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

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. The link stays, because
 * programs that outlive the recording go on passing its name to their children. */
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

/* The loader replaces $PLATFORM, and 32-bit programs get an empty library there in place of an error message.
 */
static int find_preload(char **preload)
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
    else if (strpbrk(folder, " :$"))
        rc = link_under_plain_name(&folder);
    *preload = rc < 0 ? NULL : string_format("%s/$PLATFORM/" HOOKS_FILE, folder);
    free(folder);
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

int environment_build(environment *out, const char *arena_locator)
{
    char *preload;
    int rc = find_preload(&preload);
    if (rc < 0)
        return rc;
    for (char **variable = environ; variable && *variable; variable++)
        array_push(out, string_copy(*variable));
    set_variable(out, WIRE_ARENA_VARIABLE, arena_locator, NULL);
    set_variable(out, "LD_PRELOAD", getenv("LD_PRELOAD"), preload);
    /* Without this, a program built with AddressSanitizer refuses to start under any preloaded library. */
    set_variable(out, "ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
    array_push(out, NULL);
    free(preload);
    return 0;
}

void environment_free(environment *variables)
{
    array_each (variable, variables)
        free(*variable);
    array_free(variables);
}

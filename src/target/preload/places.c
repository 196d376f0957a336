#include "hooks/places.h"

#include "hooks/address_cache.h"
#include "hooks/services.h"
#include "probe/names.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MODULE_CACHE_BITS = 12,
    FIELDS_BEFORE_DEVICE = 3,
};

_Atomic uint32_t unload_count;

EXPORTED int dlclose(void *handle)
{
    int rc = NEXT(dlclose)(handle);
    unload_count++;
    return rc;
}

static struct link_map *module_at(uintptr_t address)
{
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
#else
    /* This takes the loader's lock, which the newer call does not. */
    struct link_map *module = NULL;
    return dladdr1((void *)address, &(Dl_info){0}, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
#endif
}

static bool covers(const char *line, uintptr_t address)
{
    char *end;
    return strtoull(line, &end, 16) <= address && address < strtoull(end + 1, NULL, 16);
}

/* The loader's own name for a file may be relative, or lead to a newer one. Raw calls allocate nothing,
 * cannot be cancelled, and pass over other preloaded libraries. */
static bool find_mapping(uintptr_t address, char line[WIRE_MAX_NAME_BYTES])
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[1024];
    bool is_found = false;
    size_t length = 0;
    for (long count; !is_found && (count = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long at = 0; at < count && !is_found; at++) {
            line[length] = text[at] == '\n' ? '\0' : text[at];
            is_found = text[at] == '\n' && covers(line, address);
            length = text[at] == '\n' ? 0 : length + (length + 1 < WIRE_MAX_NAME_BYTES);
        }
    }
    syscall(SYS_close, fd);
    return is_found;
}

static uint32_t name_module(const struct session *session, const struct link_map *module)
{
    char line[WIRE_MAX_NAME_BYTES];
    const char *text = find_mapping((uintptr_t)module->l_ld, line) ? line : "";
    for (int field = 0; field < FIELDS_BEFORE_DEVICE && *text; field++)
        text += strcspn(text, " ") + 1;
    /* A library that is rebuilt in place and loaded again must get another name. */
    struct stat file;
    bool exists = !stat(text + strcspn(text, "/"), &file);
    return judder_name_of(
        session,
        (struct wire_name){.line = exists ? (uint32_t)(file.st_mtim.tv_sec ^ file.st_mtim.tv_nsec) : 0},
        text);
}

uint32_t place_of(const struct session *session, uintptr_t address)
{
    static struct cached_address names[1 << MODULE_CACHE_BITS];
    const struct link_map *module = module_at(address);
    if (!module)
        return 0;
    uint64_t key = (uintptr_t)module->l_ld ^ address_salt(session);
    uint32_t name = (uint32_t)cache_get(names, MODULE_CACHE_BITS, key);
    if (!name)
        cache_put(names, MODULE_CACHE_BITS, key, name = name_module(session, module));
    return judder_name_of(session,
                          (struct wire_name){.file = name,
                                             .category = WIRE_PLACE,
                                             .line = (uint32_t)(address - module->l_addr)},
                          NULL);
}

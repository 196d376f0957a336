#include "target/preload/places.h"

#include "target/preload/address_cache.h"
#include "target/preload/find_object.h"
#include "target/preload/services.h"
#include "target/probe/names.h"
#include "wire/module_header.h"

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
    HASH_DIGITS = 8,
};

_Atomic uint32_t unload_count;

EXPORTED int dlclose(void *handle)
{
    int rc = NEXT(dlclose)(handle);
    unload_count++;
    return rc;
}

static bool covers(const char *line, uintptr_t address)
{
    char *end;
    return strtoull(line, &end, 16) <= address && address < strtoull(end + 1, NULL, 16);
}

/* A library's first page is at its bias, unless it was linked for another address. */
static uint32_t hash_if_header(const char *line, const struct link_map *module)
{
    const char *permissions = line + strcspn(line, " ");
    return strtoull(line, NULL, 16) == module->l_addr && strlen(permissions) > strlen(" r--p ") &&
                   permissions[1] == 'r' && !strtoull(permissions + strlen(" r--p "), NULL, 16)
               ? wire_header_hash((const void *)module->l_addr)
               : 0;
}

/* The loader's own name for a file may be relative, or lead to a newer one. Raw calls allocate nothing,
 * cannot be cancelled, and pass over other preloaded libraries. */
static bool find_mapping(const struct link_map *module, char line[WIRE_MAX_NAME_BYTES], uint32_t *header_hash)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[1024];
    bool is_found = false;
    size_t length = 0;
    for (long count; !is_found && (count = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long at = 0; at < count && !is_found; at++) {
            line[length] = text[at] == '\n' ? '\0' : text[at];
            if (text[at] == '\n' && !*header_hash)
                *header_hash = hash_if_header(line, module);
            is_found = text[at] == '\n' && covers(line, (uintptr_t)module->l_ld);
            length = text[at] == '\n' ? 0 : length + (length + 1 < WIRE_MAX_NAME_BYTES);
        }
    }
    syscall(SYS_close, fd);
    return is_found;
}

static uint32_t name_module(const struct session *session, const struct link_map *module)
{
    char line[WIRE_MAX_NAME_BYTES];
    uint32_t hash = 0;
    if (!find_mapping(module, line, &hash))
        return judder_name_of(session, (struct wire_name){0}, "");
    char *text = line;
    for (int field = 0; field < FIELDS_BEFORE_DEVICE; field++)
        text += strcspn(text, " ") + 1;
    /* The hash takes the place of the file offset, which has at least as many digits. */
    text--;
    for (int digit = 0; digit < HASH_DIGITS; digit++, hash /= 16)
        *--text = "0123456789abcdef"[hash % 16];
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
    ADDRESS_CACHE(names, MODULE_CACHE_BITS);
    const struct link_map *module = link_map_at(address);
    if (!module)
        return 0;
    uint64_t key = (uintptr_t)module->l_ld ^ address_salt(session);
    uint32_t name = (uint32_t)cache_get(&names, key);
    if (!name)
        cache_put(&names, key, name = name_module(session, module));
    return judder_name_of(session,
                          (struct wire_name){.file = name,
                                             .category = WIRE_PLACE,
                                             .line = (uint32_t)(address - module->l_addr)},
                          NULL);
}

#include "native/modules/jump_stubs.h"

#include "wire/jump_stub.h"

bool path_is_jump_stub(const char *path)
{
    return !strncmp(path, JUMP_STUB_PATH_PREFIX, strlen(JUMP_STUB_PATH_PREFIX));
}

struct stub_origin jump_stub_origin(const struct module *module, uint64_t offset)
{
    if (module->kind != MODULE_UNREADABLE || !path_is_jump_stub(module->path))
        return (struct stub_origin){0};
    char *letters;
    uint64_t jump = strtoull(module->path + strlen(JUMP_STUB_PATH_PREFIX), &letters, 16);
    if (*letters++ != ':' || offset >= strlen(letters))
        return (struct stub_origin){0};
    char letter = letters[offset];
    return letter >= 'a' ? (struct stub_origin){jump + (uint64_t)(letter - 'a'), 0}
                         : (struct stub_origin){jump + (uint64_t)(letter - 'A'), sizeof(uint64_t)};
}

bool module_is_jumps_library(const struct module *module)
{
    return module->name[0] == JUMPS_LIBRARY[0] && !strcmp(module->name, JUMPS_LIBRARY);
}

bool jump_wrapper_is_at(const struct module *module, uint64_t address)
{
    /* No other code there returns to `mov ...(%rsp), %rbp`, with an offset of one byte or of four. */
    size_t available = 0;
    const uint8_t *next =
        module_is_jumps_library(module) ? module_bytes_at(module, address + 1, &available) : NULL;
    return next && available >= 4 &&
           (!memcmp(next, "\x48\x8b\x6c\x24", 4) || !memcmp(next, "\x48\x8b\xac\x24", 4));
}

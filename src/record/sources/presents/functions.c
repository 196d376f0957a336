#include "record/sources/presents/functions.h"

#include "native/modules/address_space.h"
#include "native/modules/elf_file.h"
#include "os/procfs.h"
#include "target/graphics/calls.h"
#include "wire/arena.h"

#define VULKAN_PRESENT "vkQueuePresentKHR"

#define ROW_present_only_window(name) {name, 0},
#define ROW_present_first(name) {name, 1},
#define ROW_present_second(name) {name, 2},
#define ROW_lookup(name)
#define ROW(name, kind, failure) ROW_##kind(#name)
static const struct {
    const char *name;
    unsigned window_argument;
} calls[] = {EACH_CALL(ROW){VULKAN_PRESENT, 0}};

enum {
    VULKAN_LAYER = 5
};

/* The first that matches holds. Each SDL has a successor that it may run on, and libGL passes on to libGLX.
 */
static const struct {
    const char *prefix;
    unsigned layer;
} libraries[] = {{"libSDL3", 2},
                 {"libSDL2", 1},
                 {"libSDL", 0},
                 {"libGL.so", 3},
                 {"libEGL.so", 3},
                 {"libGLX.so", 4},
                 {"libvulkan.so", VULKAN_LAYER}};

/* These are loaded only once a program sets out to draw. */
static const struct {
    const char *prefix, *call;
} drivers[] = {{"libGLX_", "glXSwapBuffers"}, {"libEGL_", "eglSwapBuffers"}, {"libvulkan_", VULKAN_PRESENT}};

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* Sets the address of each call that the module defines, and returns a bit for each that it imports. */
static unsigned read_symbols(const struct module *module, uint64_t addresses[COUNT_OF(calls)])
{
    struct elf_section table;
    if (!module_is_readable(module) || !module->is_x86_64 ||
        !elf_file_find_section(module->elf[MODULE_FOR_FINDER], ".dynsym", &table))
        return 0;
    Elf_Data *data = elf_getdata(table.handle, NULL);
    unsigned imported = 0;
    GElf_Sym symbol;
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(module->elf[MODULE_FOR_FINDER], table.header.sh_link, symbol.st_name);
        for (size_t call = 0; name && call < COUNT_OF(calls); call++) {
            if (*name != *calls[call].name || strcmp(name, calls[call].name) != 0)
                continue;
            if (symbol.st_shndx == SHN_UNDEF)
                imported |= 1u << call;
            else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                addresses[call] = symbol.st_value;
        }
    }
    return imported;
}

const struct present_function *present_function_at(const struct present_functions *functions,
                                                   uint64_t address)
{
    array_each (function, &functions->all)
        if (function->address == address)
            return function;
    return NULL;
}

static void add_exports(struct present_functions *functions, const struct code_region *region, unsigned layer)
{
    uint64_t linked[COUNT_OF(calls)] = {0};
    read_symbols(region->module, linked);
    for (size_t call = 0; call < COUNT_OF(calls); call++) {
        uint64_t address = linked[call] + region->bias;
        if (!linked[call] || address < region->start || address >= region->end ||
            present_function_at(functions, address))
            continue;
        array_push(&functions->all,
                   (struct present_function){address, calls[call].name, layer, calls[call].window_argument});
        if (layer == VULKAN_LAYER)
            functions->vulkan = vulkan_loader_examine(region->module, region->bias, linked[call]);
    }
}

static int by_layer(const void *a, const void *b)
{
    const struct present_function *first = a, *second = b;
    return first->layer != second->layer ? COMPARE(first->layer, second->layer)
                                         : COMPARE(first->address, second->address);
}

static bool has_mapping(const struct mapping_list *mappings, const char *part)
{
    array_each (mapping, &mappings->all)
        if (strstr(mapping->path, part))
            return true;
    return false;
}

static bool lacks_arena_variable(pid_t task)
{
    const size_t capacity = 1 << 18;
    char *text = memory_zeroed(capacity, 1);
    ssize_t length = procfs_read(task, task, "environ", text, capacity);
    bool lacks = length > 0 && (size_t)length + 1 < capacity &&
                 !memmem(text, (size_t)length, WIRE_ARENA_VARIABLE "=", strlen(WIRE_ARENA_VARIABLE "="));
    free(text);
    return lacks;
}

static bool has_working_hooks(const struct mapping_list *mappings, pid_t task, bool is_attached)
{
    if (!has_mapping(mappings, "/libjudder-hooks.so"))
        return false;
    /* Those of an earlier recording reach this one only through a probe that the program links. */
    if (is_attached)
        return has_mapping(mappings, "/memfd:" WIRE_CONTROL_NAME);
    /* A program that is just starting has yet to map the arena, and a later one may have overwritten its
     * variables. */
    return has_mapping(mappings, "/memfd:judder-arena") || !lacks_arena_variable(task);
}

static void add_library(struct present_functions *functions, struct module_set *modules, pid_t task,
                        const struct mapping *mapping)
{
    const char *slash = mapping->is_data ? NULL : strrchr(mapping->path, '/');
    size_t row = slash ? 0 : COUNT_OF(libraries);
    while (row < COUNT_OF(libraries) && !starts_with(slash + 1, libraries[row].prefix))
        row++;
    if (row == COUNT_OF(libraries))
        return;
    struct address_space *space = address_space_new(modules, task);
    address_space_map(space, mapping);
    const struct code_region *region = address_space_region_at(space, mapping->start);
    if (region)
        add_exports(functions, region, libraries[row].layer);
    address_space_free(space);
}

void present_functions_find(struct present_functions *functions, struct module_set *modules, pid_t pid,
                            bool is_attached)
{
    struct mapping_list mappings;
    pid_t task = procfs_live_thread(pid);
    if (!mapping_list_read(task, &mappings)) {
        struct present_functions found = {0};
        bool is_hooked = has_working_hooks(&mappings, task, is_attached);
        for (size_t i = 0; !is_hooked && i < mappings.all.count; i++)
            add_library(&found, modules, task, &mappings.all.items[i]);
        array_sort(&found.all, by_layer);
        found.exported_count = found.all.count;
        for (size_t i = functions->exported_count; found.vulkan.present_offset && i < functions->all.count;
             i++)
            array_push(&found.all, functions->all.items[i]);
        array_free(&functions->all);
        *functions = found;
    }
    mapping_list_free(&mappings);
}

static void add_device_function(void *context, uint64_t address)
{
    struct present_functions *functions = context;
    if (!present_function_at(functions, address))
        array_push(&functions->all, (struct present_function){address, VULKAN_PRESENT, VULKAN_LAYER + 1, 0});
}

void present_functions_find_devices(struct present_functions *functions, pid_t pid)
{
    functions->all.count = functions->exported_count;
    vulkan_loader_find_presents(&functions->vulkan, procfs_live_thread(pid), add_device_function, functions);
}

static bool is_offered(const struct present_functions *functions, const char *name)
{
    array_each (function, &functions->all)
        if (!strcmp(function->name, name))
            return true;
    return false;
}

/* A program that has loaded a driver ends in its call, whichever library it uses. Failing that, only its own
 * imports count: system libraries that can present are linked to many a program that never does. */
const char *present_functions_guess(const struct present_functions *functions, struct module_set *modules,
                                    pid_t pid)
{
    struct address_space *space = address_space_new(modules, procfs_live_thread(pid));
    address_space_load(space);
    size_t count;
    const struct code_region *regions = address_space_regions(space, &count);
    const char *guess = NULL;
    for (size_t row = 0; row < COUNT_OF(drivers); row++)
        for (size_t i = 0; i < count; i++)
            if (!guess && starts_with(regions[i].module->name, drivers[row].prefix) &&
                is_offered(functions, drivers[row].call))
                guess = drivers[row].call;
    unsigned imported = 0;
    for (size_t i = 0; !guess && i < count; i++)
        if (!regions[i].module->is_system)
            imported |= read_symbols(regions[i].module, (uint64_t[COUNT_OF(calls)]){0});
    address_space_free(space);
    for (size_t call = 0; !guess && call < COUNT_OF(calls); call++)
        if (imported >> call & 1 && is_offered(functions, calls[call].name))
            guess = calls[call].name;
    return guess;
}

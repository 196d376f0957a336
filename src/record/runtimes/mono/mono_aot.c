#include "record/runtimes/mono/mono_aot.h"

#include "record/scripts/module_contents.h"

/* In MonoAotFileInfo, of mono/mini/aot-runtime.h. */
enum {
    INFO_CODE_START = 48,
    INFO_CODE_END = 56,
    INFO_METHOD_ADDRESSES = 64,
};

enum {
    CALL = 0xe8,
    CALL_BYTES = 5,
};

bool is_aot_library(const struct module *module)
{
    size_t length = strlen(module->name), suffix = strlen(".dll.so");
    const char *end = module->name + length - MIN(length, suffix);
    return !strcmp(end, ".dll.so") || !strcmp(end, ".exe.so");
}

/* The table has a call for each row, which leads to the table itself if the method was left out. */
static void read_methods(struct aot_library *library, uint64_t table, uint64_t code_start, uint64_t code_end)
{
    size_t length;
    const uint8_t *calls = module_bytes_at(library->module, table, &length);
    for (size_t at = 0; calls && at + CALL_BYTES <= length && calls[at] == CALL; at += CALL_BYTES) {
        uint64_t start = table + at + CALL_BYTES + (uint64_t)int_at(calls, at + 1);
        if (start >= code_start && start < code_end)
            spans_add(&library->methods, start, code_end, at / CALL_BYTES + 1);
        else if (start != table)
            break;
    }
    spans_sort(&library->methods);
    for (size_t i = 1; i < library->methods.count; i++)
        library->methods.items[i - 1].end = library->methods.items[i].start;
    spans_sort(&library->methods);
}

static struct aot_library read_library(struct image *memory, const struct code_region *region)
{
    struct aot_library library = {.module = region->module};
    struct module_contents contents;
    const struct symbol *info = module_contents_open(&contents, region->module)
                                    ? contents_symbol(&contents, "mono_aot_file_info")
                                    : NULL;
    if (info) {
        uint64_t bias = region->bias, at = bias + info->address;
        read_methods(&library, image_word(memory, at + INFO_METHOD_ADDRESSES) - bias,
                     image_word(memory, at + INFO_CODE_START) - bias,
                     image_word(memory, at + INFO_CODE_END) - bias);
    }
    module_contents_close(&contents);
    return library;
}

const struct span *aot_method_at(aot_libraries *libraries, struct image *memory,
                                 const struct code_region *region, uint64_t address)
{
    size_t i = 0;
    while (i < libraries->count && libraries->items[i].module != region->module)
        i++;
    if (i == libraries->count)
        array_push(libraries, read_library(memory, region));
    return spans_find(&libraries->items[i].methods, address - region->bias);
}

void aot_libraries_free(aot_libraries *libraries)
{
    array_each (library, libraries)
        array_free(&library->methods);
    array_free(libraries);
}

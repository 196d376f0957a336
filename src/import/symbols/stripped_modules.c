#include "import/symbols/stripped_modules.h"

#include "capture/read/code_facts.h"
#include "capture/read/series_reader.h"

static bool parse_start(const char *name, const char *module, uint64_t *start)
{
    size_t length = strlen(module);
    if (!length || strncmp(name, module, length) != 0 || strncmp(name + length, "+0x", 3) != 0)
        return false;
    const char *digits = name + length + 3;
    size_t count = strspn(digits, "0123456789abcdef");
    *start = strtoull(digits, NULL, 16);
    return count && count <= 2 * sizeof *start && !digits[count];
}

static int compare_modules(const void *left, const void *right)
{
    const struct stripped_module *a = left, *b = right;
    return a->functions.count != b->functions.count
               ? COMPARE(b->functions.count, a->functions.count)
               : COMPARE(a->functions.items->site, b->functions.items->site);
}

stripped_modules stripped_modules_list(const struct capture *capture)
{
    ARRAY(u32_array) locations = {0}; /* by site */
    array_extend(&locations, capture->sites.count);
    const struct located_function *functions;
    for (uint32_t id = 1; id < capture->locations.count; id++)
        if (capture_location(capture, id, &functions) && functions->site < locations.count)
            array_push(&locations.items[functions->site], id);

    stripped_modules modules = {0};
    struct intern builds = {0};
    for (uint32_t id = 0; id < capture->sites.count; id++) {
        struct site site = capture_site(capture, id);
        struct stripped_function function = {.site = id, .locations = locations.items[id]};
        if (id < FIRST_SITE || !parse_start(capture_text(capture, site.name),
                                            capture_text(capture, site.category), &function.start)) {
            array_free(&function.locations);
            continue;
        }
        struct capture_module module = capture_module_of(capture, id);
        const uint32_t key[] = {site.category, module.build_id, module.build_id ? 0 : module.path};
        uint32_t number = intern_bytes(&builds, key, sizeof key);
        if (number > modules.count)
            array_push(&modules, (struct stripped_module){
                                     .name = string_copy(capture_text(capture, site.category)),
                                     .path = string_copy(capture_text(capture, module.path)),
                                     .build_id = string_copy(capture_text(capture, module.build_id))});
        array_push(&modules.items[number - 1].functions, function);
    }
    intern_free(&builds);
    array_free(&locations);
    array_sort(&modules, compare_modules);
    return modules;
}

void stripped_modules_free(stripped_modules *modules)
{
    array_each (module, modules) {
        array_each (function, &module->functions)
            array_free(&function->locations);
        array_free(&module->functions);
        free(module->name);
        free(module->path);
        free(module->build_id);
        free(module->source);
    }
    array_free(modules);
}

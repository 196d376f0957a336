#include "import/symbols/symbol_sources.h"

#include "base/error.h"
#include "import/symbols/renaming.h"
#include "native/modules/debug_file.h"
#include "native/modules/elf_file.h"

#include <errno.h>
#include <unistd.h>

/* Start-up code and assembly may lack the bounds from which the recorder takes a function's start. */
enum {
    FITS_FOR_EACH_MISFIT = 10
};

/* A new string, or NULL if this is no ELF or PE file. */
static char *build_id_at(const char *path, bool *has_symbols)
{
    int fd = process_root_open(NULL, path, 0);
    Elf *elf = fd < 0 ? NULL : elf_file_map(fd);
    struct pe_mapping *pe = fd < 0 ? NULL : pe_mapping_open(fd);
    if (!elf && !pe)
        error_set("cannot take symbols from %s: %s", path, fd < 0 ? strerror(-fd) : "it is not an ELF file");
    if (fd >= 0)
        close(fd);
    char *build_id = elf ? build_id_text(elf) : pe ? string_copy("") : NULL;
    *has_symbols = pe ? pe->file.symbol_count > 0 : elf && elf_has_symbols(elf);
    pe_mapping_close(pe);
    elf_end(elf);
    return build_id;
}

/* As "game", "game.debug" and "game-unstripped" are for "game". */
static bool is_named_after(const char *path, const struct stripped_module *module)
{
    size_t length = strlen(module->name);
    return !strncmp(basename(path), module->name, length) && strchr(".-", basename(path)[length]);
}

static int explain_mismatch(const char *path, const char *build_id, const stripped_modules *modules)
{
    array_each (module, modules)
        if (is_named_after(path, module))
            return fail(-EINVAL, "%s is of another build than the recorded %s: its build id is %s, not %s",
                        path, module->name, *build_id ? build_id : "missing", module->build_id);
    array_each (module, modules)
        if (!*module->build_id)
            return fail(
                -EINVAL,
                "%s belongs to no module with unnamed functions; for one without a build id, name the file "
                "after it, as in %s.debug",
                path, module->name);
    return fail(-EINVAL, "%s belongs to no module with unnamed functions", path);
}

static int check_given_file(const char *path, const stripped_modules *modules)
{
    bool has_symbols, is_wanted = !modules->count;
    char *build_id = build_id_at(path, &has_symbols);
    if (!build_id)
        return -EINVAL;
    array_each (module, modules)
        is_wanted |= *module->build_id ? !strcmp(module->build_id, build_id) : is_named_after(path, module);
    int rc = !has_symbols
                 ? fail(-EINVAL, "%s has no symbols; give a debug file or a copy that is not stripped", path)
             : is_wanted ? 0
                         : explain_mismatch(path, build_id, modules);
    free(build_id);
    return rc;
}

/* A new string, or NULL. The recorded file is best, as it has the code and leads to its debug file. */
static char *find_file(const struct stripped_module *module, const stripped_modules *all,
                       const struct debug_options *options)
{
    if (!*module->build_id) {
        for (size_t i = 0; i < options->file_count; i++) {
            bool is_for_another = false; /* "game-editor" is no file of "game" if it was recorded too */
            array_each (other, all)
                is_for_another |=
                    is_named_after(options->files[i], other) && strlen(other->name) > strlen(module->name);
            if (is_named_after(options->files[i], module) && !is_for_another)
                return string_copy(options->files[i]);
        }
        return NULL;
    }
    bool has_symbols;
    char *build_id = *module->path == '/' ? build_id_at(module->path, &has_symbols) : NULL;
    bool is_still_there = build_id && !strcmp(build_id, module->build_id);
    free(build_id);
    return is_still_there ? string_copy(module->path)
                          : debug_file_find_path(module->build_id, module->path, options);
}

/* Without a build id, all there is to go by is that functions start where the recorded ones did. */
static int check_starts(const struct stripped_module *module, struct late_source source, const char *path)
{
    size_t fits = 0, misfits = 0;
    array_each (function, &module->functions) {
        struct symbolized found =
            symbolize_briefly(source.symbolizer, (struct module_location){function->start, source.module});
        fits += found.is_named && found.function_start == function->start;
        misfits += found.function_start != function->start;
    }
    return fits && misfits <= fits / FITS_FOR_EACH_MISFIT
               ? 0
               : fail(-EINVAL, "%s is of another build than the recorded %s: its functions start elsewhere",
                      path, module->name);
}

static int name_from(struct renaming *renaming, struct stripped_module *stripped, const char *path,
                     const struct debug_options *options)
{
    struct module_set *set = module_set_new();
    const struct module *module = module_set_add_path(set, path, *stripped->path ? stripped->path : path);
    struct late_source source = {.symbolizer = symbolizer_new(set, options)};
    int rc = 0;
    if (module) {
        source.module = module->id;
        source.has_code =
            elf_file_find_section(module->elf[MODULE_FOR_SYMBOLIZER], ".text", &(struct elf_section){0});
        char *build_id = build_id_text(module->elf[MODULE_FOR_SYMBOLIZER]);
        if (!*stripped->build_id)
            rc = check_starts(stripped, source, path);
        else if (strcmp(build_id, stripped->build_id) != 0)
            rc = fail(-ESTALE, "%s has just been replaced; try again", path);
        free(build_id);
    }
    if (module && rc >= 0) {
        renaming_add(renaming, stripped, source);
        const char *debug_file = symbolizer_debug_file(source.symbolizer, module->id);
        if (debug_file || (module->pe && module->pe->file.symbol_count) ||
            elf_has_symbols(module->elf[MODULE_FOR_SYMBOLIZER]))
            stripped->source = string_copy(debug_file ? debug_file : path);
    }
    symbolizer_free(source.symbolizer);
    module_set_free(set);
    return rc;
}

int symbol_sources_name(const struct capture *capture, stripped_modules *modules,
                        const struct debug_options *options, byte_array *blocks)
{
    int rc = 0;
    for (size_t i = 0; rc >= 0 && i < options->file_count; i++)
        rc = check_given_file(options->files[i], modules);
    struct renaming *renaming = renaming_new(capture, blocks);
    array_each (module, modules) {
        char *path = rc < 0 ? NULL : find_file(module, modules, options);
        rc = path ? name_from(renaming, module, path, options) : rc;
        free(path);
    }
    rc = rc < 0 ? rc : renaming_finish(renaming);
    renaming_free(renaming);
    return rc;
}

#include "record/sources/function_watch/watcher/linkage.h"

#include "native/modules/elf_file.h"

static bool brings_code(const char *name)
{
    static const char *const names[] = {
        "dlopen",  "dlmopen",     "execl",        "execle",   "execlp",      "execv",
        "execve",  "execvp",      "execvpe",      "execveat", "system",      "popen",
        "fexecve", "posix_spawn", "posix_spawnp", "wordexp",  "pidfd_spawn", "pidfd_spawnp"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

static void read_table(const struct module *module, const struct elf_section *table, struct linkage *linkage)
{
    Elf_Data *data = elf_getdata(table->handle, NULL);
    GElf_Sym symbol;
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(module->elf[MODULE_FOR_FINDER], table->header.sh_link, symbol.st_name);
        if (!name)
            continue;
        if (symbol.st_shndx == SHN_UNDEF) {
            /* judder's probe refers weakly to dlopen, only to keep itself loaded. */
            linkage->may_bring_code |= GELF_ST_BIND(symbol.st_info) != STB_WEAK && brings_code(name);
        } else if (!strcmp(name, "_dl_debug_state")) {
            linkage->loader_hook = symbol.st_value;
            linkage->is_loader |= table->header.sh_type == SHT_DYNSYM;
        } else if (!strcmp(name, "_r_debug")) {
            linkage->loader_state = symbol.st_value;
        } else if (!strcmp(name, "exit")) {
            linkage->exit_function = symbol.st_value;
        } else if (!strcmp(name, "execve") && !module->is_program) {
            linkage->exec_function = symbol.st_value;
        } else if (!strcmp(name, "__vdso_clock_gettime")) {
            linkage->clock_function = symbol.st_value;
        } else if (!strcmp(name, "__lsan_do_leak_check")) {
            linkage->has_leak_checker = true;
        } else if (module->is_program) {
            /* It is static, or wraps these as a sanitizer does. */
            linkage->may_bring_code |= brings_code(name);
        }
    }
}

struct linkage linkage_read(const struct module *module)
{
    if (!module_is_readable(module))
        return (struct linkage){.may_bring_code = module->kind != MODULE_JIT};
    struct linkage linkage = {0};
    bool has_full_table = false;
    for (struct elf_section section = {0}; elf_file_next_section(module->elf[MODULE_FOR_FINDER], &section);) {
        bool is_full_table = section.header.sh_type == SHT_SYMTAB;
        has_full_table |= is_full_table;
        if (section.header.sh_type == SHT_DYNSYM || (is_full_table && module->is_static))
            read_table(module, &section, &linkage);
        linkage.is_go |= !strcmp(section.name, ".go.buildinfo");
    }
    /* Go makes its own system calls. */
    linkage.may_bring_code |= linkage.is_go;
    linkage.may_bring_code |= module->is_static && !has_full_table && !linkage.is_loader;
    return linkage;
}

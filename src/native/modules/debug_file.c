#include "symbols/debug_file.h"

#include "symbols/debuginfod.h"
#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_BUILD_ID_BYTES = 64
};

static const char system_folder[] = "/usr/lib/debug";

struct search {
    const struct process_root *root;
    const struct debug_options *options;
    const void *build_id;
    ssize_t build_id_bytes;
    GElf_Word checksum; /* used when there is no build id */
    struct debug_file found;
};

static bool has_build_id(const struct search *search)
{
    return search->build_id_bytes > 1 && search->build_id_bytes <= MAX_BUILD_ID_BYTES;
}

static bool is_wanted(const struct search *search, Elf *elf)
{
    struct elf_section section;
    /* A link may have the module's own name, and so lead back to the stripped file. */
    if (!elf_file_find_section(elf, ".symtab", &section) &&
        !elf_file_find_dwarf_section(elf, "info", &section) &&
        !elf_file_find_dwarf_section(elf, "str", &section))
        return false;
    if (has_build_id(search)) {
        const void *build_id;
        return dwelf_elf_gnu_build_id(elf, &build_id) == search->build_id_bytes &&
               !memcmp(build_id, search->build_id, (size_t)search->build_id_bytes);
    }
    size_t bytes;
    const char *image = elf_rawfile(elf, &bytes);
    return crc32_z(0, (const Bytef *)image, bytes) == search->checksum;
}

static void try_descriptor(struct search *search, int fd, const char *path)
{
    if (fd < 0)
        return;
    Elf *elf = elf_file_map(fd);
    close(fd);
    if (elf && is_wanted(search, elf))
        search->found = (struct debug_file){elf, string_copy(path)};
    else
        elf_end(elf);
}

/* Frees the path. */
static void try_path(struct search *search, char *path)
{
    if (!search->found.elf && search->root)
        try_descriptor(search, process_root_open(search->root, path, 0), path);
    if (!search->found.elf)
        try_descriptor(search, process_root_open(NULL, path, 0), path);
    free(path);
}

/* Frees the path. */
static void try_debug_folders(struct search *search, char *path)
{
    if (search->options->folder)
        try_path(search, string_format("%s/%s", search->options->folder, path));
    try_path(search, string_format("%s/%s", system_folder, path));
    free(path);
}

static void try_build_id(struct search *search)
{
    if (!has_build_id(search))
        return;
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    for (ssize_t i = 0; i < search->build_id_bytes; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)search->build_id)[i]);
    try_debug_folders(search, string_format(".build-id/%.2s/%s.debug", hex, hex + 2));
}

static void try_debuginfod(struct search *search)
{
    if (search->found.elf || !search->options->debuginfod || !has_build_id(search))
        return;
    char *path = NULL;
    int fd = debuginfod_fetch(search->build_id, (size_t)search->build_id_bytes, &path);
    try_descriptor(search, fd, path ? path : "");
    free(path);
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) : 0;
}

struct debug_file debug_file_find(const struct module *module, Elf *elf, const struct debug_options *options)
{
    struct search search = {.root = module->root, .options = options};
    search.build_id_bytes = dwelf_elf_gnu_build_id(elf, &search.build_id);
    try_build_id(&search);

    const char *link = dwelf_elf_gnu_debuglink(elf, &search.checksum);
    if (link) {
        int length = folder_length(module->path);
        try_path(&search, string_format("%.*s/%s", length, module->path, link));
        try_path(&search, string_format("%.*s/.debug/%s", length, module->path, link));
        try_debug_folders(&search, string_format("%.*s/%s", length, module->path, link));
        try_debug_folders(&search, string_copy(link));
    }
    try_debuginfod(&search);
    return search.found;
}

struct debug_file debug_file_find_shared(const struct module *module, Dwarf *dwarf, const char *dwarf_path,
                                         const struct debug_options *options)
{
    struct search search = {.root = module->root, .options = options};
    const char *link;
    search.build_id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &search.build_id);
    if (!has_build_id(&search))
        return search.found;
    try_build_id(&search);
    try_path(&search, link[0] == '/' ? string_copy(link)
                                     : string_format("%.*s/%s", folder_length(dwarf_path), dwarf_path, link));
    try_debuginfod(&search);
    return search.found;
}

void debug_file_close(struct debug_file *file)
{
    elf_end(file->elf);
    free(file->path);
    *file = (struct debug_file){0};
}

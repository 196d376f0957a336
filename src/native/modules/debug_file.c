#include "native/modules/debug_file.h"

#include "native/modules/debuginfod.h"
#include "native/modules/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_BUILD_ID_BYTES = 64,
    MAX_UNPACKED_BYTES = 256 << 20,
    UNPACKING_STEP_BYTES = 64 << 10,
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

bool elf_has_symbols(Elf *elf)
{
    struct elf_section section;
    return elf_file_find_section(elf, ".symtab", &section) ||
           elf_file_find_dwarf_section(elf, "info", &section);
}

static bool is_wanted(const struct search *search, Elf *elf)
{
    struct elf_section section;
    /* A link may have the module's own name, and so lead back to the stripped file. */
    if (!elf_has_symbols(elf) && !elf_file_find_dwarf_section(elf, "str", &section))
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
        search->found = (struct debug_file){.elf = elf, .path = string_copy(path)};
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

static char *spell_build_id(const struct search *search)
{
    char hex[2 * MAX_BUILD_ID_BYTES + 1] = "";
    for (ssize_t i = 0; has_build_id(search) && i < search->build_id_bytes; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)search->build_id)[i]);
    return string_copy(hex);
}

char *build_id_text(Elf *elf)
{
    struct search search = {0};
    search.build_id_bytes = dwelf_elf_gnu_build_id(elf, &search.build_id);
    return spell_build_id(&search);
}

static void try_build_id(struct search *search)
{
    char *hex = spell_build_id(search);
    for (size_t i = 0; *hex && i < search->options->file_count; i++)
        try_path(search, string_copy(search->options->files[i]));
    if (*hex)
        try_debug_folders(search, string_format(".build-id/%.2s/%s.debug", hex, hex + 2));
    free(hex);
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

/* Fedora and Android strip files down to this: an xz-compressed ELF file with the functions that are not
 * exported. */
static struct debug_file unpack_symbols(const struct module *module, Elf *elf)
{
    struct elf_section section;
    Elf_Data *packed =
        elf_file_find_section(elf, ".gnu_debugdata", &section) ? elf_rawdata(section.handle, NULL) : NULL;
    if (!packed || !packed->d_buf)
        return (struct debug_file){0};
    lzma_stream stream = {.next_in = packed->d_buf, .avail_in = packed->d_size};
    byte_array image = {0};
    lzma_ret rc = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    while (rc == LZMA_OK && image.count < MAX_UNPACKED_BYTES) {
        array_reserve(&image, image.count + UNPACKING_STEP_BYTES);
        stream.next_out = image.items + image.count;
        stream.avail_out = UNPACKING_STEP_BYTES;
        rc = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    lzma_end(&stream);
    Elf *symbols = rc == LZMA_STREAM_END ? elf_file_in_memory(image.items, image.count) : NULL;
    if (!symbols)
        array_free(&image);
    return (struct debug_file){symbols, symbols ? string_copy(module->path) : NULL, image.items};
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
    return search.found.elf ? search.found : unpack_symbols(module, elf);
}

char *debug_file_find_path(const char *build_id, const char *path, const struct debug_options *options)
{
    uint8_t bytes[MAX_BUILD_ID_BYTES];
    struct search search = {.options = options, .build_id = bytes};
    for (const char *at = build_id; at[0] && at[1] && search.build_id_bytes < MAX_BUILD_ID_BYTES; at += 2)
        bytes[search.build_id_bytes++] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    if (!has_build_id(&search))
        return NULL;
    try_build_id(&search);
    /* The link went with the file, so these are the names that it has as a rule. */
    try_path(&search, string_format("%s.debug", path));
    try_debug_folders(&search, string_format("%s.debug", path));
    try_debug_folders(&search, string_format("%s.debug", basename(path)));
    try_debuginfod(&search);
    char *found = search.found.path;
    search.found.path = NULL;
    debug_file_close(&search.found);
    return found;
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
    free(file->unpacked);
    *file = (struct debug_file){0};
}

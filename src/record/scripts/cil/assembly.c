#include "record/scripts/cil/assembly.h"

#include "native/modules/mapping.h"

#include <unistd.h>
#include <zlib.h>

enum {
    AT_PE_HEADER = 0x3c,
    PE_SIGNATURE = 0x4550,
    OPTIONAL_HEADER = 24,
    PE32_PLUS = 0x20b,
    SECTION_BYTES = 40,
    MAX_SECTIONS = 32,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    DEBUG_ENTRY_BYTES = 28,
    MAX_DEBUG_ENTRIES = 16,
    DEBUG_CODE_VIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    MODULE_NAME = 1,
    MODULE_ID = 2,
};

struct pe_file {
    struct image image;
    struct assembly_place place;
    uint64_t header;
};

static uint64_t locate(struct pe_file *pe, uint64_t address)
{
    if (pe->place.is_mapped)
        return pe->place.base + address;
    struct image *image = &pe->image;
    uint64_t count = image_number(image, pe->header + 6, 2);
    uint64_t section = pe->header + OPTIONAL_HEADER + image_number(image, pe->header + 20, 2);
    for (size_t i = 0; i < MIN(count, MAX_SECTIONS); i++, section += SECTION_BYTES) {
        uint64_t offset = address - image_number(image, section + 12, 4);
        if (offset < image_number(image, section + 16, 4))
            return pe->place.base + image_number(image, section + 20, 4) + offset;
    }
    return 0;
}

static uint64_t directory(struct pe_file *pe, size_t index, uint64_t *length)
{
    uint64_t optional = pe->header + OPTIONAL_HEADER;
    uint64_t entry = optional + (image_number(&pe->image, optional, 2) == PE32_PLUS ? 112 : 96) + 8 * index;
    *length = image_number(&pe->image, entry + 4, 4);
    return locate(pe, image_number(&pe->image, entry, 4));
}

/* Gives 0 if there is none. */
static uint64_t debug_data(struct pe_file *pe, uint32_t type, uint64_t *length)
{
    uint64_t bytes, entry = directory(pe, DIRECTORY_DEBUG, &bytes);
    for (size_t i = 0; i < MIN(bytes / DEBUG_ENTRY_BYTES, MAX_DEBUG_ENTRIES);
         i++, entry += DEBUG_ENTRY_BYTES) {
        *length = image_number(&pe->image, entry + 16, 4);
        if (image_number(&pe->image, entry + 12, 4) == type)
            return locate(pe, image_number(&pe->image, entry + 20, 4));
    }
    return 0;
}

struct symbol_search {
    struct symbol_file *symbols;
    const struct process_root *root;
    size_t budget_bytes;
    const struct symbol_format *format;
    uint8_t id[GUID_BYTES];
};

static void try_bytes(struct symbol_search *search, bool are_read)
{
    if (are_read && search->format->open(search->symbols, search->id))
        search->symbols->format = search->format;
    else
        array_free(&search->symbols->bytes);
}

/* Frees the path. */
static void try_file(struct symbol_search *search, char *path)
{
    int fd = search->symbols->format || *path != '/' ? -1 : process_root_open(search->root, path, 0);
    free(path);
    if (fd < 0)
        return;
    struct stat status;
    byte_array *bytes = &search->symbols->bytes;
    if (!fstat(fd, &status) && (size_t)status.st_size <= search->budget_bytes) {
        array_extend(bytes, (size_t)status.st_size);
        try_bytes(search, read(fd, bytes->items, bytes->count) == status.st_size);
    }
    close(fd);
}

/* A signature and the PDB's size come before its deflated bytes. */
static void try_embedded(struct symbol_search *search, struct pe_file *pe)
{
    uint64_t length = 0, data = debug_data(pe, DEBUG_EMBEDDED_PDB, &length);
    uint64_t size = data ? image_number(&pe->image, data + 4, 4) : 0;
    if (!size || length <= 8 || MAX(size, length) > search->budget_bytes)
        return;
    uint8_t *deflated = memory_zeroed(length - 8, 1);
    byte_array *bytes = &search->symbols->bytes;
    array_extend(bytes, size);
    z_stream stream = {
        .next_in = deflated, .avail_in = length - 8, .next_out = bytes->items, .avail_out = size};
    try_bytes(search, remote_bytes(pe->image.memory->tid, data + 8, deflated, length - 8) &&
                          inflateInit2(&stream, -MAX_WBITS) == Z_OK &&
                          inflate(&stream, Z_FINISH) == Z_STREAM_END);
    inflateEnd(&stream);
    free(deflated);
}

/* A new string, which is empty if no file lies there. */
static char *mapped_path(pid_t tid, uint64_t address)
{
    struct mapping_list list;
    char *path = NULL;
    mapping_list_read(tid, &list);
    array_each (mapping, &list.all)
        if (!path && address - mapping->start < mapping->length)
            path = mapping_file_path(mapping);
    mapping_list_free(&list);
    return path ?: string_copy("");
}

static void find_symbols(struct assembly *assembly, struct pe_file *pe, struct symbol_search *search)
{
    char *path = mapped_path(pe->image.memory->tid, assembly->metadata.strings);
    uint64_t length, code_view = debug_data(pe, DEBUG_CODE_VIEW, &length);
    if (code_view && image_read(&pe->image, code_view + 4, search->id, GUID_BYTES)) {
        char built[PATH_MAX];
        image_text(&pe->image, code_view + 24, built, sizeof built);
        const char *windows_name = strrchr(built, '\\');
        search->format = &portable_pdb_format;
        try_embedded(search, pe);
        try_file(search, string_format("%.*s%s", (int)(basename(path) - path), path,
                                       windows_name ? windows_name + 1 : basename(built)));
        try_file(search, string_copy(built));
    }
    search->format = &mdb_format;
    memcpy(search->id, assembly->build_id, GUID_BYTES);
    try_file(search, string_format("%s.mdb", path));
    free(path);
}

static bool comes_with_runtime(const char *name)
{
    static const char *const prefixes[] = {"System.", "Microsoft.", "Mono.", "mscorlib.", "netstandard."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

static bool read_build_id(const struct metadata *metadata, struct image *image, uint8_t id[GUID_BYTES])
{
    uint64_t index = metadata_cell(metadata, image, TABLE_MODULE, 1, MODULE_ID);
    return image_read(image, metadata->guids + (index - 1) * GUID_BYTES, id, GUID_BYTES);
}

struct assembly *assembly_open(struct memory_blocks *memory, struct assembly_place place,
                               const struct process_root *root, size_t *budget_bytes)
{
    struct pe_file pe = {{.memory = memory}, .place = place};
    struct image *image = &pe.image;
    pe.header = place.base + image_number(image, place.base + AT_PE_HEADER, 4);
    if (image_number(image, pe.header, 4) != PE_SIGNATURE)
        return NULL;
    struct assembly *assembly = memory_zeroed(1, sizeof *assembly);
    struct metadata *metadata = &assembly->metadata;
    uint64_t length, cli_header = directory(&pe, DIRECTORY_CLI, &length);
    if (!metadata_open(metadata, image, locate(&pe, image_number(image, cli_header + 8, 4))) ||
        !read_build_id(metadata, image, assembly->build_id)) {
        free(assembly);
        return NULL;
    }
    assembly->place = place;
    image_text(image, metadata->strings + metadata_cell(metadata, image, TABLE_MODULE, 1, MODULE_NAME),
               assembly->name, sizeof assembly->name);
    assembly->is_system = comes_with_runtime(assembly->name);
    if (!assembly->is_system)
        find_symbols(assembly, &pe,
                     &(struct symbol_search){&assembly->symbols, root, .budget_bytes = *budget_bytes});
    *budget_bytes -= assembly->symbols.bytes.count;
    return assembly;
}

void assembly_free(struct assembly *assembly)
{
    array_free(&assembly->symbols.bytes);
    free(assembly);
}

bool assembly_is_loaded(const struct assembly *assembly, struct memory_blocks *memory)
{
    uint8_t id[GUID_BYTES];
    return read_build_id(&assembly->metadata, &(struct image){.memory = memory}, id) &&
           !memcmp(id, assembly->build_id, GUID_BYTES);
}

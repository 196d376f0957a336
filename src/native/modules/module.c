#include "native/modules/module.h"

#include "native/modules/elf_file.h"
#include "native/modules/mapped_file.h"
#include "native/modules/system_code.h"
#include "os/memory_file.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <xxhash.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    MAX_COPY_BYTES = 8 << 20, /* copying holds up the thread that drains samples */
    FINGERPRINT_BYTES = 1024,
};

struct module *module_new(enum module_kind kind, const char *path, const struct process_root *root)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    module->kind = kind;
    module->path = string_copy(path);
    const char *slash = strrchr(module->path, '/');
    module->name = slash ? slash + 1 : module->path;
    module->is_system = is_system_library(path);
    module->root = root;
    pthread_mutex_init(&module->unwinders_lock, NULL);
    return module;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    for (size_t user = 0; user < MODULE_USER_COUNT; user++)
        elf_end(module->elf[user]);
    elf_end(module->original);
    pe_mapping_close(module->pe);
    free(module->loaded_image);
    perf_map_free(module->perf_map);
    script_places_free(module->places);
    array_free(&module->segments);
    free(module->path);
    free(module);
}

struct linkage {
    bool has_interpreter, has_soname, needs_libraries, marked_pie;
};

static void read_dynamic_segment(Elf *elf, const GElf_Phdr *segment, struct linkage *linkage)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        linkage->has_soname |= entry.d_tag == DT_SONAME;
        linkage->needs_libraries |= entry.d_tag == DT_NEEDED;
        linkage->marked_pie |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);
    }
}

static bool names_musl(Elf *elf, const GElf_Phdr *interpreter)
{
    Elf_Data *path =
        elf_getdata_rawchunk(elf, (int64_t)interpreter->p_offset, interpreter->p_filesz, ELF_T_BYTE);
    return path && path->d_buf && memmem(path->d_buf, path->d_size, "/ld-musl-", strlen("/ld-musl-"));
}

static void add_segment(struct module *module, const GElf_Phdr *segment)
{
    uint64_t in_file = module->image_bytes - MIN(segment->p_offset, module->image_bytes);
    array_push(&module->segments, (struct module_segment){.address = segment->p_vaddr,
                                                          .memory_bytes = segment->p_memsz,
                                                          .file_offset = segment->p_offset,
                                                          .file_bytes = MIN(segment->p_filesz, in_file),
                                                          .executable = segment->p_flags & PF_X,
                                                          .writable = segment->p_flags & PF_W});
}

static bool read_headers(struct module *module, Elf *elf)
{
    GElf_Ehdr header;
    size_t segment_count;
    if (!elf || !gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &segment_count))
        return false;
    elf_rawfile(elf, &module->image_bytes);

    struct linkage linkage = {0};
    GElf_Phdr segment;
    for (size_t i = 0; i < segment_count && gelf_getphdr(elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            add_segment(module, &segment);
        else if (segment.p_type == PT_DYNAMIC)
            read_dynamic_segment(elf, &segment, &linkage);
        else if (segment.p_type == PT_INTERP)
            module->is_loaded_by_musl = names_musl(elf, &segment);
        linkage.has_interpreter |= segment.p_type == PT_INTERP;
    }
    module->entry_point = header.e_entry;
    module->is_x86_64 = header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64;
    /* Older linkers do not mark a PIE, and libc has an interpreter although it is a library. */
    module->is_program =
        header.e_type == ET_EXEC || linkage.marked_pie || (linkage.has_interpreter && !linkage.has_soname);
    module->is_static = module->is_program && !linkage.needs_libraries;
    module->is_system &= !module->is_program;
    return module->segments.count;
}

/* The start of a file holds its build id, and the end its section headers. */
static uint64_t fingerprint(const uint8_t *image, size_t image_bytes)
{
    size_t bytes = MIN(image_bytes, FINGERPRINT_BYTES);
    return XXH3_64bits_withSeed(image + image_bytes - bytes, bytes, XXH3_64bits(image, bytes));
}

static struct module *finish(struct module *module, bool has_headers, const void *header)
{
    bool complete = has_headers;
    for (size_t user = 0; user < MODULE_USER_COUNT; user++)
        complete &= module->elf[user] != NULL;
    if (!complete) {
        module_free(module);
        return NULL;
    }
    if (!module->pe)
        module->image = (const uint8_t *)elf_rawfile(module->elf[0], &module->image_bytes);
    module->fingerprint = fingerprint(module->image, module->image_bytes);
    memcpy(module->header, header ? header : module->image, MIN(module->image_bytes, sizeof module->header));
    module->header_hash = wire_header_hash(module->header);
    module->go = go_table_find(module, module->elf[0]);
    return module;
}

static int copy_to_memory(int fd, size_t bytes)
{
    struct rlimit limit; /* it applies to memory files too, and passing it raises SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) || bytes > limit.rlim_cur)
        return -1;
    int copy = memfd_create("judder-module", MFD_CLOEXEC);
    for (off_t done = 0; copy >= 0 && (size_t)done < bytes;) {
        if (sendfile(copy, fd, &done, bytes - (size_t)done) <= 0) {
            close(copy);
            return -1;
        }
    }
    return copy;
}

static struct module *from_pe(struct module *module, struct pe_mapping *mapping)
{
    const struct pe_file *pe = &mapping->file;
    module->kind = MODULE_PE;
    module->pe = mapping;
    module->image = pe->bytes;
    module->image_bytes = pe->length;
    module->is_x86_64 = true;
    module->is_program = !pe->is_library;
    module->is_system = pe->is_wines || (pe->is_library && is_windows_library(module->path));
    array_each (section, &pe->sections)
        array_push(&module->segments,
                   (struct module_segment){pe->base + section->address, section->memory_bytes,
                                           section->file_offset, section->file_bytes, section->executable,
                                           section->writable});
    for (size_t user = 0; user < MODULE_USER_COUNT; user++)
        module->elf[user] = elf_file_in_memory(mapping->elf_image, mapping->elf_bytes);
    return finish(module, true, NULL);
}

struct module *module_from_file(int fd, const char *path, const struct process_root *root,
                                size_t *copy_budget_bytes)
{
    struct module *module = module_new(MODULE_ELF, path, root);
    struct stat file = {0};
    module->written_ns = fstat(fd, &file) ? INT64_MAX : mapped_file_written_ns(&file);
    module->device = file.st_dev;
    struct pe_mapping *pe = pe_mapping_open(fd);
    if (pe)
        return from_pe(module, pe);

    Elf *first_look = elf_file_map(fd);
    bool has_headers = read_headers(module, first_look);
    int copy = -1;
    if (has_headers && !module->is_system && !module->is_program &&
        module->image_bytes <= MIN(*copy_budget_bytes, MAX_COPY_BYTES))
        copy = copy_to_memory(fd, module->image_bytes);
    for (size_t user = 0; has_headers && user < MODULE_USER_COUNT; user++)
        module->elf[user] = elf_file_map(copy >= 0 ? copy : fd);
    if (copy >= 0) {
        module->is_copy = true;
        *copy_budget_bytes -= module->image_bytes;
        module->original = first_look;
        close(copy);
    } else {
        elf_end(first_look);
    }
    return finish(module, has_headers, NULL);
}

struct module *module_from_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct module *module = module_new(MODULE_ELF, "[vdso]", NULL);
    for (size_t user = 0; user < MODULE_USER_COUNT; user++)
        module->elf[user] = elf_file_in_memory(header, bytes);
    module->is_copy = true;
    return finish(module, read_headers(module, module->elf[0]), NULL);
}

struct module *module_from_loaded_image(byte_array image, const void *header, const char *path,
                                        const struct process_root *root)
{
    struct module *module = module_new(MODULE_ELF, path, root);
    module->loaded_image = image.items;
    module->is_copy = true;
    for (size_t user = 0; image.count && user < MODULE_USER_COUNT; user++)
        module->elf[user] = elf_file_in_memory(image.items, image.count);
    return finish(module, read_headers(module, module->elf[0]), header);
}

static bool is_unchanged(const struct module *module, const uint8_t *mapped)
{
    uintptr_t last_page = (uintptr_t)(mapped + module->image_bytes - 1) & -(uintptr_t)getpagesize();
    if (madvise((void *)last_page, 1, MADV_POPULATE_READ) && errno == EFAULT)
        return false;
    return fingerprint(mapped, module->image_bytes) == module->fingerprint;
}

bool module_is_readable(const struct module *module)
{
    return (module->kind == MODULE_ELF || module->kind == MODULE_PE) &&
           (module->is_copy ? !module->is_disowned : is_unchanged(module, module->image));
}

/* A hot reload may cut the file at any moment, so let the kernel do the reading. */
static bool original_is_unchanged(const struct module *module)
{
    const uint8_t *mapped = (const uint8_t *)elf_rawfile(module->original, NULL);
    int memory = memory_file_open(PROCFS_SELF);
    if (memory < 0)
        return is_unchanged(module, mapped);
    size_t bytes = MIN(module->image_bytes, FINGERPRINT_BYTES);
    const size_t ends[] = {0, module->image_bytes - bytes};
    bool is_same = true;
    for (size_t i = 0; is_same && i < COUNT_OF(ends); i++) {
        uint8_t now[FINGERPRINT_BYTES];
        is_same = memory_file_read(memory, (uintptr_t)(mapped + ends[i]), now, bytes) &&
                  !memcmp(now, module->image + ends[i], bytes);
    }
    memory_file_close(memory);
    return is_same;
}

bool module_holds_file(const struct module *module)
{
    return module->original ? original_is_unchanged(module) : !module->is_copy && module_is_readable(module);
}

Elf *module_borrow_elf(const struct module *module)
{
    pthread_mutex_lock((pthread_mutex_t *)&module->unwinders_lock);
    return module->elf[MODULE_FOR_UNWINDER];
}

void module_return_elf(const struct module *module)
{
    pthread_mutex_unlock((pthread_mutex_t *)&module->unwinders_lock);
}

const struct module_segment *module_segment_at(const struct module *module, uint64_t address)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const struct module_segment *segment = &module->segments.items[i];
        if (address - segment->address < segment->memory_bytes)
            return segment;
    }
    return NULL;
}

const uint8_t *module_bytes_at(const struct module *module, uint64_t address, size_t *available)
{
    *available = 0;
    const struct module_segment *segment = module_segment_at(module, address);
    if (!segment || address - segment->address >= segment->file_bytes)
        return NULL;
    uint64_t offset = segment->file_offset + (address - segment->address);
    if (offset >= module->image_bytes || !module_is_readable(module))
        return NULL;
    *available = MIN(segment->file_bytes - (address - segment->address), module->image_bytes - offset);
    return module->image + offset;
}

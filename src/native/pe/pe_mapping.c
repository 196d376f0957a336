#include "native/pe/pe_mapping.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LISTED = 24
};

struct elf_front {
    Elf64_Ehdr header;
    Elf64_Shdr sections[MAX_LISTED];
    char names[MAX_LISTED][sizeof((struct pe_section){0}).name];
};

static void list_section(struct elf_front *front, const char *name, Elf64_Shdr section)
{
    size_t number = front->header.e_shnum++;
    section.sh_name = (Elf64_Word)(number * sizeof *front->names);
    snprintf(front->names[number], sizeof *front->names, "%s", name);
    front->sections[number] = section;
}

static void write_front(struct elf_front *front, const struct pe_file *pe, size_t file_at)
{
    front->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct elf_front, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 1,
        .e_shstrndx = 1,
    };
    list_section(front, ".shstrtab",
                 (Elf64_Shdr){.sh_type = SHT_STRTAB,
                              .sh_offset = offsetof(struct elf_front, names),
                              .sh_size = sizeof front->names});
    array_each (section, &pe->sections) {
        /* .pdata tells all that .debug_frame does. */
        bool is_dwarf = !strncmp(section->name, ".debug_", strlen(".debug_")) &&
                        strcmp(section->name, ".debug_frame") != 0;
        if ((is_dwarf || !strcmp(section->name, ".text")) && front->header.e_shnum < MAX_LISTED)
            list_section(front, section->name,
                         (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                                      .sh_offset = file_at + section->file_offset,
                                      .sh_size = section->file_bytes});
    }
}

struct pe_mapping *pe_mapping_open(int fd)
{
    char magic[2];
    struct stat file;
    if (pread(fd, magic, sizeof magic, 0) != sizeof magic || memcmp(magic, "MZ", sizeof magic) != 0 ||
        fstat(fd, &file))
        return NULL;
    size_t length = (size_t)file.st_size, file_at = roundup(sizeof(struct elf_front), (size_t)getpagesize());
    uint8_t *image = mmap(NULL, file_at + length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return NULL;
    struct pe_mapping *mapping = memory_zeroed(1, sizeof *mapping);
    *mapping = (struct pe_mapping){.elf_image = image, .elf_bytes = file_at + length};
    if (mprotect(image, file_at, PROT_READ | PROT_WRITE) ||
        mmap(image + file_at, length, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED ||
        !pe_file_read(&mapping->file, image + file_at, length)) {
        pe_mapping_close(mapping);
        return NULL;
    }
    write_front((struct elf_front *)image, &mapping->file, file_at);
    return mapping;
}

void pe_mapping_close(struct pe_mapping *mapping)
{
    if (!mapping)
        return;
    pe_file_free(&mapping->file);
    munmap(mapping->elf_image, mapping->elf_bytes);
    free(mapping);
}

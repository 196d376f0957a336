#include "native/modules/loaded_image.h"

#include "native/modules/rebuilt_sections.h"
#include "os/memory_file.h"

#include <elf.h>

static bool covers(const struct mapping *line, const struct mapping *mapping)
{
    return !mapping->length ||
           (mapping->start < line->start + line->length && line->start < mapping->start + mapping->length);
}

enum image_finding loaded_image_find(int memory, const struct mapping_list *list,
                                     const struct mapping *mapping, struct loaded_header *out)
{
    const struct mapping *first = NULL;
    bool is_mapped = false;
    array_each (line, &list->all) {
        if (!mappings_share_file(line, mapping))
            continue;
        is_mapped |= covers(line, mapping);
        if (!first && !line->file_offset)
            first = line;
    }
    if (!is_mapped || (first && !memory_file_read(memory, first->start, out->bytes, sizeof out->bytes)))
        return IMAGE_MISSING;
    if (!first || memcmp(out->bytes, ELFMAG, SELFMAG) != 0)
        return IMAGE_NOT_ELF;
    out->address = first->start;
    return IMAGE_FOUND;
}

/* How much of the file its segments take, or 0 if that is too much or the headers are not understood. */
static size_t loaded_bytes(const struct loaded_header *page, size_t most_bytes)
{
    Elf64_Ehdr header;
    memcpy(&header, page->bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phoff > sizeof page->bytes ||
        header.e_phnum > (sizeof page->bytes - header.e_phoff) / sizeof(Elf64_Phdr))
        return 0;
    size_t bytes = sizeof page->bytes;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, page->bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_offset > most_bytes || segment.p_filesz > most_bytes - segment.p_offset)
            return 0;
        bytes = MAX(bytes, segment.p_offset + segment.p_filesz);
    }
    return bytes <= most_bytes ? bytes : 0;
}

byte_array loaded_image_copy(int memory, const struct mapping_list *list, const struct mapping *mapping,
                             const struct loaded_header *header, size_t most_bytes)
{
    byte_array image = {0};
    size_t bytes = loaded_bytes(header, most_bytes);
    if (!bytes)
        return image;
    array_extend(&image, bytes);
    /* Segments may share a page of the file. Only the last ones are written to, so the first one wins. */
    for (size_t i = list->all.count; i--;) {
        const struct mapping *line = &list->all.items[i];
        if (mappings_share_file(line, mapping) && line->file_offset < bytes)
            memory_file_read(memory, line->start, image.items + line->file_offset,
                             MIN(line->length, bytes - line->file_offset));
    }
    /* It may have been unloaded meanwhile. The header was copied last. */
    if (memcmp(image.items, header->bytes, sizeof header->bytes) != 0 ||
        !rebuild_sections(&image, header->address))
        array_free(&image);
    return image;
}

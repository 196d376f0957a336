#include "native/modules/mapping.h"

#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char deleted_mark[] = " (deleted)";

bool mapping_is_anonymous(const struct mapping *mapping)
{
    static const char *const prefixes[] = {"//anon",    "[anon",          "[heap]", "[stack",
                                           "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(mapping->path, prefixes[i], strlen(prefixes[i])))
            return true;
    return !mapping->path[0];
}

bool mapping_is_deleted(const struct mapping *mapping)
{
    size_t length = strlen(mapping->path), mark_length = strlen(deleted_mark);
    return length > mark_length && !strcmp(mapping->path + length - mark_length, deleted_mark);
}

bool mappings_share_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode && a->inode == b->inode && a->device_major == b->device_major &&
           a->device_minor == b->device_minor;
}

char *mapping_file_path(const struct mapping *mapping)
{
    char *path = string_copy(mapping->path);
    if (mapping_is_deleted(mapping))
        path[strlen(path) - strlen(deleted_mark)] = '\0';
    return path;
}

bool mapping_parse_file(const char *text, struct mapping *out)
{
    char *at;
    out->device_major = (uint32_t)strtoul(text, &at, 16);
    if (*at != ':')
        return false;
    out->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
    out->inode = strtoull(at, &at, 10);
    out->path = at + strspn(at, " ");
    return true;
}

static bool parse_line(char *line, struct mapping *out)
{
    char *at = line;
    *out = (struct mapping){.start = strtoull(at, &at, 16)};
    if (*at != '-')
        return false;
    out->length = strtoull(at + 1, &at, 16) - out->start;
    if (strlen(at) < strlen(" r-xp "))
        return false;
    out->is_data = at[3] != 'x';
    out->file_offset = strtoull(at + strlen(" r-xp "), &at, 16);
    return mapping_parse_file(at, out);
}

bool mapping_parse_executable(char *line, struct mapping *out)
{
    return parse_line(line, out) && !out->is_data;
}

int mapping_list_read(pid_t task, struct mapping_list *out)
{
    *out = (struct mapping_list){0};
    int fd = task ? procfs_open(task, task, "maps", O_RDONLY) : -ESRCH;
    if (fd < 0)
        return fd;
    FILE *maps = memory_require(fdopen(fd, "r"));
    bool has_text = getdelim(&out->text, &(size_t){0}, '\0', maps) > 0;
    fclose(maps);
    struct mapping mapping;
    for (char *rest = has_text ? out->text : NULL; rest;)
        if (parse_line(strsep(&rest, "\n"), &mapping))
            array_push(&out->all, mapping);
    return has_text ? 0 : -ESRCH;
}

void mapping_list_free(struct mapping_list *list)
{
    array_free(&list->all);
    free(list->text);
    list->text = NULL;
}

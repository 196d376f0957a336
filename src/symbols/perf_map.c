#include "symbols/perf_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_ENTRIES = 4 << 20,
    MAX_LINE_BYTES = 64 * 1024,
    MAX_UNINDEXED = 4096, /* sorting again for each new line would take quadratic time */
};

static bool parse_field(char **text, uint64_t *out)
{
    char *start = *text + strspn(*text, " \t");
    *out = strtoull(start, text, 16);
    return isxdigit((unsigned char)*start) && (**text == ' ' || **text == '\t');
}

static void parse_line(struct perf_map *map, char *line)
{
    uint64_t start, size;
    if (map->entries.count >= MAX_ENTRIES || !parse_field(&line, &start) || !parse_field(&line, &size))
        return;
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    if (length && start + size > start)
        array_push(&map->entries,
                   (struct perf_map_entry){start, start + size, intern_bytes(&map->names, line, length)});
}

static void read_lines(struct perf_map *map, int fd, off_t end)
{
    char *buffer = memory_resize(NULL, MAX_LINE_BYTES + 1, 1);
    bool inside_long_line = false;
    while (map->parsed_bytes < end) {
        ssize_t got =
            pread(fd, buffer, (size_t)MIN(MAX_LINE_BYTES, end - map->parsed_bytes), map->parsed_bytes);
        if (got <= 0)
            break;
        buffer[got] = '\0';
        char *line = buffer;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(buffer + got - line)));
             line = newline + 1) {
            *newline = '\0';
            if (!inside_long_line)
                parse_line(map, line);
            inside_long_line = false;
        }
        if (line == buffer && got < MAX_LINE_BYTES) {
            /* The last line may still be growing. Use it, and read it again next time: the later one wins. */
            if (!inside_long_line)
                parse_line(map, line);
            break;
        }
        inside_long_line = line == buffer;
        map->parsed_bytes += inside_long_line ? got : line - buffer;
    }
    free(buffer);
}

static void update_index(struct perf_map *map)
{
    if (map->entries.count - map->index.count <= MAX_UNINDEXED)
        return;
    for (size_t i = map->index.count; i < map->entries.count; i++)
        spans_add(&map->index, map->entries.items[i].start, map->entries.items[i].end, i);
    spans_sort(&map->index);
}

/* Anyone can make a file in /tmp, so take only the process's own. */
static bool is_trusted(const struct stat *file, const struct module *module)
{
    return file->st_uid == module->owner || file->st_uid == geteuid() || file->st_uid == 0;
}

void perf_map_refresh(struct perf_map *map, const struct module *module)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", module->inner_pid);
    int fd = process_root_open(module->root, path, O_NOFOLLOW);
    if (fd < 0)
        return;
    struct stat file;
    if (!fstat(fd, &file) && is_trusted(&file, module) &&
        (file.st_ino != map->inode || file.st_size != map->seen_bytes)) {
        if (file.st_ino != map->inode || file.st_size < map->seen_bytes)
            map->parsed_bytes = 0;
        map->inode = file.st_ino;
        map->seen_bytes = file.st_size;
        read_lines(map, fd, MIN(file.st_size, MAX_FILE_BYTES));
        update_index(map);
    }
    close(fd);
}

static const struct perf_map_entry *latest_entry(const struct perf_map *map, uint64_t address)
{
    for (size_t i = map->entries.count; i-- > map->index.count;)
        if (address >= map->entries.items[i].start && address < map->entries.items[i].end)
            return &map->entries.items[i];

    const struct span *latest = spans_find(&map->index, address);
    for (const struct span *span = latest; span; span = spans_find_earlier(&map->index, span, address))
        if (span->value > latest->value)
            latest = span;
    return latest ? &map->entries.items[latest->value] : NULL;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start)
{
    const struct perf_map_entry *entry = latest_entry(map, address);
    if (!entry)
        return NULL;
    *start = entry->start;
    return intern_text(&map->names, entry->name);
}

void perf_map_free(struct perf_map *map)
{
    array_free(&map->entries);
    array_free(&map->index);
    intern_free(&map->names);
}

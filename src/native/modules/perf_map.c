#include "native/modules/perf_map.h"

#include "base/intern.h"
#include "native/modules/file_time.h"
#include "os/procfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* A place with this bit holds an entry's number, and above that how many forks ago its map is. */
#define ENTRY_PLACE (UINT64_C(1) << 63)
#define DOUBTFUL_PLACE ENTRY_PLACE

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_ENTRIES = 4 << 20,
    MAX_LINE_BYTES = 64 * 1024,
    CELL_BYTES = 1024,
    LEVEL_BITS = 6, /* by which the cells of one level are larger than those of the one before */
    LEVELS = 9,
};

struct entry {
    uint64_t start, end;
    uint32_t name, look;
    uint32_t earlier[2]; /* the number of the entry before it in the cells of its first and its last byte */
};

/* A look that found lines, which were written between these times. */
struct look {
    int64_t after_ns, by_ns;
};

struct perf_map {
    const struct process_root *root;
    pid_t inner_pid; /* as the process knows itself */
    uid_t owner;
    int64_t started_ns; /* the process, at the earliest */
    struct perf_map *parent;
    int64_t forked_ns;

    pthread_mutex_t lock;        /* over the rest */
    ARRAY(struct entry) entries; /* in the file's order; they count from 1 */
    struct map latest_in_cell;   /* an entry is at the first level where it touches at most two cells */
    unsigned level_count;
    ARRAY(struct look) looks;
    struct intern names;
    int64_t looked_ns;
    ino_t inode;
    off_t seen_bytes, parsed_bytes;
    struct timespec changed;
    uint64_t tail_hash; /* of what has been parsed */
};

static int64_t start_of_process(pid_t pid)
{
    struct task_stat stat;
    struct timespec since_boot;
    if (!procfs_stat(pid, pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &since_boot))
        return INT64_MIN;
    int64_t age_s = since_boot.tv_sec - stat.fields[STAT_START_TIME] / sysconf(_SC_CLK_TCK);
    return monotonic_ns() - (age_s + 2) * SECOND_NS;
}

struct perf_map *perf_map_new(pid_t pid, const struct process_root *root, struct perf_map *parent)
{
    pid_t inner_pid = procfs_inner_tid(pid, pid);
    struct perf_map *map = memory_zeroed(1, sizeof *map);
    *map = (struct perf_map){.root = root,
                             .inner_pid = inner_pid ? inner_pid : pid,
                             .owner = (uid_t)procfs_status_number(pid, pid, "Uid", 10),
                             .started_ns = start_of_process(pid),
                             .parent = parent,
                             .forked_ns = monotonic_ns(),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    array_free(&map->entries);
    map_free(&map->latest_in_cell);
    array_free(&map->looks);
    intern_free(&map->names);
    free(map);
}

static uint64_t cell_of(uint64_t address, unsigned level)
{
    return (address / CELL_BYTES >> level * LEVEL_BITS) * LEVELS + level;
}

static void add_entry(struct perf_map *map, struct entry entry)
{
    unsigned level = 0;
    while (cell_of(entry.end - 1, level) - cell_of(entry.start, level) > LEVELS)
        if (++level == LEVELS)
            return;
    const uint64_t cells[] = {cell_of(entry.start, level), cell_of(entry.end - 1, level)};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        entry.earlier[i] = map_get(&map->latest_in_cell, cells[i]);
    array_push(&map->entries, entry);
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        map_put(&map->latest_in_cell, cells[i], (uint32_t)map->entries.count);
    map->level_count = MAX(map->level_count, level + 1);
}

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
        add_entry(map, (struct entry){start, start + size, intern_bytes(&map->names, line, length),
                                      .look = (uint32_t)map->looks.count - 1});
}

/* A last line that has no end yet is left for later: half a name would be a wrong one. */
static void read_lines(struct perf_map *map, int fd, off_t end)
{
    char *buffer = memory_resize(NULL, MAX_LINE_BYTES, 1);
    bool inside_long_line = false;
    while (map->parsed_bytes < end) {
        ssize_t got =
            pread(fd, buffer, (size_t)MIN(MAX_LINE_BYTES, end - map->parsed_bytes), map->parsed_bytes);
        if (got <= 0)
            break;
        char *line = buffer;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(buffer + got - line)));
             line = newline + 1) {
            *newline = '\0';
            if (!inside_long_line)
                parse_line(map, line);
            inside_long_line = false;
        }
        if (line == buffer && got < MAX_LINE_BYTES)
            break;
        inside_long_line = line == buffer;
        map->parsed_bytes += inside_long_line ? got : line - buffer;
    }
    free(buffer);
}

/* Anyone can make a file in /tmp, and an earlier process with this id may have left its own there. */
static bool is_own_file(const struct perf_map *map, const struct stat *file)
{
    return (file->st_uid == map->owner || file->st_uid == geteuid() || file->st_uid == 0) &&
           (file_time_ns(file->st_mtim) >= map->started_ns || file->st_mtim.tv_sec >= time(NULL));
}

static uint64_t hash_tail(const struct perf_map *map, int fd)
{
    char tail[4096];
    size_t bytes = (size_t)MIN(map->parsed_bytes, (off_t)sizeof tail);
    ssize_t got = pread(fd, tail, bytes, map->parsed_bytes - (off_t)bytes);
    return XXH3_64bits(tail, (size_t)MAX(got, 0));
}

static void look_at_file(struct perf_map *map)
{
    int64_t after_ns = map->looked_ns;
    map->looked_ns = monotonic_ns();
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", map->inner_pid);
    int fd = process_root_open(map->root, path, O_NOFOLLOW);
    if (fd < 0)
        return;
    struct stat file;
    if (!fstat(fd, &file) && is_own_file(map, &file) &&
        (file.st_ino != map->inode || file.st_size != map->seen_bytes ||
         memcmp(&file.st_mtim, &map->changed, sizeof map->changed) != 0)) {
        /* A JIT may start its file again, and write as much as before. */
        if (file.st_ino != map->inode || hash_tail(map, fd) != map->tail_hash)
            map->parsed_bytes = 0;
        map->changed = file.st_mtim;
        map->inode = file.st_ino;
        map->seen_bytes = file.st_size;
        int64_t written_ns = file_time_ns(file.st_mtim) + FILE_TIME_GRAIN_NS, now_ns = monotonic_ns();
        array_push(&map->looks,
                   (struct look){after_ns, written_ns > after_ns ? MIN(written_ns, now_ns) : now_ns});
        read_lines(map, fd, MIN(file.st_size, MAX_FILE_BYTES));
        map->tail_hash = hash_tail(map, fd);
    }
    close(fd);
}

/* The entries that hold an address, latest first. */
struct history {
    const struct perf_map *map;
    uint64_t address;
    uint32_t next[LEVELS];
};

static struct history history_of(const struct perf_map *map, uint64_t address)
{
    struct history history = {.map = map, .address = address};
    for (unsigned level = 0; level < map->level_count; level++)
        history.next[level] = map_get(&map->latest_in_cell, cell_of(address, level));
    return history;
}

static const struct entry *history_next(struct history *history)
{
    for (;;) {
        unsigned level = 0;
        for (unsigned other = 1; other < history->map->level_count; other++)
            level = history->next[other] > history->next[level] ? other : level;
        if (!history->next[level])
            return NULL;
        const struct entry *entry = &history->map->entries.items[history->next[level] - 1];
        history->next[level] =
            entry->earlier[cell_of(entry->start, level) != cell_of(history->address, level)];
        if (history->address >= entry->start && history->address < entry->end)
            return entry;
    }
}

/* The last entry that is known to be older than the time, unless another may be too. */
static uint64_t find_place(const struct perf_map *map, uint64_t address, int64_t time_ns)
{
    struct history history = history_of(map, address);
    uint32_t rival = 0;
    bool has_rivals = false;
    for (const struct entry *entry; (entry = history_next(&history));) {
        const struct look *look = &map->looks.items[entry->look];
        if (look->after_ns >= time_ns)
            continue;
        has_rivals |= rival && rival != entry->name;
        rival = entry->name;
        if (look->by_ns <= time_ns)
            return has_rivals ? DOUBTFUL_PLACE : ENTRY_PLACE | (uint64_t)(entry - map->entries.items + 1);
    }
    return address;
}

uint64_t perf_map_place(struct perf_map *map, uint64_t address, int64_t time_ns)
{
    for (uint64_t forks = 0; map; map = map->parent, forks++) {
        pthread_mutex_lock(&map->lock);
        if (map->looked_ns < time_ns)
            look_at_file(map);
        uint64_t place = find_place(map, address, time_ns);
        pthread_mutex_unlock(&map->lock);
        if (place != address)
            return place | forks << 32;
        time_ns = MIN(time_ns, map->forked_ns);
    }
    return address;
}

/* If the first look to find the address found several names for it, nothing tells which came when. */
static const struct entry *first_entry(const struct perf_map *map, uint64_t address, bool *is_doubtful)
{
    struct history history = history_of(map, address);
    const struct entry *first = NULL;
    for (const struct entry *entry; (entry = history_next(&history)); first = entry)
        *is_doubtful = first && first->look == entry->look && (*is_doubtful || first->name != entry->name);
    return first;
}

static const char *name_of(const struct perf_map *map, const struct entry *entry, uint64_t *start)
{
    *start = entry->start;
    return intern_text(&map->names, entry->name);
}

static const char *name_entry(struct perf_map *map, uint64_t place, uint64_t *start)
{
    uint32_t number = (uint32_t)place;
    for (uint64_t forks = (place ^ ENTRY_PLACE) >> 32; forks && map; forks--)
        map = map->parent;
    if (!map)
        return NULL;
    pthread_mutex_lock(&map->lock);
    const char *name =
        number && number <= map->entries.count ? name_of(map, &map->entries.items[number - 1], start) : NULL;
    pthread_mutex_unlock(&map->lock);
    return name;
}

const char *perf_map_name(struct perf_map *map, uint64_t place, uint64_t *start)
{
    if (place & ENTRY_PLACE)
        return name_entry(map, place, start);
    const char *name = NULL;
    for (bool is_doubtful = false; map && !name && !is_doubtful; map = map->parent) {
        pthread_mutex_lock(&map->lock);
        look_at_file(map);
        const struct entry *entry = first_entry(map, place, &is_doubtful);
        name = entry && !is_doubtful ? name_of(map, entry, start) : NULL;
        pthread_mutex_unlock(&map->lock);
    }
    return name;
}

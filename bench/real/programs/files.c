/* Hitches from files, and from SQLite. */
#include "loop.h"

#include <sqlite3.h>
#include <sys/file.h>
#include <sys/mman.h>

enum {
    PIECES = 600,
    PIECE_BYTES = 65536
};

static sqlite3 *scores;

APART static void append_journal(void)
{
    static char entry[4096];
    int file = open("journal.log", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (int64_t end_ns = now_ns() + 50 * MS; now_ns() < end_ns;)
        need(write(file, entry, sizeof entry) > 0 && !fdatasync(file), "journal.log");
    close(file);
}

static int open_cold(const char *path)
{
    int file = open(path, O_RDONLY);
    need(file >= 0, path);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    return file;
}

APART static void read_voices(void)
{
    char piece[4096];
    int file = open_cold("voices.pak");
    for (long i = 0; i < PIECES; i++)
        need(pread(file, piece, sizeof piece, i * PIECE_BYTES) > 0, "voices.pak");
    close(file);
}

APART static void touch_terrain(void)
{
    int file = open_cold("terrain.map");
    size_t bytes = (size_t)PIECES * PIECE_BYTES;
    char *terrain = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    need(terrain != MAP_FAILED, "terrain.map");
    madvise(terrain, bytes, MADV_RANDOM);
    for (size_t at = 0; at < bytes; at += PIECE_BYTES)
        sink += terrain[at];
    munmap(terrain, bytes);
    close(file);
}

/* Returns once the neighbour holds its lock. */
static void provoke(const char *fifo)
{
    int file = open(fifo, O_RDONLY);
    char byte;
    need(read(file, &byte, 1) == 1, fifo);
    close(file);
}

APART static void update_profile(void)
{
    provoke("profile.lock.fifo");
    int file = open("profile.lock", O_RDONLY);
    need(!flock(file, LOCK_EX), "profile.lock");
    close(file);
}

static void query(const char *text)
{
    need(sqlite3_exec(scores, text, NULL, NULL, NULL) == SQLITE_OK, text);
}

APART static void rank_players(void)
{
    query("select count(distinct points * 7919 % 100003) from scores");
    sink++;
}

APART static void store_scores(void)
{
    for (int64_t end_ns = now_ns() + 50 * MS; now_ns() < end_ns;)
        query("insert into scores values (1)");
}

int main(int count, char **words)
{
    need(count > 1 && sqlite3_open("scores.db", &scores) == SQLITE_OK, "scores.db");
    query("pragma temp_store = memory");
    int settings = open("settings.ini", O_RDONLY | O_CREAT, 0644); /* open all along, and innocent */
    struct plant plants[] = {PLANT(append_journal), PLANT(read_voices),  PLANT(touch_terrain),
                             PLANT(update_profile), PLANT(rank_players), PLANT(store_scores)};
    run_loop(plants, sizeof plants / sizeof *plants, words + 1);
    close(settings);
}

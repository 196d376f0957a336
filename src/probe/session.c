#include "probe/session.h"

#include "probe/names.h"
#include "wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

/* By then no thread is still in the middle of an event. One that is would garble a recording, but not crash.
 */
#define REUSE_AFTER_NS UINT64_C(1000000000)

enum {
    REUSED_MAPPINGS = 64
};

/* Lowest first, which keeps the same few chunks in the cache. Returns the bit's index plus one, or 0. */
static uint32_t take_bit(_Atomic uint64_t *words, uint32_t first_bit, uint32_t end_bit)
{
    for (uint32_t at = first_bit / 64; at < end_bit / 64; at++) {
        uint64_t free_bits = atomic_load_explicit(&words[at], memory_order_relaxed);
        /* Pairs with the release in the recorder's give_back(): it has finished with what the bit stands for.
         */
        while (free_bits)
            if (atomic_compare_exchange_weak_explicit(&words[at], &free_bits, free_bits & (free_bits - 1),
                                                      memory_order_acquire, memory_order_relaxed))
                return at * 64 + (uint32_t)__builtin_ctzll(free_bits) + 1;
    }
    return 0;
}

uint32_t judder_session_take_chunk(const struct session *session, bool large)
{
    return take_bit(session->arena->free_chunks, large ? WIRE_SMALL_CHUNKS : 0,
                    large ? WIRE_CHUNKS : WIRE_SMALL_CHUNKS);
}

struct wire_slot *judder_session_take_slot(const struct session *session, enum wire_slot_kind kind)
{
    uint32_t number = take_bit(session->arena->free_slots, 0, WIRE_SLOTS);
    if (!number)
        return NULL;
    struct wire_slot *slot = &session->arena->slots[number - 1];
    slot->kind = kind;
    slot->image = session->image;
    slot->pid = session->pid;
    slot->pid_namespace = session->pid_namespace;
    slot->program_name = session->program_name;
    slot->is_forked = session->is_forked;
    slot->is_hooked = JUDDER_PROBE_RANK > 1;
    slot->start_ticks = wire_ticks(session->use_counter);
    return slot;
}

static struct session *start_image(struct session settings)
{
    pid_t only_pid = settings.arena->header.only_pid;
    if (!wire_is_recording(settings.arena) || (only_pid && only_pid != getpid()))
        return NULL;
    struct session *session =
        mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (session == MAP_FAILED)
        return NULL;
    struct stat pid_namespace;
    *session = settings;
    session->pid = getpid();
    session->pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) ? 0 : pid_namespace.st_ino;
    session->image = ++session->arena->header.image_count;
    session->program_name = judder_name_of_text(session, program_invocation_short_name);

    struct wire_slot *notice = judder_session_take_slot(session, WIRE_SLOT_IMAGE);
    if (notice)
        atomic_store_explicit(&notice->state, WIRE_SLOT_ENDED, memory_order_release);
    return session;
}

static struct session *join(struct wire_arena *arena, bool late)
{
    static uint64_t epochs; /* only one thread joins at a time */
    if (arena == MAP_FAILED || arena->header.magic != WIRE_ARENA_MAGIC ||
        arena->header.version != WIRE_VERSION)
        return NULL;
    madvise(arena, sizeof *arena, MADV_DONTDUMP);
    return start_image((struct session){.arena = arena,
                                        .epoch = ++epochs << 32,
                                        .use_counter = arena->header.use_counter,
                                        .lossless = arena->header.lossless,
                                        .joined_late = late,
                                        .wishes = arena->header.wishes});
}

static struct session *join_or_unmap(struct wire_arena *arena, bool late)
{
    struct session *session = join(arena, late);
    if (!session && arena != MAP_FAILED)
        munmap(arena, sizeof *arena);
    return session;
}

/* Takes the place of `over`, unless that is NULL. */
static void *map_arena(int fd, uint64_t offset, struct wire_arena *over)
{
    struct stat file;
    if (fstat(fd, &file) || (uint64_t)file.st_size < offset ||
        (uint64_t)file.st_size - offset < sizeof(struct wire_arena))
        return MAP_FAILED;
    return mmap(over, sizeof *over, PROT_READ | PROT_WRITE, MAP_SHARED | (over ? MAP_FIXED : 0), fd,
                (off_t)offset);
}

/* The inherited descriptor crosses namespaces and changes of user; /proc helps when a launcher has closed it.
 */
static void *map_memfd(int inherited, int recorder_pid, uint64_t inode)
{
    struct stat file;
    if (!fstat(inherited, &file) && file.st_ino == inode)
        return map_arena(inherited, 0, NULL);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", recorder_pid, inherited);
    int fd = !stat(path, &file) && file.st_ino == inode ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return MAP_FAILED;
    void *arena = map_arena(fd, 0, NULL);
    close(fd);
    return arena;
}

static void *map_segment(int id)
{
    struct shmid_ds segment;
    if (shmctl(id, IPC_STAT, &segment) || segment.shm_segsz != sizeof(struct wire_arena))
        return MAP_FAILED;
    return shmat(id, NULL, 0);
}

struct session *judder_session_from_environment(void)
{
    const char *where = secure_getenv(WIRE_ARENA_VARIABLE);
    const char *rest = where ? strchr(where, ':') : NULL;
    if (!rest)
        return NULL;
    uint64_t numbers[3] = {0};
    for (size_t i = 0; i < 3 && *rest == ':'; i++)
        numbers[i] = strtoull(rest + 1, (char **)&rest, 10);
    bool is_segment = !strncmp(where, "shm:", 4);
    return join_or_unmap(is_segment ? map_segment((int)numbers[0])
                                    : map_memfd((int)numbers[0], (int)numbers[1], numbers[2]),
                         false);
}

/* An arena is never unmapped, so a new one takes the addresses of an old one. Otherwise each attach would
 * cost the program 130 MB of them, and one under `ulimit -v` would soon fail. */
struct session *judder_session_from_file(int fd, uint64_t offset)
{
    static struct mapping {
        struct wire_arena *arena;
        uint64_t replaced_ns;
    } mappings[REUSED_MAPPINGS], *latest;
    uint64_t now_ns = wire_monotonic_ns();
    if (latest)
        latest->replaced_ns = now_ns;
    latest = mappings;
    while (latest < mappings + REUSED_MAPPINGS - 1 && latest->arena &&
           now_ns - latest->replaced_ns < REUSE_AFTER_NS)
        latest++;
    if (latest->arena && now_ns - latest->replaced_ns >= REUSE_AFTER_NS)
        return join(map_arena(fd, offset, latest->arena), true);
    struct session *session = join_or_unmap(map_arena(fd, offset, NULL), true);
    latest->arena = session ? session->arena : NULL;
    return session;
}

struct session *judder_session_after_fork(const struct session *parents)
{
    if (!parents)
        return NULL;
    struct session settings = *parents;
    settings.is_forked = true;
    return start_image(settings);
}

void judder_session_prefault(const struct session *session)
{
    wire_prefault(session->arena);
}

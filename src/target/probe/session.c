#include "target/probe/session.h"

#include "target/probe/names.h"
#include "target/probe/pages.h"
#include "target/probe/shared_file.h"
#include "wire/clock.h"
#include "wire/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* By then no thread is still in the middle of an event. One that is would garble a recording, but not crash.
 */
#define REUSE_AFTER_NS UINT64_C(1000000000)

enum {
    REUSED_VIEWS = 64
};

static struct wire_header *_Atomic kept_header USED_AT_START;
static const struct reached_file *_Atomic file_at_hand; /* reaching it again could mean another wait */

/* Lowest first, which keeps the same few chunks in the cache. Returns a bit's index, or `end_bit`. */
static uint32_t next_free_bit(const _Atomic uint64_t *words, uint32_t bit, uint32_t end_bit)
{
    for (; bit < end_bit; bit += 64 - bit % 64) {
        uint64_t free_bits = atomic_load_explicit(&words[bit / 64], memory_order_relaxed) >> bit % 64;
        if (free_bits)
            return bit + (uint32_t)__builtin_ctzll(free_bits);
    }
    return end_bit;
}

/* Call it when the thing is mapped. Mapping is slow enough for a signal handler to jump out of it, and what
 * had been taken would then never come back. */
static bool take_bit(_Atomic uint64_t *words, uint32_t bit)
{
    uint64_t mask = UINT64_C(1) << bit % 64;
    /* Pairs with the release in the recorder's give_back(): it has finished with what the bit stands for. */
    return atomic_fetch_and_explicit(&words[bit / 64], ~mask, memory_order_acquire) & mask;
}

static void wake_resting_recorder(struct wire_header *header)
{
    if (!header->wants_ring || !judder_pages_may(LATE_FUTEX) || !atomic_exchange(&header->wants_ring, false))
        return;
    int callers_errno = errno;
    header->rings++;
    syscall(SYS_futex, &header->rings, FUTEX_WAKE, 1);
    errno = callers_errno;
}

void judder_session_stop_ringing(const struct session *session)
{
    session->arena->header.ringing_images--;
    wake_resting_recorder(&session->arena->header);
}

struct held_chunk judder_session_take_chunk(const struct session *session, bool large, bool *lacks_memory)
{
    wake_resting_recorder(&session->arena->header);
    _Atomic uint64_t *free_bits = session->arena->free_chunks;
    uint32_t end = large ? WIRE_CHUNKS : WIRE_SMALL_CHUNKS;
    bool may_map = true;
    for (uint32_t bit = large ? WIRE_SMALL_CHUNKS : 0; (bit = next_free_bit(free_bits, bit, end)) < end;
         bit++) {
        struct wire_chunk *chunk = judder_view_hold_chunk(session->view, bit + 1, may_map);
        if (!chunk) {
            may_map = false;
            *lacks_memory = true;
        } else if (take_bit(free_bits, bit)) {
            return (struct held_chunk){chunk, bit + 1};
        } else {
            judder_view_let_go_chunk(session->view, bit + 1);
        }
    }
    return (struct held_chunk){0};
}

static struct wire_slot *take_empty_slot(const struct session *session)
{
    _Atomic uint64_t *free_bits = session->arena->free_slots;
    for (uint32_t bit = 0; (bit = next_free_bit(free_bits, bit, WIRE_SLOTS)) < WIRE_SLOTS; bit++) {
        struct wire_slot *slot = VIEW_ITEM(session->view, slots, bit);
        if (!slot || take_bit(free_bits, bit))
            return slot;
    }
    return NULL;
}

struct wire_slot *judder_session_take_slot(const struct session *session, enum wire_slot_kind kind)
{
    wake_resting_recorder(&session->arena->header);
    struct wire_slot *slot = take_empty_slot(session);
    if (!slot)
        return NULL;
    slot->kind = kind;
    slot->image = session->image;
    slot->pid = session->pid;
    slot->pid_namespace = session->pid_namespace;
    /* A process that records nothing need not map the names. */
    slot->program_name = kind == WIRE_SLOT_IMAGE ? 0 : judder_name_of_text(session, session->program_name);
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
    struct session *session = judder_pages_map(sizeof *session);
    if (!session) {
        settings.arena->header.dropped_without_slot++;
        return NULL;
    }
    struct stat pid_namespace;
    *session = settings;
    session->pid = getpid();
    session->pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) ? 0 : pid_namespace.st_ino;
    session->image = ++session->arena->header.image_count;
    session->arena->header.ringing_images++;
    const char *name = program_invocation_short_name ? program_invocation_short_name : "";
    *(char *)mempcpy(session->program_name, name,
                     judder_text_length(name, sizeof session->program_name - 1)) = '\0';

    struct wire_slot *notice = judder_session_take_slot(session, WIRE_SLOT_IMAGE);
    if (notice)
        atomic_store_explicit(&notice->state, WIRE_SLOT_ENDED, memory_order_release);
    return session;
}

static struct session *join(struct arena_view *view, bool late)
{
    static uint64_t epochs; /* only one thread joins at a time */
    struct wire_arena *arena = view->head;
    if (arena->header.magic != WIRE_ARENA_MAGIC || arena->header.version != WIRE_VERSION)
        return NULL;
    return start_image((struct session){.arena = arena,
                                        .view = view,
                                        .epoch = ++epochs << 32,
                                        .use_counter = arena->header.use_counter,
                                        .lossless = arena->header.lossless,
                                        .joined_late = late,
                                        .record_flags = arena->header.wishes});
}

static struct session *join_or_close(struct arena_view *view, bool late)
{
    struct session *session = view ? join(view, late) : NULL;
    if (view && !session)
        judder_view_close(view);
    return session;
}

static bool holds_arena(int fd, uint64_t offset)
{
    struct stat file;
    return !fstat(fd, &file) && (uint64_t)file.st_size >= offset &&
           (uint64_t)file.st_size - offset >= sizeof(struct wire_arena);
}

/* Nobody will count this process's events, so one stands for them all. */
static void count_loss_in_file(int fd)
{
    struct wire_header *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return;
    if (header->magic == WIRE_ARENA_MAGIC)
        header->dropped_without_slot++;
    munmap(header, sizeof *header);
}

static struct arena_view *view_file(const char *locator)
{
    const struct reached_file *at_hand = file_at_hand;
    struct reached_file file = at_hand ? *at_hand : judder_shared_file_open(locator);
    bool is_arena = file.bytes >= sizeof(struct wire_arena);
    struct arena_view *view = is_arena ? judder_view_open((struct arena_source){.fd = file.fd}) : NULL;
    if (is_arena && !view)
        count_loss_in_file(file.fd);
    if (!at_hand)
        judder_shared_file_close(file);
    return view;
}

static void report_to_segment(int page_id)
{
    struct shmid_ds segment;
    bool is_page = !shmctl(page_id, IPC_STAT, &segment) && segment.shm_segsz == sizeof(struct wire_control);
    struct wire_control *page = is_page ? shmat(page_id, NULL, 0) : MAP_FAILED;
    if (page == MAP_FAILED)
        return;
    page->lacks_memory = true;
    shmdt(page);
}

static struct arena_view *view_segment(const char *ids)
{
    int id = (int)locator_take_number(&ids, 10), page_id = (int)locator_take_number(&ids, 10);
    struct shmid_ds segment;
    if (shmctl(id, IPC_STAT, &segment) || segment.shm_segsz != sizeof(struct wire_arena))
        return NULL;
    struct arena_view *view = judder_view_open((struct arena_source){.fd = -1, .segment = id});
    if (!view)
        report_to_segment(page_id);
    return view;
}

/* Once there are names there are streams, and an earlier image of this pid may have some that must end now.
 * The header is read and not mapped, which spares a fault. */
static bool can_wait(int fd)
{
    struct wire_header header = {0};
    struct rlimit addresses;
    return syscall(SYS_pread64, fd, &header, sizeof header, 0L) == sizeof header &&
           header.magic == WIRE_ARENA_MAGIC && !header.name_count && !header.wishes.blocks &&
           !header.wishes.locks && !header.wishes.call_depth && !getrlimit(RLIMIT_AS, &addresses) &&
           addresses.rlim_cur == RLIM_INFINITY;
}

void judder_session_join_or_put_off(const struct probe_table *(*join_now)(void))
{
    const char *where = secure_getenv(WIRE_ARENA_VARIABLE);
    struct reached_file file = judder_shared_file_open(where ? where : "");
    void *page = file.bytes >= sizeof(struct wire_arena) && can_wait(file.fd)
                     ? mmap(NULL, sizeof(struct wire_header), PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0)
                     : MAP_FAILED;
    if (page == MAP_FAILED) {
        file_at_hand = &file;
        join_now();
        file_at_hand = NULL;
    } else {
        madvise(page, sizeof(struct wire_header), MADV_DONTDUMP);
        kept_header = page;
    }
    judder_shared_file_close(file);
}

struct wire_header *judder_session_kept_header(void)
{
    return kept_header;
}

/* Only the locator helps where mremap() makes no copies, or where the program has limited its addresses. */
static struct arena_view *view_after_all(const char *locator)
{
    struct arena_view *view = judder_view_open((struct arena_source){.fd = -1, .head = kept_header});
    view = view || !locator ? view : view_file(locator);
    if (!view)
        kept_header->dropped_without_slot++;
    return view;
}

struct session *judder_session_from_environment(void)
{
    const char *where = secure_getenv(WIRE_ARENA_VARIABLE);
    if (kept_header)
        return join_or_close(view_after_all(where), false);
    if (!where)
        return NULL;
    return join_or_close(strncmp(where, "shm:", 4) ? view_file(where) : view_segment(where + 4), false);
}

/* A view is never unmapped, so a new arena takes over an old one. Otherwise each attach would cost the
 * program more addresses. */
struct session *judder_session_from_file(int fd, uint64_t offset, bool *lacks_memory)
{
    static struct reused_view {
        struct arena_view *view;
        uint64_t replaced_ns;
    } views[REUSED_VIEWS], *latest;
    if (!holds_arena(fd, offset))
        return NULL;
    uint64_t now_ns = wire_monotonic_ns();
    if (latest)
        latest->replaced_ns = now_ns;
    latest = views;
    while (latest < views + REUSED_VIEWS - 1 && latest->view && now_ns - latest->replaced_ns < REUSE_AFTER_NS)
        latest++;
    struct arena_source source = {.fd = fd, .offset = offset};
    if (latest->view && now_ns - latest->replaced_ns >= REUSE_AFTER_NS) {
        *lacks_memory = !judder_view_replace(latest->view, source);
        return *lacks_memory ? NULL : join(latest->view, true);
    }
    struct arena_view *view = judder_view_open(source);
    *lacks_memory = !view;
    struct session *session = join_or_close(view, true);
    latest->view = session ? view : NULL;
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

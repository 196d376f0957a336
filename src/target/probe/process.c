#include "target/probe/process.h"

#include "target/probe/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the numbers that programs and shells count on getting, and below the usual limit of 1,024. */
enum {
    LOWEST_CONTROL_FD = 800
};

static struct wire_control control_without_memory;
struct wire_control *judder_control = &control_without_memory;

/* A program that has only been given the preloaded copy must not find a descriptor that it never opened. */
static atomic_bool is_attachable = JUDDER_PROBE_RANK == 1;
static int control_fd = -1;
static ino_t control_inode;
static struct session *_Atomic session;
static _Atomic uint64_t joined_offset;
static atomic_flag is_joining = ATOMIC_FLAG_INIT;

/* The program may have closed the descriptor and reused its number. */
static bool owns_control_fd(void)
{
    struct stat file;
    return control_fd >= 0 && !fstat(control_fd, &file) && file.st_ino == control_inode && !file.st_nlink;
}

static void close_control_fd(void)
{
    if (owns_control_fd())
        close(control_fd);
    control_fd = -1;
}

static void create_control_fd(void)
{
    /* Growing a file past the limit would kill the program with SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) || file_size.rlim_cur < WIRE_CONTROL_BYTES)
        return;
    int low_fd = memfd_create(WIRE_CONTROL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (low_fd < 0)
        return;
    struct stat file;
    if (!ftruncate(low_fd, WIRE_CONTROL_BYTES) && !fcntl(low_fd, F_ADD_SEALS, F_SEAL_SHRINK) &&
        !fstat(low_fd, &file)) {
        control_inode = file.st_ino;
        for (int lowest = LOWEST_CONTROL_FD; control_fd < 0 && lowest > STDERR_FILENO; lowest /= 2)
            control_fd = fcntl(low_fd, F_DUPFD_CLOEXEC, lowest);
    }
    close(low_fd);
}

/* Without a memfd nobody can attach, but a launched recording still works. */
static void open_control_page(uint32_t generation, uint64_t wanted, uint32_t paused)
{
    if (is_attachable)
        create_control_fd();
    bool replaces_page = judder_control != &control_without_memory;
    void *address = replaces_page ? judder_control : NULL;
    int flags =
        (control_fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS) | (replaces_page ? MAP_FIXED : 0);
    void *page = mmap(address, WIRE_CONTROL_BYTES, PROT_READ | PROT_WRITE, flags, control_fd, 0);
    if (page != MAP_FAILED)
        judder_control = page;
    judder_control->generation = generation;
    judder_control->wanted = wanted;
    judder_control->paused = paused;
    judder_control->version = WIRE_VERSION;
    judder_control->magic = WIRE_CONTROL_MAGIC;
}

static uint64_t proper_gate(void)
{
    const struct session *current = session;
    if (!current && judder_control->arena_offset == joined_offset)
        return 0;
    uint64_t gate =
        judder_control->paused ? JUDDER_GATE_NESTING_ | JUDDER_GATE_BLOCKS_ : judder_control->wanted;
    return current && !current->record_flags.blocks ? gate & ~(uint64_t)JUDDER_GATE_BLOCKS_ : gate;
}

void judder_process_announce_change(void)
{
    while (!++judder_control->generation)
        continue;
    /* Another thread or a recorder may change the inputs meanwhile, and this store may then undo theirs. */
    uint64_t gate;
    do
        judder_control->gate = gate = proper_gate();
    while (gate != proper_gate());
}

struct session *judder_process_session(void)
{
    uint64_t offset = judder_control->arena_offset;
    if (offset != joined_offset) {
        /* The other threads do not wait: for them the recording starts a few microseconds later. */
        if (atomic_flag_test_and_set(&is_joining))
            return NULL;
        if (offset != joined_offset) {
            bool lacks_memory = false;
            session = owns_control_fd() ? judder_session_from_file(control_fd, offset, &lacks_memory) : NULL;
            judder_control->lacks_memory = lacks_memory;
            joined_offset = offset;
            judder_process_announce_change();
        }
        atomic_flag_clear(&is_joining);
    }
    struct session *current = session;
    if (!current || wire_is_recording(current->arena))
        return current;
    if (atomic_compare_exchange_strong(&session, &current, NULL)) {
        judder_process_announce_change();
        judder_view_shrink(current->view);
    }
    return NULL;
}

const struct session *judder_process_current_session(void)
{
    return session;
}

void judder_process_count_loss(void)
{
    int callers_errno = errno;
    struct session *current = judder_process_session();
    errno = callers_errno;
    if (current && !judder_control->paused)
        atomic_fetch_add_explicit(&current->arena->header.dropped_without_slot, 1, memory_order_relaxed);
}

/* A server's master may never write an event, and its children inherit only a recording that it has joined.
 */
static void join_before_fork(void)
{
    int callers_errno = errno;
    if (judder_control->arena_offset != joined_offset)
        judder_process_session();
    errno = callers_errno;
}

static void restart_in_child(void)
{
    int callers_errno = errno;
    close_control_fd();
    open_control_page(judder_control->generation, judder_control->wanted, judder_control->paused);
    joined_offset = 0;
    atomic_flag_clear(&is_joining);
    session = judder_session_after_fork(session);
    judder_threads_restart_in_child();
    judder_process_announce_change();
    errno = callers_errno;
}

void judder_process_start(void)
{
    open_control_page(0, UINT64_MAX, 0);
    judder_threads_start();
    pthread_atfork(join_before_fork, NULL, restart_in_child);
    session = judder_session_from_environment();
    judder_process_announce_change();
}

/* Other threads may be using the page, so the file gets its content first. */
static void share_control_page(void)
{
    int callers_errno = errno;
    if (judder_control != &control_without_memory)
        create_control_fd();
    if (control_fd >= 0 && (pwrite(control_fd, judder_control, sizeof *judder_control, 0) < 0 ||
                            mmap(judder_control, WIRE_CONTROL_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_FIXED, control_fd, 0) == MAP_FAILED))
        close_control_fd();
    judder_process_announce_change();
    errno = callers_errno;
}

const uint64_t *judder_process_gate(void)
{
    if (!atomic_exchange(&is_attachable, true))
        share_control_page();
    struct session *current = session;
    if (current)
        judder_view_prepare(current->view);
    return (const uint64_t *)&judder_control->gate;
}

/* Runs at exit, when later destructors must still be recorded, and when a plugin that served only itself is
 * closed, when nothing may call into it again. */
__attribute__((destructor(101))) static void stop_process(void)
{
    int callers_errno = errno;
    judder_threads_stop();
    if (owns_control_fd())
        close(control_fd);
    errno = callers_errno;
}

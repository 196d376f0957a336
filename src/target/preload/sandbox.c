/* Sees a program enter a sandbox. If its seccomp filter forbids a call by which the probe maps memory, the
 * probe maps ahead, and never makes the call again. If it has a network of its own, the recorder listens
 * there too. */
#include "target/preload/seccomp_filter.h"
#include "target/preload/services.h"
#include "target/preload/syscall_export.h"
#include "target/preload/way_out.h"
#include "target/probe/pages.h"
#include "target/probe/process.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOME_PAGE UINT64_C(0x7f0000000000)

static const struct {
    enum late_call kind;
    struct seccomp_data call;
} late_calls[] = {
    {LATE_MMAP,
     {SYS_mmap, .args = {0, VIEW_WINDOW_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT32_MAX}}},
    {LATE_MREMAP, {SYS_mremap, .args = {SOME_PAGE, 0, VIEW_WINDOW_BYTES, MREMAP_MAYMOVE}}},
    {LATE_MREMAP, {SYS_mremap, .args = {SOME_PAGE, 0, VIEW_WINDOW_BYTES, 0}}},
    {LATE_MUNMAP, {SYS_munmap, .args = {SOME_PAGE, VIEW_WINDOW_BYTES}}},
    {LATE_MUNLOCK, {SYS_munlock, .args = {SOME_PAGE, VIEW_WINDOW_BYTES}}},
    {LATE_FUTEX, {SYS_futex, .args = {SOME_PAGE, FUTEX_WAKE, 1}}},
};

/* Of libjudder-jumps.so, which is preloaded only while a function is watched. */
__attribute__((weak, visibility("default"))) void judder_jumps_note_sandbox(bool is_strict);

/* The strict mode has no filter, and forbids them all. */
__attribute__((noinline)) static void prepare_for(bool is_strict, const struct sock_fprog *filter)
{
    /* Libraries pass NULL to learn what the kernel can do. */
    if (!is_strict && (!filter || !filter->filter || !filter->len))
        return;
    judder_hooks_table();
    if (judder_jumps_note_sandbox)
        judder_jumps_note_sandbox(is_strict);
    way_out_judge_filter(is_strict ? NULL : filter);
    unsigned forbidden = 0;
    for (size_t i = 0; i < sizeof late_calls / sizeof *late_calls; i++)
        if (is_strict || !seccomp_filter_allows(filter, late_calls[i].call))
            forbidden |= late_calls[i].kind;
    const struct session *session = judder_process_current_session();
    if (session && forbidden & (LATE_MREMAP | LATE_MUNMAP))
        judder_view_map_ahead(session->view);
    if (session && forbidden & LATE_FUTEX)
        judder_session_stop_ringing(session);
    judder_pages_forbid(forbidden);
}

static void notice_prctl(long option, long mode, long filter)
{
    if ((int)option == PR_SET_SECCOMP &&
        ((int)mode == SECCOMP_MODE_STRICT || (int)mode == SECCOMP_MODE_FILTER))
        prepare_for((int)mode == SECCOMP_MODE_STRICT, (const void *)filter);
}

/* Both pass on all that may be an argument, and by a tail call: no stack shows them, and a raw vfork works.
 */
EXPORTED int wrapped_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

int wrapped_prctl(int option, long a, long b, long c, long d)
{
    notice_prctl(option, a, b);
    return NEXT(prctl)(option, a, b, c, d);
}

EXPORTED int unshare(int flags)
{
    if (!(flags & CLONE_NEWNET))
        return NEXT(unshare)(flags);
    struct way_out way;
    way_out_begin(&way);
    int rc = NEXT(unshare)(flags);
    way_out_end(&way, !rc);
    return rc;
}

/* Both processes return through here, so each needs a stack and descriptors of its own. */
static bool forks_into_network(long flags, long stack)
{
    return (flags & (CLONE_NEWNET | CLONE_VM | CLONE_FILES)) == CLONE_NEWNET && !stack;
}

__attribute__((noinline)) static long enter_network(long number, long a, long b, long c, long d, long e)
{
    struct way_out way;
    way_out_begin(&way);
    long rc = NEXT(syscall)(number, a, b, c, d, e);
    way_out_end(&way, !rc);
    return rc;
}

__attribute__((used)) static long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if ((number == SYS_unshare && a & CLONE_NEWNET) || (number == SYS_clone && forks_into_network(a, b)))
        return enter_network(number, a, b, c, d, e);
    if (number == SYS_prctl)
        notice_prctl(a, b, c);
    /* With flags, the strict mode fails, which is how libseccomp finds out that the call exists. */
    if (number == SYS_seccomp &&
        ((int)a == SECCOMP_SET_MODE_FILTER || ((int)a == SECCOMP_SET_MODE_STRICT && !(int)b)))
        prepare_for((int)a == SECCOMP_SET_MODE_STRICT, (const void *)c);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

__attribute__((used)) static void *_Atomic plain_syscall USED_AT_START;

__attribute__((constructor)) static void find_plain_syscall(void)
{
    plain_syscall = (void *)NEXT(syscall);
}

EXPORT_SYSCALL(wrapped_syscall, plain_syscall,
               WRAP_CALL(SYS_prctl) WRAP_CALL(SYS_seccomp) WRAP_CALL(SYS_unshare)
                   WRAP_CALL_WITH_FLAG(SYS_clone, CLONE_NEWNET));

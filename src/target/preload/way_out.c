#include "target/preload/way_out.h"

#include "target/probe/host_socket.h"
#include "wire/arena.h"
#include "wire/timer_ring.h"
#include "wire/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOMEWHERE UINT64_C(0x7f0000000000)

/* The watcher is last: its jumps need more calls than are judged here. */
static const char variables[WAY_OUT_SOCKETS][24] = {WIRE_ARENA_VARIABLE, TIMER_RING_VARIABLE,
                                                    WATCHER_VARIABLE};

static const struct seccomp_data needed_calls[] = {
    {SYS_openat, .args = {(uint32_t)AT_FDCWD, SOMEWHERE, O_RDONLY | O_CLOEXEC}},
    {SYS_read, .args = {3, SOMEWHERE, 512}},
    {SYS_close, .args = {3}},
    {SYS_socket, .args = {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK}},
    {SYS_connect, .args = {3, SOMEWHERE, 34}},
    {SYS_bind, .args = {3, SOMEWHERE, 34}},
    {SYS_listen, .args = {3, SOMAXCONN}},
    {SYS_sendmsg, .args = {3, SOMEWHERE, MSG_NOSIGNAL}},
    {SYS_ppoll, .args = {SOMEWHERE, 1, SOMEWHERE}},
    {SYS_recvmsg, .args = {3, SOMEWHERE, MSG_CMSG_CLOEXEC}},
};

static atomic_bool is_forbidden;

void way_out_begin(struct way_out *way)
{
    int callers_errno = errno;
    for (size_t i = 0; i < WAY_OUT_SOCKETS; i++) {
        const char *value = is_forbidden ? NULL : secure_getenv(variables[i]);
        way->locators[i] = socket_locator_in(value ? value : "");
        way->lines[i] = judder_socket_connect(&way->locators[i]);
    }
    errno = callers_errno;
}

void way_out_end(const struct way_out *way, bool is_inside)
{
    int callers_errno = errno;
    for (size_t i = 0; i < WAY_OUT_SOCKETS; i++) {
        if (way->lines[i] < 0)
            continue;
        if (is_inside)
            judder_socket_invite(way->lines[i], &way->locators[i]);
        syscall(SYS_close, way->lines[i]);
    }
    errno = callers_errno;
}

/* The next program can only count its filters, so the verdict travels in its locators. They are changed in
 * place, which is safe after vfork(). With a count of 0, nobody under a filter asks. */
static void count_in(char *value)
{
    struct socket_locator locator = socket_locator_in(value ? value : "");
    char *digits = locator.name ? strrchr(value, ':') : NULL;
    if (!digits || strlen(++digits) != SOCKET_FILTER_DIGITS)
        return;
    uint64_t count = is_forbidden ? 0 : locator.seccomp_filters + 1;
    for (size_t i = SOCKET_FILTER_DIGITS; i--; count >>= 4)
        digits[i] = "0123456789abcdef"[count & 15];
}

void way_out_judge_filter(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < sizeof needed_calls / sizeof *needed_calls; i++)
        if (!filter || !seccomp_filter_allows(filter, needed_calls[i]))
            is_forbidden = true;
    for (size_t i = 0; i < WAY_OUT_SOCKETS - 1; i++)
        count_in(secure_getenv(variables[i]));
}

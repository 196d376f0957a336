/* The recorder's end of the line. Every other file here belongs to the watcher. */
#include "record/sources/function_watch/watch.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"
#include "record/sources/function_watch/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    VERDICT_TIMEOUT_MS = 1000,
    REPLY_TIMEOUT_MS = 120000 /* a reply may need all the debug information of a large program */
};

struct watch {
    int line;
    pid_t watcher;
    struct watch_options options;
    char *locator;
    bool is_finished, has_line_ended;
    ARRAY(struct watch_event) events;
    size_t taken;
    ARRAY(char *) texts;
};

static void close_from(int first)
{
#ifdef SYS_close_range
    if (!syscall(SYS_close_range, first, ~0u, 0))
        return;
#endif
    for (long fd = first, limit = MIN(sysconf(_SC_OPEN_MAX), 1 << 20); fd < limit; fd++)
        close((int)fd);
}

static _Noreturn void become_watcher(int line, const char *path, const char *const *command)
{
    /* Its own session keeps the terminal's signals away. */
    setsid();
    pid_t pid = fork();
    if (pid > 0)
        _exit(0);
    if (!pid) {
        line = fcntl(line, F_DUPFD, WATCHER_SOCKET_FD + 1);
        int nothing = open("/dev/null", O_RDWR);
        for (int fd = 0; fd < WATCHER_SOCKET_FD; fd++)
            dup2(nothing, fd);
        line = dup2(line, WATCHER_SOCKET_FD);
        close_from(WATCHER_SOCKET_FD + 1);
        execv(path, (char *const *)command);
    }
    struct packet failure = {.kind = PACKET_REPLY, .result = -errno};
    send(line, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(127);
}

static void keep_text(struct watch *watch, enum watch_event_kind kind, const char *text)
{
    char *copy = string_copy(text);
    array_push(&watch->texts, copy);
    array_push(&watch->events, (struct watch_event){.kind = kind, .text = copy});
}

/* Takes one packet, if there is one, and keeps its events. */
static bool receive(struct watch *watch, struct packet *packet)
{
    ssize_t bytes = TEMP_FAILURE_RETRY(recv(watch->line, packet, sizeof *packet, MSG_DONTWAIT));
    if (bytes <= 0) {
        watch->has_line_ended = !bytes || errno != EAGAIN;
        return false;
    }
    if (packet->kind == PACKET_NOTICE && watch->options.on_notice)
        watch->options.on_notice(watch->options.context, packet->text);
    if (packet->kind == PACKET_NOTICE)
        send(watch->line, &(struct request){.kind = REQUEST_PROCEED}, sizeof(struct request), MSG_NOSIGNAL);
    if (packet->kind == PACKET_REPLY && !watch->locator)
        watch->locator = string_copy(packet->text);
    if (packet->kind == PACKET_WARNING)
        keep_text(watch, WATCH_WARNING, packet->text);
    for (int i = 0; packet->kind == PACKET_CALLS && i < packet->result; i++) {
        const struct packed_call *call = &packet->calls[i];
        array_push(&watch->events, (struct watch_event){.kind = (enum watch_event_kind)call->kind,
                                                        .pid = call->pid,
                                                        .tid = call->tid,
                                                        .time_ns = call->time_ns,
                                                        .duration_ns = call->duration_ns,
                                                        .count = call->count,
                                                        .fiber = call->fiber});
    }
    return true;
}

static int await_reply(struct watch *watch)
{
    while (!watch->has_line_ended) {
        struct packet packet;
        if (!poll(&(struct pollfd){.fd = watch->line, .events = POLLIN}, 1, REPLY_TIMEOUT_MS))
            return fail(-ETIMEDOUT, WATCHER_NAME " does not answer");
        if (receive(watch, &packet) && packet.kind == PACKET_REPLY)
            return packet.result >= 0
                       ? packet.result
                       : fail(packet.result, "%s", packet.text[0] ? packet.text : strerror(-packet.result));
    }
    return fail(-EPIPE, WATCHER_NAME " ended early, so later calls of the function were not seen");
}

static int ask(struct watch *watch, const struct request *request)
{
    send(watch->line, request, sizeof *request, MSG_NOSIGNAL);
    return await_reply(watch);
}

int watch_open(struct watch **out, const struct watch_options *options)
{
    *out = NULL;
#ifndef __x86_64__
    return fail(-ENOTSUP, "judder can watch a function's calls only on x86-64");
#endif
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return fail(-errno, "cannot start " WATCHER_NAME ": %s", strerror(errno));
    struct watch *watch = memory_zeroed(1, sizeof *watch);
    watch->line = ends[0];
    watch->options = *options;
    char *path = string_format("%s/" WATCHER_NAME, options->library_folder);
    /* Not its path, which `pkill -9 -f judder` would match. */
    const char *command[] = {WATCHER_NAME,
                             options->function,
                             options->wants_returns ? "calls" : "entries",
                             options->debug.folder ? options->debug.folder : "",
                             options->debug.debuginfod ? "debuginfod" : "local",
                             NULL};
    pid_t go_between = fork();
    if (!go_between)
        become_watcher(ends[1], path, command);
    int rc = go_between < 0 ? fail(-errno, "%s", strerror(errno)) : 0;
    close(ends[1]);
    if (!rc) {
        TEMP_FAILURE_RETRY(waitpid(go_between, NULL, 0));
        rc = await_reply(watch);
    }
    if (rc < 0) {
        error_set("cannot start %s: %s", path, error_message());
        watch_free(watch);
    } else {
        watch->watcher = rc;
        *out = watch;
    }
    free(path);
    return MIN(rc, 0);
}

pid_t watch_tracer(const struct watch *watch)
{
    return watch->watcher;
}

const char *watch_locator(const struct watch *watch)
{
    return watch->locator;
}

/* The file that execvp() will most likely run. */
static void find_program(const char *command, char path[PATH_MAX])
{
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    for (const char *at = folders, *end; !strchr(command, '/'); at = end + 1) {
        end = strchrnul(at, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - at), at, end > at ? "/" : "", command);
        if (!access(path, X_OK) || !*end)
            return;
    }
    snprintf(path, PATH_MAX, "%s", command);
}

int watch_launched(struct watch *watch, pid_t pid, const char *command)
{
    struct request request = {.kind = REQUEST_LAUNCHED, .pid = pid};
    find_program(command, request.path);
    return ask(watch, &request);
}

int watch_running(struct watch *watch, pid_t pid)
{
    return ask(watch, &(struct request){.kind = REQUEST_RUNNING, .pid = pid});
}

static void forget_events(struct watch *watch)
{
    array_each (text, &watch->texts)
        free(*text);
    watch->texts.count = watch->events.count = watch->taken = 0;
}

int watch_await_verdict(struct watch *watch)
{
    /* None comes for a program that neither asks for jumps nor is traced, or that fails to load. */
    while (!watch->has_line_ended &&
           poll(&(struct pollfd){.fd = watch->line, .events = POLLIN}, 1, VERDICT_TIMEOUT_MS) > 0) {
        struct packet packet;
        if (receive(watch, &packet) && (packet.kind == PACKET_VERDICT || packet.kind == PACKET_CALLS))
            return packet.kind == PACKET_VERDICT && packet.result ? await_reply(watch) : 0;
    }
    return 0;
}

bool watch_next(struct watch *watch, struct watch_event *event)
{
    if (watch->taken == watch->events.count) {
        forget_events(watch);
        for (struct packet packet; !watch->events.count;)
            if (watch->is_finished || !receive(watch, &packet))
                return false;
    }
    *event = watch->events.items[watch->taken++];
    return true;
}

int watch_finish(struct watch *watch)
{
    if (watch->is_finished)
        return 0;
    watch->is_finished = true;
    return ask(watch, &(struct request){.kind = REQUEST_FINISH});
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    /* Unlike close(), this reaches the watcher even if a forked child still holds our end. */
    shutdown(watch->line, SHUT_RDWR);
    close(watch->line);
    forget_events(watch);
    array_free(&watch->events);
    array_free(&watch->texts);
    free(watch->locator);
    free(watch);
}

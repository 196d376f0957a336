#include "record/sources/function_watch/watcher/outbox.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    MAX_PACKETS = 10000, /* 40 MB, or a million calls */
    MAX_WARNINGS = 8,
    NOTICE_PATIENCE_MS = 1000,
};

static ARRAY(struct packet) queue;
static size_t sent;
static struct packed_call dropped;
static ARRAY(char *) warnings;

static void append(struct packed_call call)
{
    if (queue.count == sent || array_last(&queue)->kind != PACKET_CALLS ||
        array_last(&queue)->result == MAX_PACKET_CALLS)
        array_push(&queue, (struct packet){.kind = PACKET_CALLS});
    struct packet *packet = array_last(&queue);
    packet->calls[packet->result++] = call;
}

static void own_up_to_drops(void)
{
    if (dropped.count)
        append(dropped);
    dropped.count = 0;
}

static void add(struct packed_call call)
{
    if (queue.count < MAX_PACKETS) {
        own_up_to_drops();
        append(call);
        return;
    }
    if (!dropped.count)
        dropped = (struct packed_call){.kind = WATCH_MISSED, .pid = call.pid, .time_ns = call.time_ns};
    dropped.count += call.count;
    dropped.duration_ns = MAX(dropped.duration_ns, call.time_ns + call.duration_ns - dropped.time_ns);
}

void outbox_fiber_call(enum watch_event_kind kind, struct runner runner, int64_t start_ns, int64_t end_ns)
{
    add((struct packed_call){kind, runner.pid, runner.tid, 1, start_ns, end_ns - start_ns, runner.fiber});
}

void outbox_call(enum watch_event_kind kind, pid_t pid, pid_t tid, int64_t start_ns, int64_t end_ns)
{
    outbox_fiber_call(kind, (struct runner){pid, tid, 0}, start_ns, end_ns);
}

void outbox_missed(pid_t pid, pid_t tid, int64_t start_ns, int64_t end_ns, uint64_t count)
{
    add((struct packed_call){WATCH_MISSED, pid, tid, MIN(count, UINT32_MAX), start_ns, end_ns - start_ns, 0});
}

static struct packet text_packet(enum packet_kind kind, int result)
{
    struct packet packet = {.kind = kind, .result = result};
    snprintf(packet.text, sizeof packet.text, "%s", error_message());
    return packet;
}

static bool add_warning(enum packet_kind kind)
{
    array_each (given, &warnings)
        if (!strcmp(*given, error_message()))
            return false;
    if (warnings.count >= MAX_WARNINGS && kind == PACKET_WARNING)
        return false;
    array_push(&warnings, string_copy(error_message()));
    array_push(&queue, text_packet(kind, 0));
    return true;
}

void outbox_warning(void)
{
    add_warning(PACKET_WARNING);
}

void outbox_notice(void)
{
    if (add_warning(PACKET_NOTICE) && outbox_flush())
        poll(&(struct pollfd){.fd = WATCHER_SOCKET_FD, .events = POLLIN}, 1, NOTICE_PATIENCE_MS);
}

void outbox_verdict(bool is_refused)
{
    array_push(&queue, (struct packet){.kind = PACKET_VERDICT, .result = is_refused});
    outbox_flush();
}

void outbox_reply(int result)
{
    own_up_to_drops();
    array_push(&queue, text_packet(PACKET_REPLY, result));
}

static bool send_packet(const struct packet *packet, int flags)
{
    size_t used = packet->kind == PACKET_CALLS ? (size_t)packet->result * sizeof packet->calls[0]
                                               : strlen(packet->text) + 1;
    /* Any other failure means that nobody is listening. */
    return send(WATCHER_SOCKET_FD, packet, offsetof(struct packet, calls) + used, MSG_NOSIGNAL | flags) > 0 ||
           errno != EAGAIN;
}

bool outbox_flush(void)
{
    for (; sent < queue.count; sent++)
        if (!send_packet(&queue.items[sent], MSG_DONTWAIT))
            return false;
    sent = queue.count = 0;
    return true;
}

void outbox_send_warning_now(void)
{
    struct packet packet = text_packet(PACKET_WARNING, 0);
    send_packet(&packet, 0);
}

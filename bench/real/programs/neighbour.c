/* Processes outside the recording: neighbour ROLE ARGUMENT. Each runs until it is killed. */
#include "loop.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static void hog(int64_t period_ns)
{
    for (int64_t due_ns = now_ns() + period_ns;; due_ns += period_ns) {
        sleep_until(due_ns);
        COMPUTE(70 * MS);
        tell_truth("hog", due_ns);
    }
}

static void answer_slowly(const void *address, socklen_t length)
{
    static const char reply[] = "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n";
    int listener = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    need(!bind(listener, address, length) && !listen(listener, 8), "listen");
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        char request[4096];
        sink += read(client, request, sizeof request);
        usleep(60000);
        sink += write(client, reply, sizeof reply - 1);
    }
}

/* Takes the lock whenever somebody opens PATH.fifo, and tells them so. */
static void hold_lock(const char *path)
{
    char fifo[100];
    snprintf(fifo, sizeof fifo, "%s.fifo", path);
    mkfifo(fifo, 0600);
    int file = open(path, O_RDONLY | O_CREAT, 0644);
    for (int asker; (asker = open(fifo, O_WRONLY)) >= 0; flock(file, LOCK_UN)) {
        flock(file, LOCK_EX);
        sink += write(asker, "", 1);
        close(asker);
        usleep(60000);
    }
}

/* Reads a log through a small pipe, and pauses at each line that asks for it. */
static void read_log(const char *path)
{
    char text[4097];
    mkfifo(path, 0600);
    int log = open(path, O_RDWR);
    fcntl(log, F_SETPIPE_SZ, 4096);
    for (ssize_t bytes; (bytes = read(log, text, sizeof text - 1)) > 0;) {
        text[bytes] = 0;
        if (strstr(text, "stall")) {
            int64_t start_ns = now_ns();
            usleep(120000);
            tell_truth("stalled_log", start_ns);
        }
    }
}

int main(int count, char **words)
{
    need(count == 3, "usage: neighbour hog|tcp|unix|lock|log ARGUMENT");
    const char *role = words[1], *argument = words[2];
    signal(SIGPIPE, SIG_IGN);
    if (!strcmp(role, "hog")) {
        hog(atoi(argument) * MS);
    } else if (!strcmp(role, "tcp")) {
        struct sockaddr_in address = {
            .sin_family = AF_INET, .sin_port = htons(atoi(argument)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
        answer_slowly(&address, sizeof address);
    } else if (!strcmp(role, "unix")) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "%s", argument);
        unlink(argument);
        answer_slowly(&address, sizeof address);
    } else if (!strcmp(role, "lock")) {
        hold_lock(argument);
    } else {
        read_log(argument);
    }
    return 1;
}

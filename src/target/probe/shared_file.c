#include "target/probe/shared_file.h"

#include "target/probe/host_socket.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *put_before(char *end, const char *text, size_t length)
{
    while (length)
        *--end = text[--length];
    return end;
}

static char *put_number_before(char *end, uint32_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

static bool is_the_file(const struct stat *status, uint64_t inode)
{
    return status->st_ino == inode && S_ISREG(status->st_mode) && !status->st_nlink;
}

/* After the recorder has gone, the path may lead to any file of whoever got its pid. */
static int open_in_proc(uint32_t pid, uint32_t fd, uint64_t inode)
{
    char text[32];
    char *path = put_before(text + sizeof text, "", 1);
    path = put_before(put_number_before(path, fd), "/fd/", 4);
    path = put_before(put_number_before(path, pid), "/proc/", 6);
    struct stat status;
    return !stat(path, &status) && is_the_file(&status, inode)
               ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY)
               : -1;
}

static int ask_recorder(struct socket_locator locator)
{
    int line = judder_socket_connect(&locator);
    if (line < 0)
        return -1;
    int fd = judder_socket_ask(line, &locator);
    syscall(SYS_close, line);
    return fd;
}

struct reached_file judder_shared_file_open(const char *locator)
{
    if (locator[0] != 'f' || locator[1] != 'd' || locator[2] != ':')
        return (struct reached_file){.fd = -1};
    locator += 3;
    int inherited = (int)locator_take_number(&locator, 10);
    uint32_t pid = (uint32_t)locator_take_number(&locator, 10);
    uint64_t inode = locator_take_number(&locator, 10);
    struct stat status;
    if (!fstat(inherited, &status) && is_the_file(&status, inode))
        return (struct reached_file){inherited, true, (uint64_t)status.st_size};
    int fd = open_in_proc(pid, (uint32_t)inherited, inode);
    if (fd < 0)
        fd = ask_recorder(socket_locator_in(locator));
    return (struct reached_file){fd, false, fd >= 0 && !fstat(fd, &status) ? (uint64_t)status.st_size : 0};
}

void judder_shared_file_close(struct reached_file file)
{
    if (file.fd >= 0 && !file.is_inherited)
        syscall(SYS_close, file.fd);
}

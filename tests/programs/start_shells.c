/* Usage: start_shells ROOT WAY...
 * Changes its root, and starts a shell by each function of libc that is named. Each prints its LD_PRELOAD. */
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL "/bin/sh"

/* NOLINTBEGIN(cert-env33-c) */
static int start(const char *how)
{
    char script[100];
    snprintf(script, sizeof script, "echo %s \"$LD_PRELOAD\" $KEPT", how);
    char *const arguments[] = {"sh", "-c", script, NULL};
    pid_t pid;
    int status = 1;
#define WAY(function, call)      \
    if (!strcmp(how, #function)) \
    return (call)
    WAY(execve, execve(SHELL, arguments, environ));
    WAY(execv, execv(SHELL, arguments));
    WAY(execvp, execvp("sh", arguments));
    WAY(execvpe, execvpe("sh", arguments, environ));
    WAY(execl, execl(SHELL, "sh", "-c", script, NULL));
    WAY(execlp, execlp("sh", "sh", "-c", script, NULL));
    WAY(execle, execle(SHELL, "sh", "-c", script, NULL, environ));
    WAY(fexecve, fexecve(open(SHELL, O_RDONLY), arguments, environ));
#if __GLIBC_PREREQ(2, 34)
    WAY(execveat, execveat(AT_FDCWD, SHELL, arguments, environ, 0));
#endif
    WAY(posix_spawn,
        posix_spawn(&pid, SHELL, NULL, NULL, arguments, environ) || wait(&status) != pid || status);
    WAY(posix_spawnp,
        posix_spawnp(&pid, "sh", NULL, NULL, arguments, environ) || wait(&status) != pid || status);
    WAY(system, system(script));
    WAY(popen, pclose(popen(script, "w")));
    WAY(missing,
        execv("/missing", arguments) != -1 || !posix_spawn(&pid, "/missing", NULL, NULL, arguments, environ));
    return 1;
}
/* NOLINTEND(cert-env33-c) */

int main(int count, char **words)
{
    if (count < 2 ||
        (strcmp(words[1], "/") != 0 && (unshare(CLONE_NEWUSER) || chroot(words[1]) || chdir("/"))))
        return 2;
    for (int i = 2, status; i < count; i++) {
        if (!fork())
            _exit(start(words[i]) != 0);
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}

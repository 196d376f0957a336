/* Prints what both versions of posix_spawn() make of a script that has no #! line. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__typeof__(posix_spawn) old_spawn;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5");

int main(int count, char **words)
{
    __typeof__(posix_spawn) *const versions[] = {old_spawn, posix_spawn};
    for (int i = 0; count == 2 && i < 2; i++) {
        pid_t pid;
        puts(strerror(versions[i](&pid, words[1], NULL, NULL, words + 1, environ)));
        wait(NULL);
    }
    return 0;
}

/* `sandbox_launcher STEP... -- COMMAND...` takes the steps of a sandbox's launcher, and runs the command. */
#include "scenarios.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void kill_for(unsigned call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                   &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
}

int main(int argc, char **argv)
{
    int at = 1;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++) {
        if (!strcmp(argv[at], "close"))
            closefrom(STDERR_FILENO + 1);
        else
            kill_for(strcmp(argv[at], "forbid_sockets") ? SYS_reboot : SYS_socket);
    }
    REQUIRE(at + 1 < argc);
    execvp(argv[at + 1], argv + at + 1);
    return 127;
}

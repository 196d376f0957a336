/* Preloaded into judder, it spoils what process_vm_readv() gives. So real runtimes are the seeds for fuzzing
 * their readers. The rate keeps changing, since a reader gets deep only while it is low. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static _Thread_local uint64_t state, earlier_word;

static uint64_t next(void)
{
    if (!state)
        state = 2 * strtoull(getenv("GARBLE_SEED") ?: "0", NULL, 10) + 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 16;
}

static uint64_t spoil(uint64_t word, uint64_t address)
{
    const uint64_t choices[] = {0,
                                UINT64_MAX,
                                INT64_MAX,
                                (uint64_t)INT64_MIN,
                                UINT64_C(0x7fffffff7fffffff),
                                UINT64_C(0x8000000080000000),
                                word ^ UINT64_C(1) << next() % 64,
                                word + next() % 256 - 128,
                                address - next() % 16 * sizeof word, /* which makes cycles */
                                earlier_word};
    earlier_word = word;
    return choices[next() % (sizeof choices / sizeof *choices)];
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of glibc are reserved */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count, unsigned long flags)
{
    static _Thread_local unsigned calls;
    ssize_t got = syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
    uint64_t one_in = UINT64_C(16) << calls++ / 256 % 8;
    size_t length = got > 0 && (size_t)got <= local->iov_len ? (size_t)got : 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= length; at += sizeof(uint64_t)) {
        uint64_t word;
        if (next() % one_in)
            continue;
        memcpy(&word, (char *)local->iov_base + at, sizeof word);
        word = spoil(word, (uintptr_t)remote->iov_base + at);
        memcpy((char *)local->iov_base + at, &word, sizeof word);
    }
    return got;
}

/* Has the kernel catch its system calls while it computes, as Wine does for Windows code. With an argument,
 * libc's are caught too. */
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SET_SYSCALL_USER_DISPATCH = 59
};

static volatile char is_catching;
static volatile unsigned long sink;
static volatile sig_atomic_t caught;
static uintptr_t libc_start, libc_bytes;

static int find_libc(struct dl_phdr_info *module, size_t size, void *code)
{
    (void)size;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        libc_start = module->dlpi_addr + segment->p_vaddr;
        libc_bytes = segment->p_memsz;
        if (segment->p_type == PT_LOAD && (uintptr_t)code - libc_start < libc_bytes)
            return 1;
    }
    return 0;
}

static void count_call(int signal)
{
    (void)signal;
    is_catching = 0;
    caught++;
}

__attribute__((noinline)) static void guest_code(void)
{
    is_catching = 1;
    for (int step = 0; step < 5000000; step++)
        sink = sink * 3 + 1;
    long number = SYS_getpid;
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
}

int main(int count, char **words)
{
    (void)words;
    struct sigaction action = {.sa_handler = count_call, .sa_flags = SA_ONSTACK};
    sigaction(SIGSYS, &action, NULL);
    sigaction(SIGSYS, NULL, &action);
    dl_iterate_phdr(find_libc, (void *)action.sa_restorer);
    if (prctl(SET_SYSCALL_USER_DISPATCH, 1L, count > 1 ? 0 : libc_start, count > 1 ? 0 : libc_bytes,
              &is_catching))
        return 77;
    int made = 0;
    for (; clock() < CLOCKS_PER_SEC / 5; made++)
        guest_code();
    printf("%d calls escaped\n", made - caught);
}

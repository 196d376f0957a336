/* System calls without libc, so without errno, cancellation or anyone's wrappers. */
#ifndef JUDDER_TARGET_JUMPS_KERNEL_H
#define JUDDER_TARGET_JUMPS_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

enum {
    PAGE_BYTES = 4096
};

struct kernel_call {
    long number, arguments[6];
};

/* Returns a negative errno on failure. */
static inline long kernel_call(struct kernel_call call)
{
    register long fourth __asm__("r10") = call.arguments[3];
    register long fifth __asm__("r8") = call.arguments[4];
    register long sixth __asm__("r9") = call.arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(call.number)
                     : "D"(call.arguments[0]), "S"(call.arguments[1]), "d"(call.arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return call.number;
}

#define KERNEL(name, ...) kernel_call((struct kernel_call){SYS_##name, {__VA_ARGS__}})

/* Whether the 8 bytes at an address can be read. */
bool kernel_can_read(uintptr_t address);

/* What follows a heading such as "\nThreads:\t" in a status file: a decimal number, or else the first
 * character. It is -1 if the file or the heading is missing. A pid of 0 is the calling thread. */
long kernel_status(int pid, const char *heading);

#endif

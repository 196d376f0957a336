/* Turns a thread's registers and a copy of its stack into locations. Any bytes at all are safe to pass.
 * Each thread needs an unwinder of its own. Off x86-64 it gives only the leaf, as cut. */
#ifndef JUDDER_NATIVE_UNWIND_UNWINDER_H
#define JUDDER_NATIVE_UNWIND_UNWINDER_H

#include "native/modules/address_space.h"
#include "native/modules/debug_options.h"
#include "native/unwind/unwind_state.h"
#include "native/unwind/windows_stack.h"

/* With this as sample_regs_user on x86-64, a sample's registers have the layout of struct user_registers. */
#define USER_REGISTERS_PERF_MASK UINT64_C(0xff01ff)

/* Other architectures need only fill in `ip`. */
struct user_registers {
    uint64_t ax, bx, cx, dx, si, di, bp, sp, ip;
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
};

/* The bytes from the stack pointer upwards: for a perf sample, the first dyn_size. */
struct stack_copy {
    const void *bytes;
    size_t length;
};

enum unwind_status {
    UNWIND_COMPLETE, /* reached the start of the program, the thread or the fiber */
    UNWIND_CUT,      /* ran out of stack copy or of room for locations */
    UNWIND_FAILED,   /* found no way on, or several; the locations so far stand */
};

struct unwind_result {
    size_t count;
    enum unwind_status status;
    bool follows_system_call; /* the thread stood just after a `syscall` instruction */
};

struct unwinder;

/* `options` may be NULL. It matters only for .debug_frame, and debuginfod is never asked. */
struct unwinder *unwinder_new(const struct debug_options *options);
void unwinder_free(struct unwinder *unwinder);

/* A runtime's part in unwind_running() and unwind_blocked(). Zeroed, it has none. */
struct unwind_guide {
    struct unwind_state *states; /* gets one for each location; that of a tail caller knows no register */
    /* Is asked first for each frame, and returns whether it has moved the state to the caller. The
     * region is NULL where no code is known. */
    bool (*step)(void *context, const struct code_region *region, struct unwind_state *state);
    void *context;
};

void unwinder_set_guide(struct unwinder *unwinder, struct unwind_guide guide);

/* Gives the following unwinds the other stack of a thread under Wine. unwind_in_kernel() then expects the
 * thread's system-call frame as its window. */
void unwinder_set_windows_stack(struct unwinder *unwinder, struct windows_stack stack);

/* Fills `locations` leaf first. A caller's location lies inside its call instruction, while the leaf and
 * code that a signal interrupted are exact. A function that was left by a tail call is
 * given by its first address. The gates of glibc (system_call_gates.h) and Wine's dispatchers are left out.
 * All spaces given to one unwinder must share a module set. */
struct unwind_result unwind_running(struct unwinder *unwinder, const struct address_space *space,
                                    const struct user_registers *registers, struct stack_copy stack,
                                    struct module_location *locations, size_t capacity);

/* The same from what /proc/PID/task/TID/syscall tells. It fails at a frame of varying size unless only one
 * caller is possible. */
struct unwind_result unwind_blocked(struct unwinder *unwinder, const struct address_space *space, uint64_t sp,
                                    uint64_t ip, struct stack_copy stack, struct module_location *locations,
                                    size_t capacity);

/* For a thread that is running in a system call, of which the kernel tells no register. `window` is a copy of
 * the memory at `window_address`, from below the stack pointer to as far above it as is at hand.
 * The leaf is the library's wrapper. Where stale frames fit as well as live ones, the inner frames are left
 * out, and the count is 0 if nothing leads to a system call. The status tells of the outer end. */
struct unwind_result unwind_in_kernel(struct unwinder *unwinder, const struct address_space *space,
                                      uint64_t window_address, struct stack_copy window,
                                      struct module_location *locations, size_t capacity);

/* For a stack that another has walked, whose calls lie in `calls`, leaf first. Puts back the functions that
 * were left by tail calls, the one that jumped to the leaf's callee too. */
size_t unwind_restore_tail_calls(struct unwinder *unwinder, struct module_set *modules,
                                 const struct module_location *calls, size_t count,
                                 struct module_location *locations, size_t capacity);

#endif

/* What Mono's two profilers have in common: methods, classes, and what threads do with them. */
#ifndef JUDDER_IMPORT_MONO_MONO_PROFILE_H
#define JUDDER_IMPORT_MONO_MONO_PROFILE_H

#include "base/map.h"
#include "import/core/importers.h"

/* What happened at a monitor. Any other number ends the wait too. */
enum {
    MONO_CONTENTION = 1
};

struct mono_call {
    uint32_t site, stack;
};

struct mono_thread {
    uint32_t track;
    u32_array zones; /* the sites of those that are open */
    ARRAY(struct mono_call) calls;
    struct entry wait; /* its count is 0 while there is none */
};

/* Zeroed but for the first three fields, it is ready. */
struct mono_profile {
    struct input *input;
    struct builder *builder;
    int64_t pid;
    struct map thread_numbers;
    ARRAY(struct mono_thread) threads;
    uint64_t heap_snapshots;
};

/* The pointer lasts until another thread is asked for. */
struct mono_thread *mono_thread(struct mono_profile *mono, uint64_t id);

__attribute__((format(printf, 2, 3))) uint32_t mono_text(struct mono_profile *mono, const char *format, ...);

/* A text that ends in a zero byte. Without one it breaks the cursor. */
struct chars mono_get_text(struct cursor *from);
uint8_t mono_get_byte(struct cursor *from);

/* Zones of the runtime's own, in the category "gc" or "jit". */
uint32_t mono_runtime_site(struct mono_profile *mono, const char *category, uint32_t name);

/* An end closes the zones above its own too, and is ignored if that is not open. */
void mono_begin(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns);
void mono_end(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns);

/* The same for a method, which is on the thread's stack meanwhile. */
void mono_enter(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns);
void mono_leave(struct mono_profile *mono, struct mono_thread *thread, uint32_t site, int64_t time_ns);

/* Puts a method on the stack without a zone. */
void mono_push(struct mono_profile *mono, struct mono_thread *thread, uint32_t site);
uint32_t mono_stack_with(struct mono_profile *mono, uint32_t parent, uint32_t site);

/* For these two, a stack of 0 stands for the thread's own. `type` and `lock` are strings. */
void mono_allocate(struct mono_profile *mono, const struct mono_thread *thread, uint32_t type, uint64_t bytes,
                   uint32_t stack, int64_t time_ns);
void mono_monitor(struct mono_profile *mono, struct mono_thread *thread, uint64_t happening, uint32_t lock,
                  uint32_t stack, int64_t time_ns);

/* Without a thread it has no time either. */
void mono_sample(struct mono_profile *mono, const struct mono_thread *thread, uint32_t stack,
                 int64_t time_ns);
void mono_heap_size(struct mono_profile *mono, const struct mono_thread *thread, uint64_t bytes,
                    int64_t time_ns);

/* Ends the waits that are open, and frees the rest. */
void mono_finish(struct mono_profile *mono);

#endif

/* The state of reading a file of Mono's old logging profiler, which its blocks share. */
#ifndef JUDDER_IMPORT_MONO_MPROF_H
#define JUDDER_IMPORT_MONO_MPROF_H

#include "import/mono/mono_profile.h"

/* Each switches on a field in later blocks. */
enum mprof_directive {
    ALLOCATIONS_HAVE_CALLER = 1,
    ALLOCATIONS_HAVE_OBJECT = 3,
    LOADS_HAVE_ID = 4,
    CLASSES_HAVE_ASSEMBLY = 5,
    METHODS_HAVE_WRAPPER_FLAG = 6,
};

struct mprof_name {
    struct chars text;
    uint32_t string, module;
};

struct mprof {
    struct mono_profile mono;
    struct cursor block;
    uint64_t directives;
    uint64_t first_counter;
    long double ns_per_count;
    struct map assemblies, regions; /* strings by id */
    struct map methods, natives;    /* sites by id */
    struct map classes;             /* numbers in `names` */
    ARRAY(struct mprof_name) names;
};

/* In LEB128 the high bit says that more follows. Here it marks the last byte. */
uint64_t mprof_number(struct mprof *mprof);

/* Returns the counter, and skips the time of day. */
uint64_t mprof_clock(struct mprof *mprof);
int64_t mprof_time_ns(const struct mprof *mprof, uint64_t counter);

static inline uint64_t mprof_number_if(struct mprof *mprof, enum mprof_directive directive)
{
    return mprof->directives >> directive & 1 ? mprof_number(mprof) : 0;
}

static inline bool mprof_goes_on(const struct mprof *mprof)
{
    return !mprof->block.broken && !mprof->mono.input->error;
}

/* Ids that no block has named get a stand-in. */
struct mprof_name mprof_class(struct mprof *mprof, uint64_t id);
uint32_t mprof_method(struct mprof *mprof, uint64_t id);

void mprof_read_events(struct mprof *mprof);
void mprof_read_samples(struct mprof *mprof);

#endif

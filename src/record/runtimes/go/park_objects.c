#include "record/runtimes/go/park_objects.h"

#include "record/runtimes/go/peek.h"

#include <inttypes.h>
#include <limits.h>

enum {
    MAX_DEPTH = 5, /* from gopark to the function that tells */
    MAX_SEARCHED_WORDS = 32,
    MAX_CHANNELS_OF_TICKER = 3,
    SPILLED_WORDS = 2,      /* a function keeps its arguments in its caller's frame */
    MUTEX_SEMAPHORE_AT = 4, /* in sync.Mutex, after its state */
};

static const struct {
    const char *function;
    enum object_type type;
} parkers[] = {
    {"internal/poll.runtime_pollWait", OBJECT_DESCRIPTORS},
    {"runtime.chanrecv", OBJECT_CHANNEL},
    {"runtime.chansend", OBJECT_CHANNEL},
    {"runtime.selectgo", OBJECT_CHANNEL},
    {"time.Sleep", OBJECT_TIMER},
    {"sync.runtime_SemacquireMutex", OBJECT_LOCK},
    {"internal/sync.runtime_SemacquireMutex", OBJECT_LOCK},
    {"sync.runtime_SemacquireRWMutex", OBJECT_LOCK},
    {"sync.runtime_SemacquireRWMutexR", OBJECT_LOCK},
    {"sync.runtime_Semacquire", OBJECT_CONDITION},
    {"sync.runtime_SemacquireWaitGroup", OBJECT_CONDITION},
    {"sync.runtime_notifyListWait", OBJECT_CONDITION},
};

/* The frames from gopark up to the function that tells the type. */
struct parking {
    enum object_type type;
    const char *function, *caller;
    const uint64_t *words;
    size_t word_count;
};

static struct parking find_parking(const struct go_program *program, uint64_t pc, struct stack_copy stack)
{
    struct parking parking = {.caller = "", .words = stack.bytes};
    struct go_function function;
    for (int depth = 0;
         depth <= MAX_DEPTH && go_function_at(program->module, pc - program->bias - 1, &function); depth++) {
        if (parking.type) {
            parking.caller = function.name;
            parking.word_count = MIN(parking.word_count + SPILLED_WORDS, stack.length / sizeof pc);
            break;
        }
        int32_t frame_bytes = go_frame_bytes_at(program->module, &function, pc - program->bias - 1);
        size_t count = parking.word_count + (size_t)frame_bytes / sizeof pc + 1;
        if (frame_bytes < 0 || count > stack.length / sizeof pc)
            break;
        parking.word_count = count;
        pc = parking.words[count - 1];
        parking.function = function.name;
        for (size_t i = 0; i < COUNT_OF(parkers); i++)
            parking.type = strcmp(function.name, parkers[i].function) ? parking.type : parkers[i].type;
    }
    return parking;
}

/* The runtime's record of a wait points back to its goroutine, which no other value in those frames does at
 * that offset. */
static uint64_t find_record(const struct go_program *program, const struct goroutine *goroutine,
                            const struct parking *parking, uint32_t offset)
{
    const uint64_t lowest_address = 1 << 20;
    for (size_t i = 0; i < MIN(parking->word_count, MAX_SEARCHED_WORDS); i++) {
        uint64_t word = parking->words[i];
        bool is_on_stack = word >= goroutine->state.stack_low && word < goroutine->state.stack_high;
        if (word >= lowest_address && word % sizeof word == 0 && !is_on_stack &&
            !module_segment_at(program->module, word - program->bias) &&
            peek_word(program, word + offset) == goroutine->address)
            return word;
    }
    return 0;
}

static uint32_t descriptor_object(const struct go_program *program, const struct goroutine *goroutine,
                                  const struct parking *parking)
{
    const struct go_layout *layout = program->layout;
    for (enum descriptor_use use = USE_READ; layout->pollDesc.bytes && use <= USE_WRITE; use++) {
        uint64_t record = find_record(program, goroutine, parking,
                                      use == USE_READ ? layout->pollDesc.rg : layout->pollDesc.wg);
        char link[PATH_MAX];
        struct descriptor descriptor = {program->live_tid, .use = use, .link = link};
        descriptor.fd = record ? (int)peek_word(program, record + layout->pollDesc.fd) : -1;
        if (record && procfs_descriptor_link(descriptor.tid, descriptor.fd, link, sizeof link))
            return objects_add_descriptors(program->table->objects, &descriptor, 1);
    }
    return 0;
}

static uint32_t lock_object(const struct go_program *program, const struct goroutine *goroutine,
                            const struct parking *parking)
{
    const struct go_layout *layout = program->layout;
    uint64_t record = layout->sudog.bytes ? find_record(program, goroutine, parking, layout->sudog.g) : 0;
    uint64_t address = record ? peek_word(program, record + layout->sudog.elem) : 0;
    if (!address)
        return 0;
    address -= strstr(parking->caller, "(*Mutex).lockSlow") ? MUTEX_SEMAPHORE_AT : 0;
    char name[24];
    snprintf(name, sizeof name, "0x%" PRIx64, address);
    struct object_description lock = {OBJECT_LOCK, .name = name};
    if (module_segment_at(program->module, address - program->bias))
        lock.variable = (struct module_location){address - program->bias, program->module->id};
    return objects_add(program->table->objects, lock);
}

/* Timers and tickers send the time over a channel. A select mostly has one for being stopped beside that,
 * which carries nothing. Returns how many channels there are if that is all, or else 0. */
static size_t count_channels_of_ticker(const struct go_program *program, const struct goroutine *goroutine)
{
    const struct go_layout *layout = program->layout;
    uint64_t record = layout->sudog.bytes && layout->hchan.bytes ? goroutine->state.waiting : 0;
    size_t count = 0;
    bool has_time = false;
    for (; record; record = peek_word(program, record + layout->sudog.waitlink)) {
        uint64_t channel = peek_word(program, record + layout->sudog.c);
        enum go_type type =
            go_type_at(program->module, peek_word(program, channel + layout->hchan.elemtype) - program->bias);
        if (type == GO_TYPE_OTHER || ++count > MAX_CHANNELS_OF_TICKER)
            return 0;
        has_time |= type == GO_TYPE_TIME;
    }
    return has_time ? count : 0;
}

bool park_find_object(const struct go_program *program, struct goroutine *goroutine, struct stack_copy stack)
{
    struct parking parking = find_parking(program, goroutine->state.pc, stack);
    struct go_wait *wait = &goroutine->wait;
    wait->is_for_input = parking.type == OBJECT_DESCRIPTORS;
    if (parking.type == OBJECT_DESCRIPTORS)
        wait->object = descriptor_object(program, goroutine, &parking);
    else if (parking.type == OBJECT_LOCK)
        wait->object = lock_object(program, goroutine, &parking);
    size_t channels = parking.type == OBJECT_CHANNEL ? count_channels_of_ticker(program, goroutine) : 0;
    if (channels == 1 && strcmp(parking.function, "runtime.chansend") != 0)
        parking.type = OBJECT_TIMER;
    wait->is_for_tick = channels > 1;
    wait->is_for_lock = parking.type == OBJECT_LOCK;
    /* A goroutine enters itself in a descriptor's record only once it has parked. */
    bool is_final = !wait->is_for_input || wait->object || !program->layout->pollDesc.bytes;
    if (parking.type && !wait->object)
        wait->object =
            objects_add(program->table->objects, (struct object_description){.type = parking.type});
    return is_final;
}

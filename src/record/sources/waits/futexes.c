#include "record/sources/waits/futexes.h"

#include "os/remote_memory.h"
#include "record/sources/sampler/script_stacks.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>

static uint32_t sibling_serial(const struct thread_table *table, const struct seen_thread *thread,
                               uint64_t tid)
{
    const struct seen_thread *other = tid <= INT32_MAX ? thread_table_thread(table, (pid_t)tid) : NULL;
    bool are_ids_ours = thread->process->pid_namespace == table->own_pid_namespace;
    return other && are_ids_ours && other != thread && other->process == thread->process ? other->serial : 0;
}

/* A futex is only a word, so these rest on how glibc lays out what is around it. A word that is no lock has
 * next to it, almost surely, no id of a live thread of this very process. */
static void find_partner(const struct thread_table *table, const struct seen_thread *thread,
                         const struct system_call *call, struct wait_snapshot *snapshot)
{
    uint64_t address = call->arguments[0], expected = (uint32_t)call->arguments[2];
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    pthread_mutex_t mutex = {0};
    remote_memory_read(thread->tid, address, &mutex, sizeof mutex);
    uint32_t owner = sibling_serial(table, thread, (uint32_t)mutex.__data.__owner);
    bool is_word_the_owner =
        operation == FUTEX_LOCK_PI || expected & FUTEX_WAITERS; /* inheriting or robust */
    uint32_t holder = is_word_the_owner
                          ? sibling_serial(table, thread, (uint32_t)mutex.__data.__lock & FUTEX_TID_MASK)
                      : expected == 2 ? owner
                                      : 0;
    /* Readers wait on one word of a write-locked rwlock and writers on the next. */
    for (size_t word = 0; !holder && expected == 3 && word < 2; word++) {
        pthread_rwlock_t rwlock = {0};
        remote_memory_read(thread->tid,
                           address - offsetof(pthread_rwlock_t, __data.__wrphase_futex) - word * sizeof(int),
                           &rwlock, sizeof rwlock);
        holder = sibling_serial(table, thread, (uint32_t)rwlock.__data.__cur_writer);
    }
    snapshot->state = holder ? STATE_LOCK : STATE_BLOCKED;
    /* A join waits for the word to stop being the thread's id. */
    snapshot->other_thread =
        holder || call->arguments[1] & FUTEX_PRIVATE_FLAG ? holder : sibling_serial(table, thread, expected);
}

static struct module_location variable_at(const struct address_space *space, uint64_t address)
{
    size_t count;
    const struct code_region *regions = address_space_regions(space, &count);
    /* A module's data comes after its code. */
    while (count && regions[count - 1].start > address)
        count--;
    const struct code_region *code = count ? &regions[count - 1] : NULL;
    return code && code->module->kind == MODULE_ELF && module_segment_at(code->module, address - code->bias)
               ? (struct module_location){.module = code->module->id, .address = address - code->bias}
               : (struct module_location){0};
}

uint32_t futex_examine(struct thread_table *table, const struct seen_thread *thread,
                       const struct system_call *call, struct wait_snapshot *snapshot)
{
    if (script_stacks_find_lock(table, thread, call->arguments[0], snapshot))
        return snapshot->object;
    find_partner(table, thread, call, snapshot);
    bool is_lock = snapshot->state == STATE_LOCK;
    if (!is_lock && snapshot->other_thread)
        return 0;
    struct module_location variable = variable_at(thread->process->space, call->arguments[0]);
    if (!is_lock && !variable.module)
        return objects_add(table->objects,
                           (struct object_description){.type = call->arguments[1] & FUTEX_PRIVATE_FLAG
                                                                   ? OBJECT_CONDITION
                                                                   : OBJECT_SEMAPHORE});
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, call->arguments[0]);
    return objects_add(table->objects, (struct object_description){is_lock ? OBJECT_LOCK : OBJECT_CONDITION,
                                                                   address, .variable = variable});
}

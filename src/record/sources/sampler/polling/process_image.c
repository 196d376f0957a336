#include "record/sources/sampler/polling/process_image.h"

#include "os/cpu_time.h"

/* Some changes leave no sign. But with thousands of threads, the list takes milliseconds to read. */
#define MAPS_FRESH_NS (200 * MILLISECOND_NS)
/* The loader takes a library's whole room first, and then maps its code into that. */
#define FILLING_NS (100 * MILLISECOND_NS)

enum {
    LOADING_SHARE_DIVISOR = 500
};

bool process_image_is_replaced(struct seen_process *process)
{
    uint64_t signature = procfs_image_signature(process->pid);
    return process->image.is_replaced |= signature && signature != process->image.signature;
}

static void load(struct seen_process *process, uint64_t unloads)
{
    struct process_image *image = &process->image;
    int64_t start_ns = cpu_time_of_caller();
    image->loaded_ns = monotonic_ns();
    if (!address_space_load(process->space))
        image->unloads = MAX(image->unloads, unloads);
    image->stale_ns =
        image->loaded_ns + MAX(MAPS_FRESH_NS, (cpu_time_of_caller() - start_ns) * LOADING_SHARE_DIVISOR);
}

/* The whole size is far cheaper to read than that of its code. */
static bool has_size_changed_lately(const struct seen_thread *thread)
{
    struct process_image *image = &thread->process->image;
    uint64_t earlier_pages = image->mapped_pages;
    image->checked_ns = monotonic_ns();
    image->mapped_pages = procfs_mapped_pages(thread->process->pid, thread->tid) ?: earlier_pages;
    if (image->mapped_pages != earlier_pages)
        image->resized_ns = image->checked_ns;
    return image->checked_ns - image->resized_ns < FILLING_NS;
}

bool process_image_refresh(const struct seen_thread *thread, struct image_signs signs)
{
    struct seen_process *process = thread->process;
    struct process_image *image = &process->image;
    bool is_later = signs.time_ns > image->loaded_ns;
    bool is_stale = signs.unloads > image->unloads || signs.time_ns > image->stale_ns ||
                    (is_later && signs.ip && !address_space_region_at(process->space, signs.ip));
    bool is_resized =
        (is_stale || (is_later && signs.time_ns > image->checked_ns)) && has_size_changed_lately(thread);
    if (!is_stale && !is_resized)
        return !image->is_replaced;
    if (process_image_is_replaced(process))
        return false;
    if (is_stale)
        load(process, signs.unloads);
    else
        address_space_load_if_resized(process->space, thread->tid);
    return true;
}

struct address_space *process_image_space_for(const struct seen_thread *thread, struct image_signs signs,
                                              struct stack_copy stack, const struct timer_header *header)
{
    struct seen_process *process = thread->process;
    struct process_image *image = &process->image;
    /* The count of unloads misses a dlclose() that passes by our library, so the code is checked as well. */
    if (signs.unloads <= image->unloads &&
        !address_space_confirm(process->space, thread->tid, signs.ip, stack.bytes, stack.length)) {
        image->changed_ns = monotonic_ns();
        process_image_is_replaced(process);
    }
    if (!process_image_refresh(thread, signs))
        return NULL;
    if (signs.unloads > image->unloads) /* the process has ended, and any library may have gone first */
        return address_space_as_of(process->space, 0);
    bool may_be_newer = header->unloads != signs.unloads ||
                        signs.time_ns < MAX(image->changed_ns, address_space_lost_library_ns(process->space));
    return may_be_newer ? address_space_as_of(process->space, signs.time_ns) : process->space;
}

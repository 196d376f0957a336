#include "target/graphics/library/vulkan_timestamps.h"

#include "target/graphics/library/vulkan_queries.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    MAX_QUEUES = 32,
    NO_BLOCK = -1,
};

/* A primary command buffer. */
struct commands {
    VkCommandBuffer handle; /* first, as for `struct pool`: the key of its tree */
    uint32_t family, queue;
    int block;
    bool is_timed, can_stamp, is_pending;
    struct gpu_work work;
    LIST_ENTRY(commands) in_pool, in_pending;
};

struct pool {
    VkCommandPool handle;
    uint32_t family;
    LIST_HEAD(, commands) buffers;
};

struct vulkan_timestamps {
    pthread_mutex_t lock; /* over all but the commands that are being recorded, which one thread has */
    struct vulkan_queries queries;
    void *pools, *buffers;
    LIST_HEAD(, commands) pending;
    bool is_block_used[QUERY_BLOCKS];
    _Atomic bool has_multiview;
    _Atomic bool has_split_pass; /* no command may come between its parts, which may be in any two buffers */
    uint32_t queue_count;
    struct {
        VkQueue handle;
        uint32_t number;
    } queues[MAX_QUEUES];
};

bool vulkan_timestamps_are_possible(const struct dispatch *instance, VkPhysicalDevice physical_device)
{
    uint32_t count = 0;
    if (!instance->has_properties2 ||
        instance->vkEnumerateDeviceExtensionProperties(physical_device, NULL, &count, NULL) != VK_SUCCESS)
        return false;
    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    bool has_clock = false;
    if (all && instance->vkEnumerateDeviceExtensionProperties(physical_device, NULL, &count, all) >= 0)
        for (uint32_t i = 0; i < count; i++)
            has_clock |= !strcmp(all[i].extensionName, CLOCK_EXTENSION);
    free(all);
    return has_clock;
}

struct vulkan_timestamps *vulkan_timestamps_open(const struct dispatch *instance,
                                                 VkPhysicalDevice physical_device, VkDevice device,
                                                 PFN_vkGetDeviceProcAddr find)
{
    struct vulkan_timestamps *times = calloc(1, sizeof *times);
    if (!times)
        return NULL;
    pthread_mutex_init(&times->lock, NULL);
    if (vulkan_queries_open(&times->queries, instance, physical_device, device, find))
        return times;
    vulkan_timestamps_close(times);
    return NULL;
}

void vulkan_timestamps_close(struct vulkan_timestamps *times)
{
    if (!times)
        return;
    vulkan_timestamps_collect(times);
    vulkan_queries_close(&times->queries);
    tdestroy(times->pools, free);
    tdestroy(times->buffers, free);
    free(times);
}

static int compare_handles(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static void *find(void *const *tree, uint64_t handle)
{
    void **found = tfind(&handle, tree, compare_handles);
    return found ? *found : NULL;
}

/* Frees the record if it cannot be added. */
static bool add(void **tree, void *record)
{
    void **added = tsearch(record, tree, compare_handles);
    if (added && *added == record)
        return true;
    free(record);
    return false;
}

/* Unless it `must_end`, it stays pending until its results have come. */
static void settle(struct vulkan_timestamps *times, struct commands *commands, bool must_end)
{
    if (!commands->is_pending)
        return;
    bool is_reported = vulkan_queries_report(&times->queries, (uint32_t)commands->block, &commands->work,
                                             commands->queue, commands->family);
    if (!is_reported && !must_end)
        return;
    if (!is_reported)
        gpu_work_report_loss(&commands->work, commands->queue);
    commands->is_pending = false;
    LIST_REMOVE(commands, in_pending);
}

static void settle_all(struct vulkan_timestamps *times)
{
    for (struct commands *commands = LIST_FIRST(&times->pending), *next; commands; commands = next) {
        next = LIST_NEXT(commands, in_pending);
        settle(times, commands, false);
    }
}

static void remove_commands(struct vulkan_timestamps *times, struct commands *commands)
{
    settle(times, commands, true);
    if (commands->block != NO_BLOCK)
        times->is_block_used[commands->block] = false;
    LIST_REMOVE(commands, in_pool);
    tdelete(commands, &times->buffers, compare_handles);
    free(commands);
}

/* Runs the statement that follows under the lock, or not at all without `times`. */
#define with_lock(times)                                                               \
    for (bool is_locked_ = (times) && !pthread_mutex_lock(&(times)->lock); is_locked_; \
         is_locked_ = false, pthread_mutex_unlock(&(times)->lock))

void vulkan_timestamps_collect(struct vulkan_timestamps *times)
{
    with_lock (times)
        settle_all(times);
}

void vulkan_timestamps_add_pool(struct vulkan_timestamps *times, VkCommandPool pool,
                                const VkCommandPoolCreateInfo *info)
{
    with_lock (times) {
        uint32_t family = info->queueFamilyIndex;
        bool can_stamp = family < MAX_QUEUE_FAMILIES && times->queries.bits[family] &&
                         !(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT);
        struct pool *added = can_stamp ? malloc(sizeof *added) : NULL;
        if (added) {
            *added = (struct pool){pool, .family = family};
            add(&times->pools, added);
        }
    }
}

void vulkan_timestamps_remove_pool(struct vulkan_timestamps *times, VkCommandPool pool)
{
    with_lock (times) {
        struct pool *known = find(&times->pools, (uint64_t)pool);
        for (struct commands *each = known ? LIST_FIRST(&known->buffers) : NULL, *next; each; each = next) {
            next = LIST_NEXT(each, in_pool);
            remove_commands(times, each);
        }
        if (known)
            tdelete(known, &times->pools, compare_handles);
        free(known);
    }
}

void vulkan_timestamps_add(struct vulkan_timestamps *times, const VkCommandBuffer *buffers,
                           const VkCommandBufferAllocateInfo *info)
{
    with_lock (times) {
        struct pool *pool = info->level == VK_COMMAND_BUFFER_LEVEL_PRIMARY
                                ? find(&times->pools, (uint64_t)info->commandPool)
                                : NULL;
        for (uint32_t i = 0; pool && i < info->commandBufferCount; i++) {
            struct commands *commands = malloc(sizeof *commands);
            if (!commands)
                break;
            *commands = (struct commands){buffers[i], pool->family, .block = NO_BLOCK};
            if (add(&times->buffers, commands))
                LIST_INSERT_HEAD(&pool->buffers, commands, in_pool);
        }
    }
}

void vulkan_timestamps_remove(struct vulkan_timestamps *times, const VkCommandBuffer *buffers, uint32_t count)
{
    with_lock (times) {
        for (uint32_t i = 0; i < count; i++) {
            struct commands *commands = find(&times->buffers, (uintptr_t)buffers[i]);
            if (commands)
                remove_commands(times, commands);
        }
    }
}

static int take_block(struct vulkan_timestamps *times)
{
    bool *unused = memchr(times->is_block_used, false, sizeof times->is_block_used);
    if (!unused)
        return NO_BLOCK;
    *unused = true;
    return (int)(unused - times->is_block_used);
}

static void write_stamp(const struct vulkan_timestamps *times, const struct commands *commands, int stamp)
{
    vulkan_queries_write(&times->queries, commands->handle, (uint32_t)commands->block, stamp);
}

void vulkan_timestamps_begin(struct vulkan_timestamps *times, VkCommandBuffer buffer)
{
    struct commands *commands = NULL;
    with_lock (times) {
        if (!(commands = find(&times->buffers, (uintptr_t)buffer)))
            continue;
        settle(times, commands, true);
        commands->block = commands->block == NO_BLOCK ? take_block(times) : commands->block;
        commands->can_stamp = commands->is_timed = commands->block != NO_BLOCK && !times->has_split_pass;
    }
    if (!commands || !commands->is_timed)
        return;
    vulkan_queries_reset(&times->queries, buffer, (uint32_t)commands->block);
    write_stamp(times, commands, gpu_work_begin(&commands->work));
}

static struct commands *timed(struct vulkan_timestamps *times, VkCommandBuffer buffer)
{
    struct commands *commands = NULL;
    with_lock (times)
        commands = find(&times->buffers, (uintptr_t)buffer);
    return commands && commands->is_timed ? commands : NULL;
}

void vulkan_timestamps_end(struct vulkan_timestamps *times, VkCommandBuffer buffer)
{
    struct commands *commands = timed(times, buffer);
    if (!commands)
        return;
    write_stamp(times, commands, gpu_work_end(&commands->work));
    vulkan_queries_copy(&times->queries, buffer, (uint32_t)commands->block, commands->work.stamp_count);
}

static void write_owed_ends(const struct vulkan_timestamps *times, struct commands *commands)
{
    for (int stamp; commands->can_stamp && (stamp = gpu_work_next_end(&commands->work)) >= 0;)
        write_stamp(times, commands, stamp);
}

void vulkan_timestamps_push_label(struct vulkan_timestamps *times, VkCommandBuffer buffer, const char *name)
{
    struct commands *commands = timed(times, buffer);
    if (commands)
        write_stamp(times, commands,
                    gpu_work_push(&commands->work, gpu_zone_name(name, -1), commands->can_stamp));
}

void vulkan_timestamps_pop_label(struct vulkan_timestamps *times, VkCommandBuffer buffer)
{
    struct commands *commands = timed(times, buffer);
    if (!commands)
        return;
    gpu_work_pop(&commands->work);
    write_owed_ends(times, commands);
}

void vulkan_timestamps_note_pass(struct vulkan_timestamps *times, const VkRenderPassCreateInfo *info)
{
    for (const VkBaseInStructure *item = info->pNext; times && item; item = item->pNext)
        if (item->sType == VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO)
            times->has_multiview = true;
}

void vulkan_timestamps_note_pass2(struct vulkan_timestamps *times, const VkRenderPassCreateInfo2 *info)
{
    for (uint32_t i = 0; times && i < info->subpassCount; i++)
        if (info->pSubpasses[i].viewMask)
            times->has_multiview = true;
}

static void allow_stamps(struct vulkan_timestamps *times, VkCommandBuffer buffer, bool can_stamp)
{
    struct commands *commands = timed(times, buffer);
    if (!commands)
        return;
    commands->can_stamp = can_stamp;
    write_owed_ends(times, commands);
}

void vulkan_timestamps_enter_subpass(struct vulkan_timestamps *times, VkCommandBuffer buffer,
                                     VkSubpassContents contents)
{
    allow_stamps(times, buffer, times && !times->has_multiview && contents == VK_SUBPASS_CONTENTS_INLINE);
}

void vulkan_timestamps_enter_rendering(struct vulkan_timestamps *times, VkCommandBuffer buffer,
                                       const VkRenderingInfo *info)
{
    struct commands *commands = timed(times, buffer);
    if (commands && info->flags & (VK_RENDERING_SUSPENDING_BIT | VK_RENDERING_RESUMING_BIT)) {
        times->has_split_pass = true;
        commands->is_timed = false;
    }
    allow_stamps(times, buffer, !info->viewMask && !info->flags);
}

void vulkan_timestamps_leave_pass(struct vulkan_timestamps *times, VkCommandBuffer buffer)
{
    allow_stamps(times, buffer, true);
}

static uint32_t number_of(struct vulkan_timestamps *times, VkQueue queue)
{
    uint32_t at = 0;
    while (at < times->queue_count && times->queues[at].handle != queue)
        at++;
    if (at == MAX_QUEUES)
        return times->queues[at - 1].number;
    if (at == times->queue_count) {
        times->queues[times->queue_count++].handle = queue;
        times->queues[at].number = gpu_new_queue_number();
    }
    return times->queues[at].number;
}

static void note_submission(struct vulkan_timestamps *times, VkQueue queue, VkCommandBuffer buffer)
{
    struct commands *commands = find(&times->buffers, (uintptr_t)buffer);
    if (!commands)
        return;
    settle(times, commands, true);
    commands->queue = number_of(times, queue);
    gpu_work_submit(&commands->work);
    if (!commands->is_timed) {
        gpu_work_report_loss(&commands->work, commands->queue);
        return;
    }
    vulkan_queries_clear_results(&times->queries, (uint32_t)commands->block, commands->work.stamp_count);
    commands->is_pending = true;
    LIST_INSERT_HEAD(&times->pending, commands, in_pending);
}

void vulkan_timestamps_submit(struct vulkan_timestamps *times, VkQueue queue, const VkSubmitInfo *infos,
                              uint32_t count)
{
    with_lock (times) {
        settle_all(times);
        for (uint32_t i = 0; i < count; i++)
            for (uint32_t at = 0; at < infos[i].commandBufferCount; at++)
                note_submission(times, queue, infos[i].pCommandBuffers[at]);
    }
}

void vulkan_timestamps_submit2(struct vulkan_timestamps *times, VkQueue queue, const VkSubmitInfo2 *infos,
                               uint32_t count)
{
    with_lock (times) {
        settle_all(times);
        for (uint32_t i = 0; i < count; i++)
            for (uint32_t at = 0; at < infos[i].commandBufferInfoCount; at++)
                note_submission(times, queue, infos[i].pCommandBufferInfos[at].commandBuffer);
    }
}

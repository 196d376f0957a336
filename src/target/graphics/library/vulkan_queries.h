/* The queries of a Vulkan device in blocks, each with memory that the host sees for their results. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_QUERIES_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_QUERIES_H

#include "target/graphics/library/gpu_work.h"
#include "target/graphics/library/vulkan_dispatch.h"

enum {
    QUERY_BLOCKS = 1024,
    MAX_QUEUE_FAMILIES = 16,
};

#define EACH_QUERY_CALL(X)           \
    X(vkCreateQueryPool)             \
    X(vkDestroyQueryPool)            \
    X(vkCreateBuffer)                \
    X(vkDestroyBuffer)               \
    X(vkGetBufferMemoryRequirements) \
    X(vkAllocateMemory)              \
    X(vkFreeMemory)                  \
    X(vkBindBufferMemory)            \
    X(vkMapMemory)                   \
    X(vkCmdResetQueryPool)           \
    X(vkCmdWriteTimestamp)           \
    X(vkCmdCopyQueryPoolResults)     \
    X(vkCmdPipelineBarrier)          \
    X(vkGetCalibratedTimestampsEXT)

struct vulkan_queries {
    VkDevice device;
    EACH_QUERY_CALL(DISPATCH_FIELD)
    VkQueryPool pool;
    VkBuffer buffer;
    VkDeviceMemory memory;
    volatile uint64_t (*results)[WIRE_MAX_GPU_STAMPS];
    uint32_t bits[MAX_QUEUE_FAMILIES]; /* of a timestamp; 0 where a queue cannot run all that is needed */
    struct gpu_clock clock;
};

/* Takes a zeroed one, which must be closed whatever the outcome. */
bool vulkan_queries_open(struct vulkan_queries *queries, const struct dispatch *instance,
                         VkPhysicalDevice physical_device, VkDevice device, PFN_vkGetDeviceProcAddr find);
void vulkan_queries_close(struct vulkan_queries *queries);

/* These add commands to a buffer. A stamp below 0 is none. */
void vulkan_queries_reset(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block);
void vulkan_queries_write(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block,
                          int stamp);
void vulkan_queries_copy(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block,
                         uint32_t count);

/* Call it before each submission of those commands. */
void vulkan_queries_clear_results(const struct vulkan_queries *queries, uint32_t block, uint32_t count);

/* Returns false if the results have yet to come. */
bool vulkan_queries_report(struct vulkan_queries *queries, uint32_t block, const struct gpu_work *work,
                           uint32_t queue, uint32_t family);

#endif

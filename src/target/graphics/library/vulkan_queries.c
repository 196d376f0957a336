#include "target/graphics/library/vulkan_queries.h"

#define BLOCK_BYTES (WIRE_MAX_GPU_STAMPS * sizeof(uint64_t))

static bool map_results(struct vulkan_queries *queries, const VkPhysicalDeviceMemoryProperties *types)
{
    const VkMemoryPropertyFlags needed =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = QUERY_BLOCKS * BLOCK_BYTES,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (queries->vkCreateBuffer(queries->device, &buffer, NULL, &queries->buffer) != VK_SUCCESS) {
        queries->buffer = VK_NULL_HANDLE;
        return false;
    }
    VkMemoryRequirements needs;
    queries->vkGetBufferMemoryRequirements(queries->device, queries->buffer, &needs);
    uint32_t type = 0;
    while (type < types->memoryTypeCount &&
           !(needs.memoryTypeBits >> type & 1 && (types->memoryTypes[type].propertyFlags & needed) == needed))
        type++;
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    if (type == types->memoryTypeCount ||
        queries->vkAllocateMemory(queries->device, &memory, NULL, &queries->memory) != VK_SUCCESS) {
        queries->memory = VK_NULL_HANDLE;
        return false;
    }
    return queries->vkBindBufferMemory(queries->device, queries->buffer, queries->memory, 0) == VK_SUCCESS &&
           queries->vkMapMemory(queries->device, queries->memory, 0, VK_WHOLE_SIZE, 0,
                                (void **)&queries->results) == VK_SUCCESS;
}

bool vulkan_queries_open(struct vulkan_queries *queries, const struct dispatch *instance,
                         VkPhysicalDevice physical_device, VkDevice device, PFN_vkGetDeviceProcAddr find)
{
    bool has_all = true;
#define FIND(call) has_all &= (queries->call = (PFN_##call)find(device, #call)) != NULL;
    EACH_QUERY_CALL(FIND)
    if (!has_all)
        return false;
    queries->device = device;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties types;
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t family_count = MAX_QUEUE_FAMILIES;
    instance->vkGetPhysicalDeviceProperties(physical_device, &properties);
    instance->vkGetPhysicalDeviceMemoryProperties(physical_device, &types);
    instance->vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &family_count, families);
    queries->clock.tick_ns = properties.limits.timestampPeriod;
    for (uint32_t i = 0; i < family_count; i++)
        if (families[i].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT))
            queries->bits[i] = families[i].timestampValidBits;
    VkQueryPoolCreateInfo pool = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = QUERY_BLOCKS * WIRE_MAX_GPU_STAMPS};
    if (queries->vkCreateQueryPool(device, &pool, NULL, &queries->pool) != VK_SUCCESS)
        queries->pool = VK_NULL_HANDLE;
    return queries->pool && map_results(queries, &types);
}

void vulkan_queries_close(struct vulkan_queries *queries)
{
    if (!queries->device)
        return;
    queries->vkDestroyQueryPool(queries->device, queries->pool, NULL);
    queries->vkDestroyBuffer(queries->device, queries->buffer, NULL);
    queries->vkFreeMemory(queries->device, queries->memory, NULL);
}

void vulkan_queries_reset(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block)
{
    queries->vkCmdResetQueryPool(buffer, queries->pool, block * WIRE_MAX_GPU_STAMPS, WIRE_MAX_GPU_STAMPS);
}

/* Also a first stamp waits for all before it, so that the work of two buffers never overlaps. */
void vulkan_queries_write(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block,
                          int stamp)
{
    if (stamp >= 0)
        queries->vkCmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries->pool,
                                     block * WIRE_MAX_GPU_STAMPS + (uint32_t)stamp);
}

/* The barrier is for the host, and for the same copy in a buffer that is submitted twice at once. */
void vulkan_queries_copy(const struct vulkan_queries *queries, VkCommandBuffer buffer, uint32_t block,
                         uint32_t count)
{
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_HOST_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = queries->buffer,
                                     .offset = block * BLOCK_BYTES,
                                     .size = BLOCK_BYTES};
    queries->vkCmdCopyQueryPoolResults(buffer, queries->pool, block * WIRE_MAX_GPU_STAMPS, count,
                                       queries->buffer, barrier.offset, sizeof(uint64_t),
                                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    queries->vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                  VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 1,
                                  &barrier, 0, NULL);
}

void vulkan_queries_clear_results(const struct vulkan_queries *queries, uint32_t block, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        queries->results[block][i] = 0;
}

static uint64_t read_clock(const void *context)
{
    const struct vulkan_queries *queries = context;
    VkCalibratedTimestampInfoEXT info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                         .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t now, deviation;
    return queries->vkGetCalibratedTimestampsEXT(queries->device, 1, &info, &now, &deviation) == VK_SUCCESS
               ? now
               : 0;
}

bool vulkan_queries_report(struct vulkan_queries *queries, uint32_t block, const struct gpu_work *work,
                           uint32_t queue, uint32_t family)
{
    uint64_t ticks[WIRE_MAX_GPU_STAMPS];
    for (uint32_t i = work->stamp_count; i--;)
        if (!(ticks[i] = queries->results[block][i]))
            return false;
    gpu_clock_refresh(&queries->clock, read_clock, queries);
    return gpu_work_report(work, queue, &queries->clock, ticks, queries->bits[family]);
}

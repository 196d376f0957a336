/* Measures the GPU's work on a Vulkan device. Each primary command buffer gets timestamps at its ends and
 * around its labels, and ends by copying them into memory that the host sees. So submissions stay as they
 * are, and nothing is waited for. Each of these does nothing without `times`. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_TIMESTAMPS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_TIMESTAMPS_H

#include "target/graphics/library/vulkan_dispatch.h"

#include <stdbool.h>

/* Whether the device could be measured, if it were given this extension. */
bool vulkan_timestamps_are_possible(const struct dispatch *instance, VkPhysicalDevice physical_device);
#define CLOCK_EXTENSION VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME

/* Returns NULL if something is lacking. */
struct vulkan_timestamps *vulkan_timestamps_open(const struct dispatch *instance,
                                                 VkPhysicalDevice physical_device, VkDevice device,
                                                 PFN_vkGetDeviceProcAddr find);
void vulkan_timestamps_close(struct vulkan_timestamps *times);

void vulkan_timestamps_add_pool(struct vulkan_timestamps *times, VkCommandPool pool,
                                const VkCommandPoolCreateInfo *info);
void vulkan_timestamps_remove_pool(struct vulkan_timestamps *times, VkCommandPool pool);
void vulkan_timestamps_add(struct vulkan_timestamps *times, const VkCommandBuffer *buffers,
                           const VkCommandBufferAllocateInfo *info);
void vulkan_timestamps_remove(struct vulkan_timestamps *times, const VkCommandBuffer *buffers,
                              uint32_t count);

void vulkan_timestamps_begin(struct vulkan_timestamps *times, VkCommandBuffer buffer);
void vulkan_timestamps_end(struct vulkan_timestamps *times, VkCommandBuffer buffer);
void vulkan_timestamps_push_label(struct vulkan_timestamps *times, VkCommandBuffer buffer, const char *name);
void vulkan_timestamps_pop_label(struct vulkan_timestamps *times, VkCommandBuffer buffer);

/* Some passes have no room for a timestamp, or would write one for each view. */
void vulkan_timestamps_note_pass(struct vulkan_timestamps *times, const VkRenderPassCreateInfo *info);
void vulkan_timestamps_note_pass2(struct vulkan_timestamps *times, const VkRenderPassCreateInfo2 *info);
void vulkan_timestamps_enter_subpass(struct vulkan_timestamps *times, VkCommandBuffer buffer,
                                     VkSubpassContents contents);
void vulkan_timestamps_enter_rendering(struct vulkan_timestamps *times, VkCommandBuffer buffer,
                                       const VkRenderingInfo *info);
void vulkan_timestamps_leave_pass(struct vulkan_timestamps *times, VkCommandBuffer buffer);

void vulkan_timestamps_submit(struct vulkan_timestamps *times, VkQueue queue, const VkSubmitInfo *infos,
                              uint32_t count);
void vulkan_timestamps_submit2(struct vulkan_timestamps *times, VkQueue queue, const VkSubmitInfo2 *infos,
                               uint32_t count);

/* Reports the work that the GPU has finished. */
void vulkan_timestamps_collect(struct vulkan_timestamps *times);

#endif

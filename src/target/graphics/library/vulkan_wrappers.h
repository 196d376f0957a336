/* What Vulkan's wrappers need, and what they offer. scripts/graphics_wrappers.py writes them. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_WRAPPERS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_WRAPPERS_H

#include "target/graphics/library/named_objects.h"
#include "target/graphics/library/timed_calls.h"
#include "target/graphics/library/vulkan_timestamps.h"

typedef PFN_vkVoidFunction vulkan_finder(void *context, const char *name);

void vulkan_find_wrapped(struct dispatch *below, vulkan_finder *find, void *context);

/* NULL for a call that has none. */
PFN_vkVoidFunction vulkan_wrapper(const char *name, bool measures_gpu_time);

void vulkan_module_created(struct timed_call call, VkDevice device, VkShaderModule module,
                           const VkShaderModuleCreateInfo *info);

/* Those of one call. */
struct pipelines {
    struct timed_call call;
    VkDevice device;
    const VkPipeline *handles;
    uint32_t count;
};

/* Ends the call with the last one. */
void vulkan_pipeline_created(const struct pipelines *made, uint32_t position,
                             const VkPipelineShaderStageCreateInfo *stages, uint32_t stage_count);

void vulkan_object_named(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info);

#endif

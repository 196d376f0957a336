/* Follows Vulkan's shaders and pipelines, so that their creation can be reported with their names. */
#include "target/graphics/library/vulkan_wrappers.h"

#include <inttypes.h>
#include <stdio.h>

static void report(struct timed_call call, VkDevice device, uint64_t handle, enum wire_graphics_object kind)
{
    struct wire_graphics_call facts = {.object = kind};
    named_objects_describe((uintptr_t)device, handle, &facts);
    timed_call_report(call, &facts);
}

void vulkan_module_created(struct timed_call call, VkDevice device, VkShaderModule module,
                           const VkShaderModuleCreateInfo *info)
{
    struct hash_text hash = hash_of_bytes(info->pCode, info->codeSize);
    named_objects_forget((uintptr_t)device, (uint64_t)module);
    named_object_set_contents(named_objects_lock((uintptr_t)device, (uint64_t)module, WIRE_SHADER),
                              hash.text);
    named_objects_unlock();
    report(call, device, (uint64_t)module, WIRE_SHADER);
}

/* A stage has its code in a module, or else in its chain. */
static void add_stage_name(char *list, VkDevice device, const VkPipelineShaderStageCreateInfo *stage)
{
    struct wire_graphics_call module = {0};
    named_objects_describe((uintptr_t)device, (uint64_t)stage->module, &module);
    add_part_name(list, module.object_name);
    for (const VkBaseInStructure *item = stage->pNext; item && !stage->module; item = item->pNext) {
        const VkShaderModuleCreateInfo *code = (const VkShaderModuleCreateInfo *)item;
        if (item->sType == VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO)
            add_part_name(list, hash_of_bytes(code->pCode, code->codeSize).text);
    }
}

void vulkan_pipeline_created(const struct pipelines *made, uint32_t position,
                             const VkPipelineShaderStageCreateInfo *stages, uint32_t stage_count)
{
    /* Nothing tells which of several took the time. */
    if (made->count > 1 && position + 1 == made->count) {
        struct wire_graphics_call facts = {.object = WIRE_PIPELINE};
        snprintf(facts.object_name, sizeof facts.object_name, "batch of %" PRIu32, made->count);
        timed_call_report(made->call, &facts);
    }
    if (made->count > 1)
        return;
    uintptr_t owner = (uintptr_t)made->device;
    uint64_t handle = (uint64_t)made->handles[position];
    char parts[WIRE_OBJECT_NAME_BYTES] = "";
    for (uint32_t i = 0; stages && i < stage_count; i++)
        add_stage_name(parts, made->device, &stages[i]);
    named_objects_forget(owner, handle);
    named_object_set_contents(named_objects_lock(owner, handle, WIRE_PIPELINE), parts);
    named_objects_unlock();
    report(made->call, made->device, handle, WIRE_PIPELINE);
}

void vulkan_object_named(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info)
{
    enum wire_graphics_object kind = info->objectType == VK_OBJECT_TYPE_SHADER_MODULE ? WIRE_SHADER
                                     : info->objectType == VK_OBJECT_TYPE_PIPELINE    ? WIRE_PIPELINE
                                     : info->objectType == VK_OBJECT_TYPE_FENCE       ? WIRE_FENCE
                                                                                      : WIRE_NO_OBJECT;
    if (kind)
        named_objects_label((uintptr_t)device, info->objectHandle, kind, info->pObjectName, -1);
}

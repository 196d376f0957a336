/* graphics_vulkan SHADER COUNT computes COUNT frames with labelled passes, of which one is heavy in every
 * twentieth frame. For each it prints a sum of the results, and the GPU's time by its own queries. */
#include "scenarios.h"

#include <judder.h>
#include <vulkan/vulkan.h>

#define VK(call) REQUIRE((call) == VK_SUCCESS)
#define INFO(type, name, ...) (&(Vk##type){VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))

enum {
    RESULTS = 16384,
    MEMORY_BYTES = 4000000
};

static VkInstance instance;
static VkDevice device;
static VkQueue queue;
static VkPipelineLayout layout;
static VkPipeline pipeline;
static VkDescriptorSet set;
static VkQueryPool queries;
static VkCommandPool pool;
static VkFence fence;
static const uint32_t *results;

static void name_object(VkObjectType type, uint64_t handle, const char *name)
{
    VK(EXTENSION(vkSetDebugUtilsObjectNameEXT)(
        device,
        INFO(DebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL, type, handle, name)));
}

static void open_device(void)
{
    VK(vkCreateInstance(
        INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
             .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1),
             .enabledExtensionCount = 1, .ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils"}),
        NULL, &instance));
    VkPhysicalDevice physical_device;
    REQUIRE(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical_device) >= 0);
    VK(vkCreateDevice(physical_device,
                      INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                           .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                                     .queueCount = 1, .pQueuePriorities = &(float){1})),
                      NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    VK(vkCreateQueryPool(device,
                         INFO(QueryPoolCreateInfo, QUERY_POOL_CREATE_INFO,
                              .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2),
                         NULL, &queries));
    VK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = 0), NULL,
                           &pool));
    VK(vkCreateFence(device, INFO(FenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL, &fence));
    name_object(VK_OBJECT_TYPE_FENCE, (uint64_t)fence, "frame done");
}

/* Mesa's software driver has one type of memory, which the host sees. */
static VkDescriptorSetLayout make_results(void)
{
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool sets;
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VK(vkCreateBuffer(device,
                      INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = RESULTS * sizeof *results,
                           .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
                      NULL, &buffer));
    VK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, NULL, MEMORY_BYTES, 0), NULL,
                        &memory));
    VK(vkBindBufferMemory(device, buffer, memory, 0));
    VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&results));
    VK(vkCreateDescriptorSetLayout(
        device,
        INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1,
             .pBindings = &(VkDescriptorSetLayoutBinding){0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}),
        NULL, &set_layout));
    VK(vkCreateDescriptorPool(device,
                              INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                   .poolSizeCount = 1, .pPoolSizes = &(VkDescriptorPoolSize){type, 1}),
                              NULL, &sets));
    VK(vkAllocateDescriptorSets(
        device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, NULL, sets, 1, &set_layout),
        &set));
    vkUpdateDescriptorSets(device, 1,
                           INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1,
                                .descriptorType = type,
                                .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, VK_WHOLE_SIZE}),
                           0, NULL);
    return set_layout;
}

static void make_pipelines(const char *path, VkDescriptorSetLayout set_layout)
{
    static uint32_t code[4096];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t bytes = fread(code, 1, sizeof code, file);
    fclose(file);
    VkShaderModule module;
    VK(vkCreateShaderModule(
        device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = code),
        NULL, &module));
    VK(vkCreatePipelineLayout(
        device,
        INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
             .pSetLayouts = &set_layout, .pushConstantRangeCount = 1,
             .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(int)}),
        NULL, &layout));
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = layout,
                                        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module,
                                                  .pName = "main"}};
    VkPipeline unused[2];
    VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 2, (VkComputePipelineCreateInfo[]){info, info}, NULL,
                                unused));
    VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, unused));
    VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    name_object(VK_OBJECT_TYPE_PIPELINE, (uint64_t)pipeline, "waves");
}

static void push(VkCommandBuffer commands, const char *name)
{
    EXTENSION(vkCmdBeginDebugUtilsLabelEXT)
    (commands, INFO(DebugUtilsLabelEXT, DEBUG_UTILS_LABEL_EXT, .pLabelName = name));
}

static void compute(VkCommandBuffer commands, const char *name, int steps)
{
    push(commands, name);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof steps, &steps);
    vkCmdDispatch(commands, RESULTS / 64, 1, 1);
    vkCmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
        INFO(MemoryBarrier, MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_SHADER_WRITE_BIT), 0,
        NULL, 0, NULL);
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(commands);
}

static VkCommandBuffer record(int steps)
{
    VkCommandBuffer commands;
    VK(vkAllocateCommandBuffers(device,
                                INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                     .commandPool = pool, .commandBufferCount = 1),
                                &commands));
    VK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    vkCmdResetQueryPool(commands, queries, 0, 2);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, queries, 0);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    compute(commands, "world", 8);
    push(commands, "effects");
    compute(commands, "bloom", steps);
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(commands);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, 1);
    VK(vkEndCommandBuffer(commands));
    return commands;
}

__attribute__((noinline)) static void run_frame(VkCommandBuffer commands)
{
    VK(vkQueueSubmit(queue, 1,
                     INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands),
                     fence));
    VK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    VK(vkResetFences(device, 1, &fence));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    open_device();
    make_pipelines(argv[1], make_results());
    /* One buffer is submitted again and again, and the others are made for a frame. */
    VkCommandBuffer usual = record(8);
    run_frame(usual);
    JUDDER_FRAME();
    for (int frame = 0; frame < atoi(argv[2]); frame++) {
        VkCommandBuffer commands = frame % 20 == 10 ? record(800) : usual;
        run_frame(commands);
        uint64_t times[2];
        VK(vkGetQueryPoolResults(device, queries, 0, 2, sizeof times, times, sizeof *times,
                                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
        if (commands != usual)
            vkFreeCommandBuffers(device, pool, 1, &commands);
        unsigned sum = 0;
        for (int i = 0; i < RESULTS; i++)
            sum = sum * 31 + results[i];
        printf("%x %llu\n", sum, (unsigned long long)(times[1] - times[0]));
        usleep(5000);
        JUDDER_FRAME();
    }
    VK(vkDeviceWaitIdle(device));
}

/* A Vulkan layer, since calls through the Vulkan loader's tables pass no symbol that preloading could
 * replace. */
#include "target/graphics/library/vulkan_wrappers.h"

#include <string.h>
#include <vulkan/vk_layer.h>

/* Version 2 brought the negotiation by which the loader finds this layer's functions. */
enum {
    LAYER_INTERFACE_VERSION = 2
};

static VkResult vkQueuePresentKHR(VkQueue queue, const VkPresentInfoKHR *info)
{
    bool is_outermost = services.present_begin();
    struct timed_call call = timed_call_begin("vkQueuePresentKHR");
    VkResult result = dispatch_of(queue)->vkQueuePresentKHR(queue, info);
    timed_call_end(call);
    services.present_end(is_outermost, info->swapchainCount ? (uint64_t)info->pSwapchains[0] : 0);
    return result;
}

static void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    if (!device)
        return;
    struct dispatch *below = dispatch_of(device);
    PFN_vkDestroyDevice destroy = below->vkDestroyDevice;
    vulkan_timestamps_close(below->timestamps);
    dispatch_release(below);
    destroy(device, allocator);
}

static PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
    /* A call that the device lacks must stay missing. */
    const struct dispatch *below = dispatch_of(device);
    PFN_vkVoidFunction function = below->vkGetDeviceProcAddr(device, name);
#define OFFER_IF_BELOW(call)              \
    if (function && !strcmp(name, #call)) \
        return (PFN_vkVoidFunction)call;
    EACH_DEVICE_CALL(OFFER_IF_BELOW)
    return function ? vulkan_wrapper(name, below->timestamps) ?: function : NULL;
}

/* The loader's structures for instances and for devices begin alike. */
static void *find_link(const void *chain, VkStructureType type)
{
    for (const VkBaseInStructure *item = chain; item; item = item->pNext)
        if (item->sType == type && ((const VkLayerInstanceCreateInfo *)item)->function == VK_LAYER_LINK_INFO)
            return (void *)item;
    return NULL;
}

/* They belong to an extension of instances, so the loader may ask either chain for them. */
static bool is_of_debug_utils(const char *name)
{
    return strstr(name, "DebugUtils");
}

struct search {
    const VkLayerDeviceLink *next;
    VkInstance instance;
    VkDevice device;
};

static PFN_vkVoidFunction find_below(void *context, const char *name)
{
    const struct search *search = context;
    PFN_vkVoidFunction function =
        is_of_debug_utils(name) ? search->next->pfnNextGetInstanceProcAddr(search->instance, name) : NULL;
    return function ?: search->next->pfnNextGetDeviceProcAddr(search->device, name);
}

static bool is_among(const char *name, const char *const *names, uint32_t count)
{
    while (count && strcmp(names[count - 1], name) != 0)
        count--;
    return count;
}

static VkResult create_with_clock(PFN_vkCreateDevice create, VkPhysicalDevice physical_device,
                                  VkDeviceCreateInfo info, const VkAllocationCallbacks *allocator,
                                  VkDevice *device)
{
    const char *names[info.enabledExtensionCount + 1];
    for (uint32_t i = 0; i < info.enabledExtensionCount; i++)
        names[i] = info.ppEnabledExtensionNames[i];
    if (!is_among(CLOCK_EXTENSION, names, info.enabledExtensionCount))
        names[info.enabledExtensionCount++] = CLOCK_EXTENSION;
    info.ppEnabledExtensionNames = names;
    return create(physical_device, &info, allocator, device);
}

static VkResult vkCreateDevice(VkPhysicalDevice physical_device, const VkDeviceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    struct dispatch *below = dispatch_reserve();
    if (!below)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkLayerDeviceLink next = *link->u.pLayerInfo;
    link->u.pLayerInfo = next.pNext;
    struct dispatch *parent = dispatch_of(physical_device);
    VkInstance instance = parent ? parent->instance : NULL;
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)next.pfnNextGetInstanceProcAddr(instance, "vkCreateDevice");
    bool measures = services.wanted & WIRE_WANTS_GPU_TIME && parent &&
                    vulkan_timestamps_are_possible(parent, physical_device);
    VkResult result = measures ? create_with_clock(create, physical_device, *info, allocator, device)
                               : create(physical_device, info, allocator, device);
    if (result != VK_SUCCESS) {
        dispatch_release(below);
        return result;
    }
#define FIND_BELOW(call) below->call = (PFN_##call)next.pfnNextGetDeviceProcAddr(*device, #call);
    EACH_DEVICE_CALL(FIND_BELOW)
    /* A layer that does not name itself when asked would otherwise be skipped. */
    below->vkGetDeviceProcAddr = next.pfnNextGetDeviceProcAddr;
    vulkan_find_wrapped(below, find_below, &(struct search){&next, instance, *device});
    below->timestamps =
        measures ? vulkan_timestamps_open(parent, physical_device, *device, next.pfnNextGetDeviceProcAddr)
                 : NULL;
    dispatch_assign(below, *device);
    return result;
}

static VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                 VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    struct dispatch *below = dispatch_reserve();
    if (!below)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    PFN_vkGetInstanceProcAddr find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result != VK_SUCCESS) {
        dispatch_release(below);
        return result;
    }
    below->instance = *instance;
    below->has_properties2 =
        (info->pApplicationInfo && info->pApplicationInfo->apiVersion >= VK_API_VERSION_1_1) ||
        is_among(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME, info->ppEnabledExtensionNames,
                 info->enabledExtensionCount);
#define FIND_IN_INSTANCE(call) below->call = (PFN_##call)find(*instance, #call);
    EACH_INSTANCE_CALL(FIND_IN_INSTANCE)
    below->vkGetInstanceProcAddr = find;
    dispatch_assign(below, *instance);
    return result;
}

static void vkDestroyInstance(VkInstance instance, const VkAllocationCallbacks *allocator)
{
    if (!instance)
        return;
    struct dispatch *below = dispatch_of(instance);
    PFN_vkDestroyInstance destroy = below->vkDestroyInstance;
    dispatch_release(below);
    destroy(instance, allocator);
}

static PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
#define OFFER(call)           \
    if (!strcmp(name, #call)) \
        return (PFN_vkVoidFunction)call;
    OFFER(vkGetInstanceProcAddr)
    OFFER(vkCreateInstance)
    OFFER(vkDestroyInstance)
    OFFER(vkCreateDevice)
    OFFER(vkGetDeviceProcAddr)
    struct dispatch *below = instance ? dispatch_of(instance) : NULL;
    PFN_vkVoidFunction function = below ? below->vkGetInstanceProcAddr(instance, name) : NULL;
    return function && is_of_debug_utils(name)
               ? vulkan_wrapper(name, services.wanted & WIRE_WANTS_GPU_TIME) ?: function
               : function;
}

int vulkan_negotiate_layer(void *given)
{
    VkNegotiateLayerInterface *interface = given;
    if (interface->loaderLayerInterfaceVersion < LAYER_INTERFACE_VERSION)
        return VK_ERROR_INITIALIZATION_FAILED;
    interface->loaderLayerInterfaceVersion = LAYER_INTERFACE_VERSION;
    interface->pfnGetInstanceProcAddr = vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

/* A Vulkan layer, since calls through the Vulkan loader's tables pass no symbol that preloading could
 * replace.
 *
 * The functions that only pass a call on are there to be seen: stack samples recognise the time spent in a
 * wait by their names, which a driver's own functions do not have. */
#include "target/graphics/present.h"
#include "target/graphics/vulkan_dispatch.h"

#include <string.h>
#include <vulkan/vk_layer.h>

/* Version 2 brought the negotiation by which the loader finds this layer's functions. */
enum {
    LAYER_INTERFACE_VERSION = 2
};

static VkResult vkQueuePresentKHR(VkQueue queue, const VkPresentInfoKHR *info)
{
    bool is_outermost = present_begin();
    VkResult result = dispatch_of(queue)->vkQueuePresentKHR(queue, info);
    present_end(is_outermost, info->swapchainCount ? (uint64_t)info->pSwapchains[0] : 0);
    return result;
}

static VkResult vkAcquireNextImageKHR(VkDevice device, VkSwapchainKHR swapchain, uint64_t timeout,
                                      VkSemaphore semaphore, VkFence fence, uint32_t *index)
{
    return dispatch_of(device)->vkAcquireNextImageKHR(device, swapchain, timeout, semaphore, fence, index);
}

static VkResult vkAcquireNextImage2KHR(VkDevice device, const VkAcquireNextImageInfoKHR *info,
                                       uint32_t *index)
{
    return dispatch_of(device)->vkAcquireNextImage2KHR(device, info, index);
}

static VkResult vkWaitForFences(VkDevice device, uint32_t count, const VkFence *fences,
                                VkBool32 waits_for_all, uint64_t timeout)
{
    return dispatch_of(device)->vkWaitForFences(device, count, fences, waits_for_all, timeout);
}

static VkResult vkWaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    return dispatch_of(device)->vkWaitSemaphores(device, info, timeout);
}

static VkResult vkWaitSemaphoresKHR(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    return dispatch_of(device)->vkWaitSemaphoresKHR(device, info, timeout);
}

static VkResult vkQueueWaitIdle(VkQueue queue)
{
    return dispatch_of(queue)->vkQueueWaitIdle(queue);
}

static VkResult vkDeviceWaitIdle(VkDevice device)
{
    return dispatch_of(device)->vkDeviceWaitIdle(device);
}

static void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    if (!device)
        return;
    struct dispatch *below = dispatch_of(device);
    PFN_vkDestroyDevice destroy = below->vkDestroyDevice;
    dispatch_release(below);
    destroy(device, allocator);
}

static PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
    /* A call that the device lacks must stay missing. */
    PFN_vkVoidFunction function = dispatch_of(device)->vkGetDeviceProcAddr(device, name);
#define OFFER_IF_BELOW(call)              \
    if (function && !strcmp(name, #call)) \
        return (PFN_vkVoidFunction)call;
    EACH_DEVICE_CALL(OFFER_IF_BELOW)
    return function;
}

/* The loader's structures for instances and for devices begin alike. */
static void *find_link(const void *chain, VkStructureType type)
{
    for (const VkBaseInStructure *item = chain; item; item = item->pNext)
        if (item->sType == type && ((const VkLayerInstanceCreateInfo *)item)->function == VK_LAYER_LINK_INFO)
            return (void *)item;
    return NULL;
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
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)next.pfnNextGetInstanceProcAddr(
        parent ? parent->instance : NULL, "vkCreateDevice");
    VkResult result = create(physical_device, info, allocator, device);
    if (result != VK_SUCCESS) {
        dispatch_release(below);
        return result;
    }
#define FIND_BELOW(call) below->call = (PFN_##call)next.pfnNextGetDeviceProcAddr(*device, #call);
    EACH_DEVICE_CALL(FIND_BELOW)
    /* A layer that does not name itself when asked would otherwise be skipped. */
    below->vkGetDeviceProcAddr = next.pfnNextGetDeviceProcAddr;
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
    PFN_vkGetInstanceProcAddr find_below = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)find_below(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result != VK_SUCCESS) {
        dispatch_release(below);
        return result;
    }
    below->instance = *instance;
    below->vkGetInstanceProcAddr = find_below;
    below->vkDestroyInstance = (PFN_vkDestroyInstance)find_below(*instance, "vkDestroyInstance");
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
    return below ? below->vkGetInstanceProcAddr(instance, name) : NULL;
}

/* The manifest names this function. Under its usual name it would take the place of other layers' own. */
__attribute__((visibility("default"))) VkResult
judder_negotiate_vulkan_layer(VkNegotiateLayerInterface *interface)
{
    if (interface->loaderLayerInterfaceVersion < LAYER_INTERFACE_VERSION)
        return VK_ERROR_INITIALIZATION_FAILED;
    interface->loaderLayerInterfaceVersion = LAYER_INTERFACE_VERSION;
    interface->pfnGetInstanceProcAddr = vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

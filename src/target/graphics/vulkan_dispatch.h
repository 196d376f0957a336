/* For each Vulkan instance and device, the functions of the layer or driver below. */
#ifndef JUDDER_TARGET_GRAPHICS_VULKAN_DISPATCH_H
#define JUDDER_TARGET_GRAPHICS_VULKAN_DISPATCH_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define EACH_DEVICE_CALL(X)   \
    X(vkGetDeviceProcAddr)    \
    X(vkDestroyDevice)        \
    X(vkQueuePresentKHR)      \
    X(vkAcquireNextImageKHR)  \
    X(vkAcquireNextImage2KHR) \
    X(vkWaitForFences)        \
    X(vkWaitSemaphores)       \
    X(vkWaitSemaphoresKHR)    \
    X(vkQueueWaitIdle)        \
    X(vkDeviceWaitIdle)

#define DISPATCH_FIELD(name) PFN_##name name;

struct dispatch {
    struct dispatch *next;
    const void *_Atomic key;

    VkInstance instance;
    PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr;
    PFN_vkDestroyInstance vkDestroyInstance;

    EACH_DEVICE_CALL(DISPATCH_FIELD)
};

/* Reserved before its object is created, so that running out of memory leaves nothing to undo. */
struct dispatch *dispatch_reserve(void);
void dispatch_assign(struct dispatch *dispatch, const void *object);
void dispatch_release(struct dispatch *dispatch);

/* Takes an instance or a device, or one of their physical devices or queues. Takes no lock. */
struct dispatch *dispatch_of(const void *object);

#endif

/* For each Vulkan instance and device, the functions of the layer or driver below. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_DISPATCH_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_VULKAN_DISPATCH_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <stdbool.h>

#define EACH_INSTANCE_CALL(X)               \
    X(vkGetInstanceProcAddr)                \
    X(vkDestroyInstance)                    \
    X(vkEnumerateDeviceExtensionProperties) \
    X(vkGetPhysicalDeviceProperties)        \
    X(vkGetPhysicalDeviceMemoryProperties)  \
    X(vkGetPhysicalDeviceQueueFamilyProperties)

/* Those whose wrappers are not generated. */
#define EACH_DEVICE_CALL(X) \
    X(vkGetDeviceProcAddr)  \
    X(vkDestroyDevice)      \
    X(vkQueuePresentKHR)

#define DISPATCH_FIELD(name) PFN_##name name;

enum {
    MAX_WRAPPED_CALLS = 64
};

struct dispatch {
    struct dispatch *next;
    const void *_Atomic key;

    VkInstance instance;
    bool has_properties2; /* which many extensions of devices need */
    EACH_INSTANCE_CALL(DISPATCH_FIELD)

    EACH_DEVICE_CALL(DISPATCH_FIELD)
    PFN_vkVoidFunction wrapped[MAX_WRAPPED_CALLS];
    struct vulkan_timestamps *timestamps; /* NULL unless GPU time is measured */
};

/* Reserved before its object is created, so that running out of memory leaves nothing to undo. */
struct dispatch *dispatch_reserve(void);
void dispatch_assign(struct dispatch *dispatch, const void *object);
void dispatch_release(struct dispatch *dispatch);

/* Takes an instance or a device, or one of their physical devices, queues or command buffers. Takes no lock.
 */
struct dispatch *dispatch_of(const void *object);

#endif

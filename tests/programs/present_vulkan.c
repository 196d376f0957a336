/* present_vulkan plain|nested|lookup COUNT presents with Vulkan, inside SDL_Flip if nested, on two devices in
 * turn. It uses every wait that the layer wraps, and prints the module and offset of each. */
#include "present_check.h"

#define VK_USE_PLATFORM_XLIB_KHR
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

int SDL_Flip(void (*inside)(void));

static VkDevice device;
static VkQueue queue;
static VkSwapchainKHR swapchain;
static VkFence fence;
static PFN_vkQueuePresentKHR queue_present = vkQueuePresentKHR;

static void create_device(VkPhysicalDevice gpu, VkSurfaceKHR surface)
{
    VkPhysicalDeviceVulkan12Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                                 .timelineSemaphore = 1};
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), .pNext = &features, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queues,
                               .ppEnabledExtensionNames = (const char *[]){"VK_KHR_swapchain"}};
    CHECK(!vkCreateDevice(gpu, &info, NULL, &device));
    CHECK(!vkGetDeviceProcAddr(device, "vkQueuePresentKHR"));
    vkDestroyDevice(device, NULL);

    info.enabledExtensionCount = 1;
    CHECK(!vkCreateDevice(gpu, &info, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkSwapchainCreateInfoKHR chain = {TYPE(SWAPCHAIN_CREATE_INFO_KHR),
                                      .surface = surface,
                                      .minImageCount = 3,
                                      .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
                                      .imageExtent = {64, 64},
                                      .imageArrayLayers = 1,
                                      .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                      .preTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
                                      .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                                      .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    CHECK(!vkCreateSwapchainKHR(device, &chain, NULL, &swapchain));
    CHECK(!vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
}

static void present(void)
{
    static int turn;
    uint32_t image;
    VkAcquireNextImageInfoKHR acquire = {TYPE(ACQUIRE_NEXT_IMAGE_INFO_KHR), .swapchain = swapchain,
                                         .timeout = UINT64_MAX, .fence = fence, .deviceMask = 1};
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, 0) == VK_TIMEOUT);
    CHECK(!(turn++ % 2
                ? vkAcquireNextImage2KHR(device, &acquire, &image)
                : vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, VK_NULL_HANDLE, fence, &image)));
    CHECK(!vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX) && !vkResetFences(device, 1, &fence));
    VkPresentInfoKHR info = {TYPE(PRESENT_INFO_KHR), .swapchainCount = 1, .pSwapchains = &swapchain,
                             .pImageIndices = &image};
    CHECK(!queue_present(queue, &info) && !vkQueueWaitIdle(queue));
}

static void wait_for_semaphore(void)
{
    VkSemaphoreTypeCreateInfo timeline = {TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphore semaphore;
    CHECK(!vkCreateSemaphore(
        device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO), .pNext = &timeline}, NULL, &semaphore));
    VkSemaphoreWaitInfo wait = {TYPE(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1, .pSemaphores = &semaphore,
                                .pValues = &(uint64_t){1}};
    CHECK(vkWaitSemaphores(device, &wait, 0) == VK_TIMEOUT);
    vkDestroySemaphore(device, semaphore, NULL);
}

static void print_places(void)
{
    static const char *const names[] = {
        "vkQueuePresentKHR", "vkAcquireNextImageKHR", "vkAcquireNextImage2KHR", "vkWaitForFences",
        "vkWaitSemaphores",  "vkQueueWaitIdle",       "vkDeviceWaitIdle"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char *function = (char *)vkGetDeviceProcAddr(device, names[i]);
        Dl_info place;
        CHECK(dladdr(function, &place));
        printf("%s %s %td\n", names[i], place.dli_fname, function - (char *)place.dli_fbase);
    }
}

static void use_new_instance(Display *display, Window window, const char *how, int count)
{
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info = {
        TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application, .enabledExtensionCount = 2,
        .ppEnabledExtensionNames = (const char *[]){"VK_KHR_surface", "VK_KHR_xlib_surface"}};
    VkXlibSurfaceCreateInfoKHR native = {TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = display,
                                         .window = window};
    VkInstance instance;
    VkSurfaceKHR surface;
    VkPhysicalDevice gpu;
    CHECK(!vkCreateInstance(&info, NULL, &instance) &&
          !vkCreateXlibSurfaceKHR(instance, &native, NULL, &surface));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu) >= 0);
    create_device(gpu, surface);
    if (is(how, "lookup"))
        queue_present = (PFN_vkQueuePresentKHR)vkGetDeviceProcAddr(device, "vkQueuePresentKHR");
    for (int i = 0; i < count && await_turn(); i++) {
        if (is(how, "nested"))
            SDL_Flip(present);
        else
            present();
    }
    wait_for_semaphore();
    print_places();
    CHECK(!vkDeviceWaitIdle(device));
    vkDestroyFence(device, fence, NULL);
    vkDestroySwapchainKHR(device, swapchain, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroySurfaceKHR(instance, surface, NULL);
    vkDestroyInstance(instance, NULL);
}

int main(int argc, char **argv)
{
    Display *display = XOpenDisplay(NULL);
    CHECK(argc == 3 && display);
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 64, 64, 0, 0, 0);
    XMapWindow(display, window);
    for (int i = 0; i < 2; i++)
        use_new_instance(display, window, argv[1], atoi(argv[2]));
}

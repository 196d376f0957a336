/* Finds the functions that vkGetDeviceProcAddr() hands out for vkQueuePresentKHR. A program that uses one
 * never enters the loader's export, and it has no symbol, as it lies in a layer or a driver. */
#ifndef JUDDER_RECORD_SOURCES_PRESENTS_VULKAN_DEVICES_H
#define JUDDER_RECORD_SOURCES_PRESENTS_VULKAN_DEVICES_H

#include "native/modules/module.h"

/* Zeroed, it has no devices. */
struct vulkan_loader {
    uint64_t data_start, data_end; /* its variables */
    uint32_t present_offset;       /* in a device's table of functions */
};

/* `export_address` is that of the loader's vkQueuePresentKHR, as linked. */
struct vulkan_loader vulkan_loader_examine(const struct module *module, uint64_t bias,
                                           uint64_t export_address);

/* Finds none without the permission to read the process's memory. */
void vulkan_loader_find_presents(const struct vulkan_loader *loader, pid_t task,
                                 void (*take)(void *context, uint64_t address), void *context);

#endif

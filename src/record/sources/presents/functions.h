/* Finds the functions by which a process may present. */
#ifndef JUDDER_RECORD_SOURCES_PRESENTS_FUNCTIONS_H
#define JUDDER_RECORD_SOURCES_PRESENTS_FUNCTIONS_H

#include "native/modules/module_set.h"
#include "record/sources/presents/vulkan_devices.h"

struct present_function {
    uint64_t address;
    const char *name;
    unsigned layer;           /* a function may present through one of a higher layer */
    unsigned window_argument; /* counting from 1; 0 if none tells the window */
};

struct present_functions {
    ARRAY(struct present_function) all; /* lowest layer first */
    size_t exported_count;              /* the rest are those of Vulkan devices */
    struct vulkan_loader vulkan;
};

/* Replaces the exported ones, unless the process has gone. One whose calls the hooks mark has none. Only
 * files that have the name of a graphics library are opened. */
void present_functions_find(struct present_functions *functions, struct module_set *modules, pid_t pid,
                            bool is_attached);

/* Devices come and go without any change to the libraries. */
void present_functions_find_devices(struct present_functions *functions, pid_t pid);
const struct present_function *present_function_at(const struct present_functions *functions,
                                                   uint64_t address);

/* For where no call can be seen: the function that the process most likely presents by, or NULL if nothing
 * shows that it presents. */
const char *present_functions_guess(const struct present_functions *functions, struct module_set *modules,
                                    pid_t pid);

#endif

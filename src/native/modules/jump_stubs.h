/* Recognises the code that judder puts into a program to watch a function, so that stacks can leave it out.
 */
#ifndef JUDDER_NATIVE_MODULES_JUMP_STUBS_H
#define JUDDER_NATIVE_MODULES_JUMP_STUBS_H

#include "native/modules/module.h"

/* The place in the program's own code that a place in a stub stands for. */
struct stub_origin {
    uint64_t address;      /* in the process; 0 for anything but a stub */
    uint64_t pushed_bytes; /* which the stack holds besides */
};

bool path_is_jump_stub(const char *path);
struct stub_origin jump_stub_origin(const struct module *module, uint64_t offset);

bool module_is_jumps_library(const struct module *module);

/* Whether an address is the last of the call by which that library runs a function to see it return. */
bool jump_wrapper_is_at(const struct module *module, uint64_t address);

#endif

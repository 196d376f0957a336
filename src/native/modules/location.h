/* A place in a module that means the same in every process that maps the module. */
#ifndef JUDDER_NATIVE_MODULES_LOCATION_H
#define JUDDER_NATIVE_MODULES_LOCATION_H

#include <stdint.h>

struct module_location {
    /* In an ELF or PE file, the address as linked. In a file that could not be read, the offset.
     * In JIT code, a place of its perf map, and among scripts the number of one. Outside any module, the
     * address in the process. */
    uint64_t address;
    uint32_t module; /* 0: nothing is mapped there */
};

#endif

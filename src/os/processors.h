/* The processors that a thread may run on. */
#ifndef JUDDER_OS_PROCESSORS_H
#define JUDDER_OS_PROCESSORS_H

#include "base/memory.h"

/* Adds their numbers in order. A virtual machine may have room for hundreds more, which are offline. */
void processors_list(u32_array *numbers);

#endif

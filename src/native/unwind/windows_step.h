/* Moves an unwind out of a function in PE code. */
#ifndef JUDDER_NATIVE_UNWIND_WINDOWS_STEP_H
#define JUDDER_NATIVE_UNWIND_WINDOWS_STEP_H

#include "native/unwind/unwind_recovery.h"

enum step_result windows_step(struct unwind_walk *walk, const struct code_region *region);

/* For interrupted code that should have its return address at rsp. */
enum step_result windows_step_from_leaf(struct unwind_walk *walk);

#endif

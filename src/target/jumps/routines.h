/* Where the stubs lead. Each arrives as at a function's entry, but with its site's number pushed.
 *
 * Every register and flag is preserved, as a caller that knows the function may rely on any of them. No
 * return address is ever changed, and all of this has unwind tables. */
#ifndef JUDDER_TARGET_JUMPS_ROUTINES_H
#define JUDDER_TARGET_JUMPS_ROUTINES_H

#include "wire/watcher.h"

void routines_list(uint64_t addresses[ROUTINE_COUNT]);

#endif

/* Marks a frame when the outermost present call of a thread returns. */
#ifndef JUDDER_HOOKS_PRESENT_H
#define JUDDER_HOOKS_PRESENT_H

#include <stdbool.h>

/* Returns whether this call is the outermost, which present_end() must be told. Both keep errno. */
bool present_begin(void);
void present_end(bool is_outermost);

#endif

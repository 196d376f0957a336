/* Moves an unwind from a function to its caller. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_STEP_H
#define JUDDER_NATIVE_UNWIND_UNWIND_STEP_H

#include "native/unwind/unwind_rules.h"

/* Follows the row, or the frame pointer if it is ROW_NONE. Changes the state only on STEP_OK. */
enum step_result unwind_step(const struct unwind_rules *rules, const struct unwind_row *row,
                             struct unwind_state *state);

#endif

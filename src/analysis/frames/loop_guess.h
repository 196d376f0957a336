/* Finds, in a capture without frames, the functions that a loop calls again and again. */
#ifndef JUDDER_ANALYSIS_FRAMES_LOOP_GUESS_H
#define JUDDER_ANALYSIS_FRAMES_LOOP_GUESS_H

#include "capture/read/reader.h"

/* Returns the likeliest few as "a, b or c", to be freed, or NULL if there are none. */
char *loop_guess(struct capture *capture);

#endif

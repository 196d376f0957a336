/* Tells one loop that moves between threads, as in a job system, from threads that each run their own. */
#ifndef JUDDER_ANALYSIS_FRAMES_MOVING_LOOPS_H
#define JUDDER_ANALYSIS_FRAMES_MOVING_LOOPS_H

#include "capture/read/reader.h"

typedef ARRAY(struct mark) mark_array;

/* The marks are of one source, name and process. It sorts them. */
bool marks_are_one_loop(struct capture *capture, mark_array *marks);

#endif

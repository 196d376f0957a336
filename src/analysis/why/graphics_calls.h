/* Gives the samples and waits inside a recorded graphics call what that call knew. */
#ifndef JUDDER_ANALYSIS_WHY_GRAPHICS_CALLS_H
#define JUDDER_ANALYSIS_WHY_GRAPHICS_CALLS_H

#include "analysis/why/frame_profile.h"

/* A slice gets the call's object. One whose stack was cut short gets the call's callers from another. */
void graphics_calls_apply(struct frame_profile *profile, struct profile_paths *paths);

#endif

/* Waits for a capture to grow. */
#ifndef JUDDER_CAPTURE_READ_FOLLOWER_H
#define JUDDER_CAPTURE_READ_FOLLOWER_H

#include "capture/read/reader.h"

/* Call it before any long work, since a recorder that dies unseen is waited for. */
bool capture_look_for_recorder(struct capture *capture);

/* Takes in more of the file, after a rest of at least that long. Returns 0 once no more can come: the capture
 * is complete, its recorder has died, or the file was deleted. */
int capture_await(struct capture *capture, int64_t rest_ns);

#endif

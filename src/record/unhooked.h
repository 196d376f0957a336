/* Tells of launched programs that ran without judder's libraries or out of its reach, and of what is missing
 * for that. */
#ifndef JUDDER_RECORD_UNHOOKED_H
#define JUDDER_RECORD_UNHOOKED_H

#include "record/pipeline.h"
#include "record/recording.h"

/* Call it in each round. */
void unhooked_look(struct recording *recording);

/* Call it once the sampler has stopped, while the drain is still open. */
void unhooked_report(struct recording *recording, struct pipeline *pipeline);

#endif

/* Takes each step of source.h with all sources. Up to sources_confirm(), the first failure ends a step. */
#ifndef JUDDER_RECORD_SOURCES_SOURCES_H
#define JUDDER_RECORD_SOURCES_SOURCES_H

#include "record/recording.h"

int sources_plan(struct recording *recording);
int sources_open(struct recording *recording);
int sources_follow(struct recording *recording);
int sources_confirm(struct recording *recording);
void sources_begin(struct recording *recording);

/* Returns how long all of them can wait for the next round. */
int64_t sources_round(struct recording *recording);
void sources_stop(struct recording *recording);

/* Returns the message of a failure, which the caller frees, or NULL. */
char *sources_finish(struct recording *recording);

/* It may be called more than once. */
void sources_close(struct recording *recording);

#endif

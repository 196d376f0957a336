/* Scripts as a source. The sampler does the work, and this tells the user how it went. */
#ifndef JUDDER_RECORD_SCRIPTS_SCRIPTS_SOURCE_H
#define JUDDER_RECORD_SCRIPTS_SCRIPTS_SOURCE_H

#include "record/recording.h"

/* The name of a runtime that the program has run, or that its first process has loaded; or else NULL. */
const char *recording_script_language(const struct recording *recording);

#endif

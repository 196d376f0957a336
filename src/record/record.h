/* One recording, from launching the program to closing the file. judder-kit.h states the contract. */
#ifndef JUDDER_RECORD_RECORD_H
#define JUDDER_RECORD_RECORD_H

#include <judder-kit.h>

/* `options` has its full size. */
int record_run(const struct judder_record_options *options, int *program_status);

#endif

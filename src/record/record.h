/* One recording, from launching the program to closing the file. judder-kit.h states the contract. */
#ifndef JUDDER_RECORD_RECORD_H
#define JUDDER_RECORD_RECORD_H

#include <judder-kit.h>

/* `options` has its full size. With `deadly_signal`, this whole process stands for a launched program: it
 * passes on every signal and stops when the program stops. That becomes the signal that killed it, or 0. */
int record_run(const struct judder_record_options *options, int *program_status, int *deadly_signal);

#endif

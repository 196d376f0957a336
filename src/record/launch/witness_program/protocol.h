/* The witness's standard input is a socket of packets to the recorder.
 *
 * It sends a struct signalfd_siginfo for each signal that it gets. The recorder sends a pid_t, and the
 * witness answers with the signal 0, after all that it has got so far. Until the next request, it also
 * continues the recorder whenever that thread, unless it is 0, is not stopped. */
#ifndef JUDDER_RECORD_LAUNCH_WITNESS_PROGRAM_PROTOCOL_H
#define JUDDER_RECORD_LAUNCH_WITNESS_PROGRAM_PROTOCOL_H

#define WITNESS_NAME "signal-witness"

#endif

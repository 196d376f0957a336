/* Follows the TCP connections of the recorded processes, and times the requests on them. One thread uses it.
 */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_CONNECTIONS_H
#define JUDDER_RECORD_SOURCES_REQUESTS_CONNECTIONS_H

#include "record/sources/requests/peers.h"

struct connections;

/* For the network of that process. Returns NULL if the kernel does not tell of sockets. */
struct connections *connections_open(pid_t pid);

/* A process is followed until it exits. */
void connections_add_process(struct connections *connections, pid_t pid);

/* Adds the requests that have ended, and returns the monotonic time at which the next look is due. */
int64_t connections_look(struct connections *connections, bool is_last, exchange_array *requests);

/* The mean time between two readings of a connection that is in use, or 0. */
int64_t connections_period_ns(const struct connections *connections);
void connections_close(struct connections *connections);

#endif

/* Who is at the other end of a connection within this machine. */
#ifndef JUDDER_APP_SERVER_PEER_H
#define JUDDER_APP_SERVER_PEER_H

#include <stdbool.h>

/* Whether the other socket is this user's, or that of root, who can read our memory anyway. */
bool peer_is_own_user(int fd);

#endif

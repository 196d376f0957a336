/* Serves the page and its data to this machine's browsers, on threads of its own. */
#ifndef JUDDER_APP_SERVER_SERVER_H
#define JUDDER_APP_SERVER_SERVER_H

#include "app/server/parameters.h"
#include "capture/read/reader.h"

struct server;

/* Takes the port, or any for 0. It starts no thread, and connections wait until the server is started. */
int server_listen(struct server **out, uint16_t port);

/* With the token. */
const char *server_address(const struct server *server);

/* An address without the token, for a command line. It leads one browser of our own user to the other. */
const char *server_entrance(const struct server *server);

/* Takes over the captures, even if it fails. The old one may be NULL. */
int server_start(struct server *server, struct capture *capture, struct capture *old_capture,
                 const parameter_array *settings, bool is_recording);

/* It takes no lock, so a recorder may ask in each round. */
bool server_wants_pause(const struct server *server);
void server_end_recording(struct server *server);

/* Fails if the capture can be followed no further. */
int server_check(struct server *server, bool *has_data);

/* Whether a page is open. */
bool server_is_watched(struct server *server);

/* Takes NULL. */
void server_close(struct server *server);

#endif

/* The arena's table of names. Equal names get one id in all threads and processes, without a lock. */
#ifndef JUDDER_TARGET_PROBE_NAMES_H
#define JUDDER_TARGET_PROBE_NAMES_H

#include "target/probe/session.h"

/* The length of `text`, cut to at most `limit` bytes between two UTF-8 characters. NULL is empty. */
uint32_t judder_text_length(const char *text, uint32_t limit);

uint32_t judder_name_of_text(const struct session *session, const char *text);

uint32_t judder_name_of(const struct session *session, struct wire_name name, const char *text);

/* The site's own name and place, which the site then remembers. */
uint32_t judder_name_of_site(const struct session *session, struct judder_site *site);

/* `text` at the site's place. */
uint32_t judder_name_at_site(const struct session *session, struct judder_site *site, const char *text);

#endif

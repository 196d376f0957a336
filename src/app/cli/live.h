/* The viewer of `judder record --live`. Unless it is wanted, these functions do nothing. */
#ifndef JUDDER_APP_CLI_LIVE_H
#define JUDDER_APP_CLI_LIVE_H

#include "app/cli/viewer.h"

struct live {
    bool is_wanted;
    struct viewer viewer;
    const char *output; /* until the viewer has been started on it */
    bool is_served;
};

/* Before the recording, so that a port which is taken stops nothing halfway. */
int live_prepare(struct live *live, const char *output);

/* Whenever the capture has grown. */
void live_show(struct live *live);
bool live_wants_pause(const struct live *live);

/* With `may_stay`, it serves on for as long as a page is open. */
void live_finish(struct live *live, bool may_stay);

#endif

/* Finds the kinds of the spikes in the background. */
#ifndef JUDDER_APP_SERVER_EXPLAINER_H
#define JUDDER_APP_SERVER_EXPLAINER_H

/* A thread's function, which takes the viewing and returns when that is closing. */
void *explainer_run(void *context);

#endif

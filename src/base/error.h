/* Failures travel up as a negative errno, with a message for the user kept beside the calling thread. */
#ifndef JUDDER_BASE_ERROR_H
#define JUDDER_BASE_ERROR_H

#include <stddef.h>

/* The arguments may include error_message(), to add context to a lower layer's failure. */
__attribute__((format(printf, 1, 2))) void error_set(const char *format, ...);

/* Adds an item to a list at the message's end. `position` counts from 0; a long list is cut short. */
void error_list(size_t position, const char *item);

/* The message of this thread's latest failure. It may hold users' text: print it with text_escape(). */
const char *error_message(void);

/* Sets the message and yields `code`. A macro, so that static analysis sees the value. */
#define fail(code, ...) (error_set(__VA_ARGS__), (code))

#endif

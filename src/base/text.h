/* Keeps users' text as text, wherever it is shown. */
#ifndef JUDDER_BASE_TEXT_H
#define JUDDER_BASE_TEXT_H

#include <stddef.h>

/* Each of these returns a new string for the caller to free. */

/* Valid UTF-8: other bytes, and zero, are spelled \xNN so that different names stay different. */
char *text_from_bytes(const void *bytes, size_t length);

/* Safe for a terminal: control and direction-changing characters are spelled out too. */
char *text_escape(const char *text);

/* Escaped text in at most `columns` terminal columns, with an ellipsis where it was cut. A Java name
 * loses its package first. */
char *text_fit(const char *text, size_t columns);

/* One word for a POSIX shell, quoted only when it has to be. */
char *text_shell_word(const char *text);

size_t text_columns(const char *escaped);

#endif

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];

void error_set(const char *format, ...)
{
    int callers_errno = errno;
    char composed[sizeof message] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    memcpy(message, composed, sizeof message);
    errno = callers_errno;
}

void error_list(size_t position, const char *item)
{
    enum {
        MAX_ITEMS = 16
    };
    if (position <= MAX_ITEMS)
        error_set("%s%s %.60s", message, position ? "," : ":", position < MAX_ITEMS ? item : "and more");
}

const char *error_message(void)
{
    return message;
}

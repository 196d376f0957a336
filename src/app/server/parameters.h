/* Options by name, from a request or a command line. */
#ifndef JUDDER_APP_SERVER_PARAMETERS_H
#define JUDDER_APP_SERVER_PARAMETERS_H

#include "base/memory.h"

struct parameter {
    const char *name, *value; /* a flag's is "" */
};
typedef ARRAY(struct parameter) parameter_array;

/* Whether the option says what a frame or a spike is. */
bool option_is_setting(const char *name);

#endif

#include "base/options.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>

const struct option_spec *option_find(const struct option_spec *table, const char *name)
{
    for (const struct option_spec *option = table; option->name; option++)
        if (!strcmp(option->name, name))
            return option;
    return NULL;
}

static int store(const struct option_spec *option, void *member, const char *value)
{
    switch (option->type) {
    case OPTION_SETTER:
        return option->set(member, value);
    case OPTION_FLAG:
        *(bool *)member = true;
        break;
    case OPTION_BITS:
        *(uint64_t *)member |= option->bits;
        break;
    case OPTION_TEXT:
        free(*(char **)member);
        *(char **)member = string_copy(value);
        break;
    case OPTION_BORROWED_TEXT:
        *(const char **)member = value;
        break;
    case OPTION_LIST:
        array_push((string_array *)member, string_copy(value));
        break;
    case OPTION_NUMBER:
        return parse_whole_number(value, option->least, option->most, member);
    case OPTION_POSITIVE_DURATION:
        return parse_positive_duration(value, member);
    case OPTION_CHOICE:
        return parse_choice(value, option->choices, member);
    }
    return 0;
}

int option_set(const struct option_spec *option, void *target, const char *value)
{
    if (option->value && !value)
        return fail(-EINVAL, "--%s needs a value: %s", option->name, option->value);
    int rc = store(option, (char *)target + option->offset, value);
    return rc < 0 ? fail(rc, "--%s: %s", option->name, error_message()) : 0;
}

#include "app/server/request.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <poll.h>

enum {
    DEFAULT_WIDTH = 1000,
    MAX_WIDTH = 8192,
    DEFAULT_LIMIT = 200,
};

static bool is_among(const char *name, const char *words)
{
    for (size_t length; words && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == strlen(name) && !strncmp(words, name, length))
            return true;
    }
    return false;
}

bool option_is_setting(const char *name)
{
    const struct option_spec *option = option_find(query_options, name);
    /* So that a misspelled one is refused as unknown. */
    return option ? option->groups & OPTIONS_SETTING : !strncmp(name, "frame-", strlen("frame-"));
}

static bool takes_option(const struct route *route, const char *name)
{
    if (option_is_setting(name))
        return !strcmp(route->name, "settings");
    /* That one would never end. */
    if (!strcmp(name, "follow"))
        return false;
    const struct option_spec *option = option_find(query_options, name);
    if (option && option->groups & route->option_groups)
        return !(option->groups & OPTIONS_INPUT);
    return is_among(name, route->options);
}

int request_parse(struct request *request)
{
    const struct route *route = request->route;
    uint64_t width = DEFAULT_WIDTH;
    int rc = request_number(request, "width", 1, MAX_WIDTH, &width);
    request->width = width;
    request->query.format = FORMAT_JSON;
    array_each (parameter, &request->parameters) {
        if (rc < 0 || is_among(parameter->name, "token") || is_among(parameter->name, route->own_options))
            continue;
        rc = takes_option(route, parameter->name)
                 ? query_set(&request->query, parameter->name, parameter->value)
                 : fail(-EINVAL, "%s takes no parameter '%s'", route->name, parameter->name);
    }
    if (rc >= 0 && request->query.format == FORMAT_TEXT)
        return fail(-EINVAL, "the format is json or csv");
    if (!request->query.limit && request->query.format == FORMAT_JSON)
        request->query.limit = DEFAULT_LIMIT;
    return rc;
}

void request_free(struct request *request)
{
    if (!request->is_query_borrowed)
        query_free(&request->query);
    array_free(&request->parameters);
}

const char *request_value(const struct request *request, const char *name)
{
    const char *value = NULL;
    array_each (parameter, &request->parameters)
        value = strcmp(parameter->name, name) ? value : parameter->value;
    return value;
}

int request_number(const struct request *request, const char *name, uint64_t least, uint64_t most,
                   uint64_t *out)
{
    const char *value = request_value(request, name);
    return value && parse_whole_number(value, least, most, out) < 0
               ? fail(-EINVAL, "%s: %s", name, error_message())
               : 0;
}

char *request_key(const struct request *request, const char *prefix, const char *ignored)
{
    char *key = string_copy(prefix);
    array_each (parameter, &request->parameters) {
        if (is_among(parameter->name, ignored))
            continue;
        char *longer =
            string_format("%s %s %zu %s", key, parameter->name, strlen(parameter->value), parameter->value);
        free(key);
        key = longer;
    }
    return key;
}

bool request_is_abandoned(const struct request *request)
{
    return poll(&(struct pollfd){.fd = request->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

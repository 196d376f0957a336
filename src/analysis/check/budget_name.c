#include "analysis/check/budget_name.h"

#include "base/error.h"

#include <errno.h>

static bool is_in_a_scope(const char *whole, const char *name)
{
    size_t scope = strlen(whole) - MIN(strlen(name), strlen(whole));
    return scope && !strcmp(whole + scope, name) && strchr(":.", whole[scope - 1]);
}

static int fail_with_names(const struct capture *capture, const char *name)
{
    error_set("%s has no zone or function named '%s'%s", capture->path, name,
              capture->sites.count ? "; it has" : ", nor any other");
    /* Zones come first, since a list is cut short. */
    bool *is_function = memory_zeroed(capture->sites.count, sizeof *is_function);
    array_each (function, &capture->located_functions)
        if (function->site < capture->sites.count)
            is_function[function->site] = true;
    struct map listed = {0};
    for (size_t i = 0; i < 2 * capture->sites.count; i++) {
        size_t id = i % capture->sites.count;
        uint32_t other = capture->sites.items[id].name;
        if (other && is_function[id] == (i != id) && !map_get(&listed, other)) {
            error_list(listed.count, capture_text(capture, other));
            map_put(&listed, other, 1);
        }
    }
    map_free(&listed);
    free(is_function);
    return fail(-ENOENT,
                "%s. A function is known only if it was sampled or allocated, so give one that must not "
                "allocate a zone",
                error_message());
}

int budget_find_name(struct capture *capture, const char *name, uint32_t *out)
{
    *out = intern_find(&capture->texts, name);
    array_each (site, &capture->sites)
        if (*out && site->name == *out)
            return 0;
    /* It need not have happened. */
    if (capture_is_of_jvm(capture) && !strcmp(name, COLLECTION_ZONE)) {
        *out = intern_string(&capture->texts, name);
        return 0;
    }
    struct map matches = {0};
    error_set("several names in %s end with '%s', so give one of them whole", capture->path, name);
    array_each (site, &capture->sites) {
        if (!site->name || map_get(&matches, site->name) ||
            !is_in_a_scope(capture_text(capture, site->name), name))
            continue;
        error_list(matches.count, capture_text(capture, site->name));
        map_put(&matches, *out = site->name, 1);
    }
    size_t count = matches.count;
    map_free(&matches);
    return count == 1 ? 0 : count ? -EINVAL : fail_with_names(capture, name);
}

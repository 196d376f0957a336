#include "analysis/query/wait_objects.h"

#include "capture/read/series_reader.h"

enum object_type object_type_named(const char *name)
{
    enum object_type type = OBJECT_TYPES - 1;
    while (type && strcmp(name, object_type_name(type)) != 0)
        type--;
    return type;
}

struct wait_object wait_object_of(const struct capture *capture, uint32_t label)
{
    const struct located_function *functions;
    if (!label || !capture_location(capture, label, &functions))
        return (struct wait_object){0};
    struct site site = capture_site(capture, functions->site);
    enum object_type type = object_type_named(capture_text(capture, site.category));
    return (struct wait_object){type, site.name == site.category ? 0 : site.name, type ? site.file : 0,
                                type ? site.line : 0};
}

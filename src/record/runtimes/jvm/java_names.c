#include "record/runtimes/jvm/java_names.h"

#include "wire/java.h"

/* The platform, the libraries of its languages, and what the JVM makes up itself. */
static bool is_system_method(const char *name)
{
    static const char *const prefixes[] = {"java.",  "javax.",  "jdk.",     "sun.",
                                           "scala.", "kotlin.", "kotlinx.", "["};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return strstr(name, "$$Lambda.");
}

uint32_t java_location(struct java_names *java, uint32_t name)
{
    name = name < WIRE_NAMES ? name : WIRE_OVERFLOW_NAME;
    uint32_t location = map_get(&java->locations, name);
    if (location || !(location = sampler_add_location(sampled_sampler(java->sampled))))
        return location;
    struct writer *writer = java->names->writer;
    struct wire_name place = arena_names_get(java->names, name);
    struct site site = {arena_names_string(java->names, name), arena_names_string(java->names, place.file),
                        writer_text(writer, JAVA_CATEGORY), place.line};
    series_writer_name_location(
        sampled_series_writer(java->sampled), location,
        &(struct located_function){writer_site(writer, site),
                                   .is_system = is_system_method(writer_string_text(writer, site.name))},
        1);
    map_put(&java->locations, name, location);
    return location;
}

uint32_t java_stack(struct java_names *java, const void *places, size_t count)
{
    uint32_t calls[JAVA_MAX_DEPTH];
    count = MIN(count, COUNT_OF(calls));
    memcpy(calls, places, count * sizeof *calls);
    size_t depth = 0;
    for (; depth < count && calls[depth]; depth++)
        calls[depth] = java_location(java, calls[depth]);
    return count ? sampler_add_named_stack(sampled_sampler(java->sampled), calls, depth, depth < count) : 0;
}

/* speedscope's JSON: a sampled profile for each group and side, with one sample for each stack. */
#include "output/export/export.h"
#include "output/export/outline.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"
#define EXPORTER "judder@"

static void write_frames(const struct outline *outline, struct intern *functions, struct json *json)
{
    json_open_object(json, "shared");
    json_open_array(json, "frames");
    array_each (node, &outline->nodes) {
        uint32_t next = intern_count(functions);
        if (!node->row->depth || outline_function(functions, node) != next)
            continue;
        json_open_object(json, NULL);
        json_string(json, "name", node->name);
        if (node->row->file)
            json_string(json, "file", stats_text(outline->stats, node->row->file));
        if (node->row->line)
            json_integer(json, "line", node->row->line);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_profile(const struct outline *outline, uint32_t root, enum side side,
                          struct intern *functions, struct json *json)
{
    const struct stats *stats = outline->stats;
    const struct outline_node *nodes = outline->nodes.items;
    char *name = string_format("%s%s",
                               !stats->is_diff    ? ""
                               : side == SIDE_OLD ? "old: "
                                                  : "new: ",
                               root             ? nodes[root].name
                               : stats->is_diff ? stats->sides[side].title
                                                : stats->title);
    json_open_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", name);
    json_string(json, "unit",
                !strcmp(stats->unit, "ns")      ? "nanoseconds"
                : !strcmp(stats->unit, "bytes") ? "bytes"
                                                : "none");
    json_integer(json, "startValue", 0);
    json_spelled_number(json, "endValue", spell_decimal(nodes[root].total[side]).text);
    json_open_array(json, "samples");
    u32_array frames = {0};
    uint32_t end = root + 1;
    for (; end < outline->nodes.count && nodes[end].level > nodes[root].level; end++) {
        frames.count = nodes[end].level - nodes[root].level - 1;
        array_push(&frames, outline_function(functions, &nodes[end]) - 1);
        if (nodes[end].self[side] <= 0)
            continue;
        json_open_array(json, NULL);
        array_each (frame, &frames)
            json_integer(json, NULL, *frame);
        json_close_array(json);
    }
    json_close_array(json);
    json_open_array(json, "weights");
    for (uint32_t at = root + 1; at < end; at++)
        if (nodes[at].self[side] > 0)
            json_spelled_number(json, NULL, spell_decimal(nodes[at].self[side]).text);
    json_close_array(json);
    json_close_object(json);
    array_free(&frames);
    free(name);
}

static void write_speedscope(const struct outline *outline, struct report *report)
{
    struct json *json = json_begin(report->results);
    struct intern functions = {0};
    json_string(json, "$schema", SCHEMA);
    json_string(json, "exporter", EXPORTER JUDDER_VERSION);
    json_string(json, "name", outline->stats->title);
    write_frames(outline, &functions, json);
    json_open_array(json, "profiles");
    uint32_t root_level = outline->stats->by && outline->nodes.count > 1;
    for (uint32_t root = 0; root < outline->nodes.count; root++)
        for (enum side side = outline->first_side;
             side < SIDES && outline->nodes.items[root].level == root_level; side++)
            write_profile(outline, root, side, &functions, json);
    json_close_array(json);
    json_finish(json);
    intern_free(&functions);
}

static bool wrote_speedscope(const char *head, size_t bytes)
{
    (void)bytes;
    static const char start[] = "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"" EXPORTER;
    return !strncmp(head, start, strlen(start));
}

const struct exporter speedscope_exporter = {"speedscope",
                                             {".speedscope.json", ".speedscope"},
                                             .default_grouping = BY_THREAD,
                                             .write_stacks = write_speedscope,
                                             .is_private = true,
                                             .wrote = wrote_speedscope};

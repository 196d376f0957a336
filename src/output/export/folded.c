/* A line "root;...;leaf WEIGHT" for each stack. A diff has two weights, as flamegraph.pl takes them. */
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/outline.h"

/* The format has no quoting: a semicolon would part the name, and a line that starts with # is a comment. */
static void append_name(byte_array *line, const char *name)
{
    char *escaped = text_escape(name);
    if (line->count)
        array_push(line, ';');
    else if (*escaped == '#')
        array_push(line, '\\');
    for (const char *at = escaped; *at; at++)
        array_push(line, *at == ';' ? ':' : (uint8_t)*at);
    free(escaped);
}

static void write_folded(const struct outline *outline, struct report *report)
{
    byte_array line = {0};
    i64_array lengths = {0}; /* of the line, by level */
    for (const struct outline_node *node = outline->nodes.items + 1; node <= array_last(&outline->nodes);
         node++) {
        array_extend(&lengths, node->level + 1);
        line.count = (size_t)lengths.items[node->level - 1];
        append_name(&line, node->name);
        lengths.items[node->level] = (int64_t)line.count;
        if (node->self[SIDE_OLD] + node->self[SIDE_NEW] <= 0)
            continue;
        fwrite(line.items, 1, line.count, report->results);
        for (enum side side = outline->first_side; side < SIDES; side++)
            fprintf(report->results, " %s", spell_decimal(node->self[side]).text);
        fputc('\n', report->results);
    }
    array_free(&line);
    array_free(&lengths);
}

/* Every whole line ends in a weight. */
static bool wrote_folded(const char *head, size_t bytes)
{
    const char *line = head;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *space = memrchr(line, ' ', (size_t)(end - line));
        if (!space || space + 1 == end || space + 1 + strspn(space + 1, "0123456789.e+-") != end)
            return false;
    }
    return line > head && strlen(head) == bytes;
}

const struct exporter folded_exporter = {
    "folded", {".folded", ".collapsed"}, .write_stacks = write_folded, .wrote = wrote_folded};

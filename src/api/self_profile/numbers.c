#include "api/self_profile/numbers.h"

#include "api/kit/stats.h"
#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>

enum {
    MAX_COLUMNS = 1000,
};

static void put_text(byte_array *to, const char *text)
{
    bytes_put_run(to, text, strlen(text));
}

static void put_values(byte_array *to, const struct judder_stats *stats, uint32_t id)
{
    for (int column = 0; judder_stats_column(stats, column); column++) {
        double value = judder_stats_value(stats, id, column);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        bytes_put(to, __builtin_bswap64(bits)); /* round numbers end in zeroes */
    }
}

int numbers_encode(byte_array *to, const struct judder_stats *stats)
{
    const struct stats *table = stats->table;
    if (!table->is_own)
        return fail(-EINVAL, "only statistics from judder_stats_new() can replace a profile's");
    put_text(to, table->title);
    bytes_put(to, table->frames.first);
    bytes_put(to, table->frames.count);
    bytes_put(to, table->columns.count);
    array_each (column, &table->columns) {
        const char *texts[] = {column->is->name, column->is->unit, column->is->category, column->is->meaning};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            put_text(to, texts[i]);
    }
    put_values(to, stats, ALL_ROWS);
    for (uint32_t id = 1; id < table->rows.count; id++) {
        bytes_put(to, table->rows.items[id].parent);
        put_text(to, stats_text(table, table->rows.items[id].name));
        put_values(to, stats, id);
    }
    return table->columns.count > MAX_COLUMNS || to->count > BLOCK_PAYLOAD_LIMIT / 2
               ? fail(-E2BIG, "a profile's own statistics have at most %d columns and %d MiB", MAX_COLUMNS,
                      BLOCK_PAYLOAD_LIMIT >> 21)
               : 0;
}

static char *get_text(struct cursor *from)
{
    struct cursor run = cursor_get_run(from);
    return text_from_bytes(run.at, run.left);
}

static void get_column(struct cursor *from, struct judder_stats *stats)
{
    char *texts[4];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i] = get_text(from);
    struct judder_column column = {sizeof column, texts[0], texts[1], texts[2], texts[3]};
    from->broken |= judder_stats_add_column(stats, &column) < 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}

static void get_values(struct cursor *from, struct judder_stats *stats, uint32_t id)
{
    for (int column = 0; !from->broken && judder_stats_column(stats, column); column++) {
        from->broken |= !from->left;
        uint64_t bits = __builtin_bswap64(cursor_get(from));
        double value;
        memcpy(&value, &bits, sizeof value);
        if (!isnan(value))
            judder_stats_set(stats, id, column, value);
    }
}

static void get_row(struct cursor *from, struct judder_stats *stats)
{
    struct stats *table = stats->table;
    uint32_t parent = (uint32_t)cursor_get_below(from, table->rows.count);
    char *name = get_text(from);
    from->broken |= table->rows.items[parent].depth >= DEPTH_LIMIT;
    uint32_t id =
        stats_child(table, parent, (struct row_label){ROW_PATH, .name = intern_string(&table->texts, name)});
    table->rows.items[id].is_present = true;
    get_values(from, stats, id);
    free(name);
}

int numbers_decode(struct judder_stats **out, const byte_array *bytes, const struct judder_query *query)
{
    struct cursor from = cursor_over(bytes);
    char *title = get_text(&from);
    struct judder_stats *stats = judder_stats_new(title);
    free(title);
    judder_query_free(stats->query);
    stats->query = query_join(query, NULL);
    size_t first = cursor_get(&from), count = cursor_get(&from);
    from.broken |= count && judder_stats_set_frames(stats, first, first + count - 1) < 0;
    for (uint64_t columns = cursor_get_below(&from, MAX_COLUMNS + 1); columns && !from.broken; columns--)
        get_column(&from, stats);
    get_values(&from, stats, ALL_ROWS);
    while (from.left && !from.broken)
        get_row(&from, stats);
    if (from.broken) {
        judder_stats_free(stats);
        return fail(-EINVAL, "the profile's own statistics are damaged; set them to NULL to read the rest");
    }
    *out = stats;
    return 0;
}

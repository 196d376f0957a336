#include "analysis/stats/columns.h"

#include "base/error.h"

#define COLUMN(name, unit, category, meaning)                       \
    {                                                               \
        sizeof(struct judder_column), name, unit, category, meaning \
    }
#define DISTRIBUTION(prefix, unit, category, of)                                \
    COLUMN(prefix "mean", unit, category, "the mean " of),                      \
        COLUMN(prefix "min", unit, category, "the smallest " of),               \
        COLUMN(prefix "max", unit, category, "the largest " of),                \
        COLUMN(prefix "p25", unit, category, "the 25th percentile of the " of), \
        COLUMN(prefix "p50", unit, category, "the median " of),                 \
        COLUMN(prefix "p75", unit, category, "the 75th percentile of the " of), \
        COLUMN(prefix "p90", unit, category, "the 90th percentile of the " of), \
        COLUMN(prefix "p95", unit, category, "the 95th percentile of the " of), \
        COLUMN(prefix "p99", unit, category, "the 99th percentile of the " of), \
        COLUMN(prefix "stddev", unit, category, "the standard deviation of the " of)

const struct judder_column column_catalog[COLUMN_IDS] = {
    COLUMN("count", "count", "sums", "calls of a zone, or entries that have a function on their stack"),
    COLUMN("hits", "count", "sums", "calls or entries whose stack ends here; they add up over rows"),
    COLUMN("total", UNIT_OF_SERIES, "sums", "the amount here and below, with recursion counted once"),
    COLUMN("self", UNIT_OF_SERIES, "sums", "the amount here and not below; it adds up over rows"),
    COLUMN("unfinished", "count", "sums", "calls that were cut short or are still open"),
    COLUMN("live", UNIT_OF_SERIES, "memory", "what was allocated in the selection and not freed by its end"),
    COLUMN("live_count", "count", "memory", "how many blocks that is"),
    COLUMN("net", UNIT_OF_SERIES, "memory", "what a zone, frame or thread allocated, less what it freed"),
    DISTRIBUTION("", UNIT_OF_SERIES, "call", "amount of one call or entry"),
    DISTRIBUTION("frame_", UNIT_OF_SERIES, "frame", "total in one frame"),
    DISTRIBUTION("frame_self_", UNIT_OF_SERIES, "frame_self", "self in one frame"),
    DISTRIBUTION("frame_count_", "count", "frame_count", "count in one frame"),
    COLUMN("old", UNIT_OF_SERIES, "diff", "the compared column on the old side"),
    COLUMN("new", UNIT_OF_SERIES, "diff", "the compared column on the new side"),
    COLUMN("delta", UNIT_OF_SERIES, "diff", "new less old"),
    COLUMN("percent", "percent", "diff", "the delta as a share of old"),
    COLUMN("noise", UNIT_OF_SERIES, "diff", "how large a delta the differences between frames could explain"),
    COLUMN("category.NAME", UNIT_OF_SERIES, "categories",
           "the part of an object's total that has this category"),
    COLUMN("significant", "", "diff", "whether the delta exceeds the noise"),
    COLUMN("only", "", "diff", "old or new, for a row that exists on one side only"),
    COLUMN("self_share", "percent", "share", "self as a share of the selection's total"),
    COLUMN("total_share", "percent", "share", "total as a share of the selection's total"),
    COLUMN("category", "", "source", "the category of a zone"),
    COLUMN("module", "", "source", "the program or library of a function"),
    COLUMN("file", "", "source", "the source file"),
    COLUMN("line", "", "source", "the line in it"),
    COLUMN("kind", "", "row", "what the row stands for, such as name, path or thread"),
    COLUMN("id", "", "row", "the row's number, which no update changes"),
    COLUMN("parent", "", "row", "the id of the row above it in a tree"),
    COLUMN("group", "", "row", "the id of the row of its thread or other group"),
    COLUMN("overall", "", "row", "the id of the row that sums it over all groups"),
    COLUMN("active", "", "row", "false once its thread has finished"),
};

const char *const column_diff_suffixes[] = {"_old", "_new", "_delta", "_percent"};

enum column_id column_find(const char *name)
{
    enum column_id id = 0;
    while (id < COLUMN_IDS && strcmp(column_catalog[id].name, name) != 0)
        id++;
    return id;
}

bool column_is_meant(const struct judder_column *column, const char *word)
{
    return !strcmp(word, column->name) || !strcmp(word, column->category) || !strcmp(word, "all");
}

void columns_list_in_error(void)
{
    const char *separator = ":";
    for (enum column_id id = 0; id < COLUMN_IDS; id++) {
        enum population population = column_population(id);
        if (population == OF_CALLS || population == POPULATIONS)
            error_set("%s%s %s", error_message(), separator, column_catalog[id].name);
        else if (column_statistic(id) == STATISTIC_MEAN)
            error_set("%s, %s to %s", error_message(), column_catalog[id].name,
                      column_catalog[id + STATISTIC_STDDEV].name);
        separator = ",";
    }
}

static bool is_side_of(const char *word, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(column_diff_suffixes) && !strncmp(word, name, length); i++)
        if (!strcmp(word + length, column_diff_suffixes[i]))
            return true;
    return false;
}

static void mark(const char *word, bool wanted[COLUMN_IDS])
{
    for (enum column_id id = 0; word && id < COLUMN_IDS; id++)
        wanted[id] |= column_is_meant(&column_catalog[id], word) || is_side_of(word, column_catalog[id].name);
}

void columns_mark_wanted(const struct query *query, bool wanted[COLUMN_IDS])
{
    array_each (word, &query->columns)
        mark(*word, wanted);
    mark(query->sort, wanted);
    mark(query->compare, wanted);
}

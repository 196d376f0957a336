/* Lists the definitions of columns. */
#include "analysis/stats/columns.h"

#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "base/error.h"
#include "output/report/table.h"

#include <errno.h>

static int list_columns(const struct query *query, char **words, int word_count)
{
    bool is_chosen[COLUMN_IDS] = {0};
    for (int i = 0; i < word_count; i++) {
        bool is_known = false;
        for (enum column_id id = 0; id < COLUMN_IDS; id++)
            if (column_is_meant(&column_catalog[id], words[i]))
                is_known = is_chosen[id] = true;
        if (!is_known && !judder_column_find(words[i]))
            return -ENOENT;
    }
    struct report report = {.query = query, .results = stdout};
    struct table table = table_begin(&report, "columns");
    table_column(&table, "name", "Name");
    table_column(&table, "unit", "Unit");
    table_column(&table, "category", "Category");
    table_column(&table, "meaning", "Meaning");
    for (enum column_id id = 0; id < COLUMN_IDS; id++) {
        const struct judder_column *column = &column_catalog[id];
        const char *cells[] = {column->name, column->unit, column->category, column->meaning};
        for (size_t i = 0; (is_chosen[id] || !word_count) && i < COUNT_OF(cells); i++)
            cell_text(&table, cells[i]);
    }
    table_end(&table);
    return report_finish(&report);
}

static int run_columns(const struct command *command, int argc, char **argv)
{
    struct query query = {0};
    int rc = arguments_parse(command, argc, argv, &query, NULL);
    if (rc > 0)
        rc = list_columns(&query, argv + rc, argc - rc);
    return rc < 0 ? complain() : 0;
}

struct command command_columns(void)
{
    struct command command = {.name = "columns",
                              .operands = "[COLUMN|CATEGORY]...",
                              .purpose = "tell what the columns of stats and diff mean",
                              .run = run_columns};
    command_add_query_options(&command, OPTIONS_FORMAT, 0, 0);
    return command;
}

#include "app/docgen/values.h"

#include "analysis/stats/columns.h"
#include "import/core/importers.h"
#include "output/export/export.h"

#include <assert.h>
#include <ctype.h>

static const struct {
    const char *placeholder;
    enum value_kind kind;
} placeholders[] = {
    {"FILE", VALUE_FILE},  {"OUT", VALUE_FILE},         {"OLD", VALUE_FILE},
    {"DIR", VALUE_FOLDER}, {"PID|NAME", VALUE_PROCESS}, {"A,B", VALUE_LIST},
};

static void add_word(struct values *values, const char *word)
{
    size_t used = strlen(values->words);
    assert(used + strlen(word) + 1 < sizeof values->words);
    snprintf(values->words + used, sizeof values->words - used, " %s", word);
    if (values->kind == VALUE_TEXT)
        values->kind = VALUE_WORD;
}

static struct values columns(enum value_kind kind, bool with_categories)
{
    struct values values = {.kind = kind, .has_columns = true};
    for (enum column_id id = 0; id < COLUMN_IDS; id++) {
        add_word(&values, column_catalog[id].name);
        enum column_id first = 0;
        while (!column_is_meant(&column_catalog[first], column_catalog[id].category))
            first++;
        if (with_categories && first == id)
            add_word(&values, column_catalog[id].category);
    }
    if (with_categories)
        add_word(&values, "all");
    return values;
}

struct values values_of_option(const struct option_spec *option)
{
    if (!strcmp(option->name, "columns"))
        return columns(VALUE_LIST, true);
    struct values values = !strcmp(option->value, "COLUMN") ? columns(VALUE_WORD, false) : (struct values){0};
    if (!strcmp(option->name, "sort"))
        add_word(&values, "name");
    if (!strcmp(option->name, "from")) {
        add_word(&values, judder_exporter.name);
        for (const struct importer *const *importer = importers; *importer; importer++)
            add_word(&values, (*importer)->name);
    }
    for (size_t i = 0; !strcmp(option->name, "to") && i < exporter_count; i++)
        add_word(&values, exporters[i]->name);
    for (size_t i = 0; i < COUNT_OF(placeholders); i++)
        if (!strcmp(option->value, placeholders[i].placeholder))
            values.kind = placeholders[i].kind;
    for (const char *const *word = option->choices; word && *word; word++)
        add_word(&values, *word);
    if (option->choices)
        return values;
    /* In "NAME|TID|all", a part in small letters stands for itself. */
    char *parts = string_copy(option->value);
    for (char *rest = parts, *part; (part = strsep(&rest, "|"));)
        if (islower((unsigned char)*part))
            add_word(&values, part);
    free(parts);
    return values;
}

struct values values_of_operands(const struct command *command)
{
    if (strstr(command->operands, "COLUMN"))
        return columns(VALUE_WORD, true);
    return (struct values){.kind = command->operand_ends_options ? VALUE_PROGRAM
                                   : *command->operands          ? VALUE_FILE
                                                                 : VALUE_TEXT};
}

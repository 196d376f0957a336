#include "output/report/table.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>

enum {
    PENDING_CELL_LIMIT = 65536, /* so that a long log streams */
    INNER_COLUMN_LIMIT = 60,
    MIN_INNER_COLUMN = 10,
    MIN_LAST_COLUMN = 24,
    ROOMY_LAST_COLUMN = 40,
};

struct table table_begin(struct report *report, const char *key)
{
    return (struct table){.report = report, .key = key};
}

void table_column(struct table *table, const char *key, const char *heading)
{
    array_push(&table->columns, (struct column){key, heading, .width = heading ? text_columns(heading) : 0});
}

static bool is_shown(const struct table *table, const struct column *column)
{
    return (report_is(table->report, FORMAT_TEXT) ? column->heading : column->key) != NULL;
}

static bool is_last_shown(const struct table *table, const struct column *column)
{
    while (++column <= array_last(&table->columns))
        if (is_shown(table, column))
            return false;
    return true;
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void print_csv_text(FILE *to, const char *text)
{
    char *escaped = text_escape(text);
    char first = escaped[strspn(escaped, " ")];
    bool is_quoted = strpbrk(escaped, "\",;");
    fprintf(to, "%s%s", is_quoted ? "\"" : "", first && strchr("=+-@", first) ? "'" : "");
    for (const char *at = escaped; *at; at++) {
        if (*at == '"')
            fputc('"', to);
        fputc(*at, to);
    }
    fputs(is_quoted ? "\"" : "", to);
    free(escaped);
}

static void start(struct table *table)
{
    if (table->has_started)
        return;
    table->has_started = true;
    if (report_is(table->report, FORMAT_JSON))
        json_open_array(report_json(table->report), table->key);
    if (report_is(table->report, FORMAT_CSV))
        array_each (column, &table->columns)
            if (column->key) {
                print_csv_text(table->report->results, column->key);
                fputc(is_last_shown(table, column) ? '\n' : ',', table->report->results);
            }
}

/* Only a terminal has a right edge. */
static size_t terminal_columns(FILE *to)
{
    struct winsize size;
    return ioctl(fileno(to), TIOCGWINSZ, &size) || !size.ws_col ? SIZE_MAX : size.ws_col;
}

static size_t room_after(FILE *to, size_t used)
{
    size_t room = terminal_columns(to);
    return MAX(room - MIN(used, room), MIN_LAST_COLUMN);
}

/* Makes room for the last column: first by leaving out optional ones, from the right, then by cutting texts.
 */
static void fit_terminal(struct table *table)
{
    size_t room = terminal_columns(table->report->results), needed = 0;
    array_each (column, &table->columns) {
        if (column->heading && is_last_shown(table, column))
            needed += MIN(column->width, ROOMY_LAST_COLUMN);
        else if (column->heading)
            needed += (column->width = MIN(column->width, INNER_COLUMN_LIMIT)) + 2;
    }
    for (size_t at = table->columns.count; at-- && needed > room;) {
        struct column *column = &table->columns.items[at];
        column->is_left_out = column->heading && column->is_optional;
        needed -= column->is_left_out ? column->width + 2 : 0;
    }
    array_each (column, &table->columns) {
        if (needed <= room || !column->heading || column->is_number || column->is_left_out ||
            is_last_shown(table, column))
            continue;
        size_t cut = MIN(needed - room, column->width - MIN(column->width, MIN_INNER_COLUMN));
        column->width -= cut;
        column->is_cut = true;
        needed -= cut;
    }
}

static void print_text_row(const struct table *table, const char *const *cells)
{
    FILE *to = table->report->results;
    size_t used = 0;
    int owed = 0; /* spaces are held back, so that no line ends in any */
    array_each (column, &table->columns) {
        if (cells && column->is_left_out)
            cells++;
        if (!column->heading || column->is_left_out)
            continue;
        bool is_last = is_last_shown(table, column);
        size_t width = is_last ? column->width : MIN(column->width, INNER_COLUMN_LIMIT);
        char *cell = text_fit(cells ? *cells++ : column->heading,
                              is_last && !column->is_number ? room_after(to, used) : width);
        int padding = (int)(width - MIN(width, text_columns(cell)));
        owed += column->is_number ? padding : 0;
        if (*cell) {
            fprintf(to, "%*s%s", owed, "", cell);
            owed = 0;
        }
        owed += 2 + (column->is_number ? 0 : padding);
        used += width + 2;
        free(cell);
    }
    fputc('\n', to);
}

static void print_pending(struct table *table)
{
    size_t per_row = 0;
    array_each (column, &table->columns)
        per_row += column->heading != NULL;
    if (table->pending.count && !table->has_headings) {
        fit_terminal(table);
        print_text_row(table, NULL);
    }
    table->has_headings = true;
    for (size_t first = 0; first < table->pending.count; first += per_row)
        print_text_row(table, (const char *const *)table->pending.items + first);
    array_each (cell, &table->pending)
        free(*cell);
    table->pending.count = 0;
}

void table_flush(struct table *table)
{
    if (table->pending.count)
        print_pending(table);
}

void table_end(struct table *table)
{
    start(table);
    print_pending(table);
    if (report_is(table->report, FORMAT_JSON))
        json_close_array(table->report->json);
    array_free(&table->pending);
    array_free(&table->columns);
}

/* Returns the cell's key if it goes into JSON. Every cell ends with end_cell(). */
static const char *begin_cell(struct table *table)
{
    start(table);
    if (!report_is(table->report, FORMAT_JSON))
        return NULL;
    if (!table->next_column)
        json_open_object(table->report->json, NULL);
    return table->columns.items[table->next_column].key;
}

/* `exact` is a number as CSV has it, or NULL for text. */
static void end_cell(struct table *table, const char *text, const char *exact)
{
    struct report *report = table->report;
    struct column *column = &table->columns.items[table->next_column++];
    if (report_is(report, FORMAT_TEXT) && column->heading) {
        array_push(&table->pending, text_escape(text));
        column->width = MAX(column->width, column->is_cut ? 0 : text_columns(*array_last(&table->pending)));
        column->is_number |= exact && !is_last_shown(table, column);
    } else if (report_is(report, FORMAT_CSV) && column->key) {
        if (exact)
            fputs(exact, report->results);
        else
            print_csv_text(report->results, text);
        fputc(is_last_shown(table, column) ? '\n' : ',', report->results);
    }
    if (table->next_column < table->columns.count)
        return;
    table->next_column = 0;
    if (report_is(report, FORMAT_JSON))
        json_close_object(report->json);
    if (table->pending.count >= PENDING_CELL_LIMIT)
        print_pending(table);
}

void cell_text(struct table *table, const char *text)
{
    const char *key = begin_cell(table);
    if (key)
        json_string(table->report->json, key, text);
    end_cell(table, text ? text : "", NULL);
}

struct spelled spell_amount(long double amount, const char *unit)
{
    if (isnan(amount))
        return (struct spelled){"none"};
    long double size = fabsl(amount);
    uint64_t whole = (uint64_t)(MIN(size, INT64_MAX - 1) + 0.5L);
    struct spelled number = !strcmp(unit, "ns")      ? spell_duration((int64_t)whole)
                            : !strcmp(unit, "bytes") ? spell_size(whole)
                                                     : spell_count(whole),
                   out;
    if (!strcmp(unit, "percent"))
        snprintf(number.text, sizeof number.text, "%.1Lf%%", MIN(size, 1e18L));
    else if (size > INT64_MAX ||
             (size != whole && size < 999.5L && strcmp(unit, "ns") != 0 && strcmp(unit, "bytes") != 0))
        snprintf(number.text, sizeof number.text, "%.3Lg", size);
    snprintf(out.text, sizeof out.text, "%s%.30s", amount < 0 ? "-" : "", number.text);
    return out;
}

void cell_null(struct table *table)
{
    cell_text(table, NULL);
}

void cell_bool(struct table *table, bool value)
{
    const char *key = begin_cell(table);
    if (key)
        json_bool(table->report->json, key, value);
    end_cell(table, value ? "true" : "false", NULL);
}

static void spelled_integer(struct table *table, int64_t value, const char *for_people)
{
    const char *key = begin_cell(table);
    char exact[24] = "";
    if (key)
        json_integer(table->report->json, key, value);
    else
        snprintf(exact, sizeof exact, "%" PRId64, value);
    end_cell(table, for_people ? for_people : exact, exact);
}

void cell_integer(struct table *table, int64_t value)
{
    spelled_integer(table, value, NULL);
}

void cell_count(struct table *table, uint64_t count)
{
    spelled_integer(table, (int64_t)count,
                    report_is(table->report, FORMAT_TEXT) ? spell_count(count).text : NULL);
}

void cell_duration(struct table *table, int64_t ns)
{
    spelled_integer(table, ns, report_is(table->report, FORMAT_TEXT) ? spell_duration(ns).text : NULL);
}

void cell_amount(struct table *table, int64_t amount, const char *unit)
{
    spelled_integer(table, amount, spell_amount(amount, unit).text);
}

void cell_time(struct table *table, int64_t ns)
{
    char seconds[32] = "";
    if (report_is(table->report, FORMAT_TEXT))
        snprintf(seconds, sizeof seconds, "%.6f s", (double)ns / SECOND_NS);
    spelled_integer(table, ns, seconds);
}

static void spelled_real(struct table *table, double value, const char *for_people)
{
    const char *key = begin_cell(table);
    char exact[32];
    snprintf(exact, sizeof exact, "%.17g", value);
    if (key)
        json_real(table->report->json, key, value);
    end_cell(table, for_people, exact);
}

void cell_value(struct table *table, long double value, bool is_real, const char *for_people)
{
    if (isnan(value))
        cell_null(table);
    else if (is_real)
        spelled_real(table, (double)value, for_people);
    else
        spelled_integer(table, (int64_t)value, for_people);
}

void cell_real(struct table *table, double value)
{
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.9g", value);
    spelled_real(table, value, rounded);
}

void cell_share(struct table *table, int64_t part, int64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.1f%%", percent);
    spelled_real(table, percent, rounded);
}

char *names_join(const name_array *names)
{
    char *joined;
    size_t length;
    FILE *to = memory_stream(&joined, &length);
    array_each (name, names)
        fprintf(to, "%s%s", name == names->items ? "" : " > ", *name);
    fclose(to);
    return joined;
}

void json_names(struct json *json, const char *key, const name_array *names)
{
    json_open_array(json, key);
    array_each (name, names)
        json_string(json, NULL, *name);
    json_close_array(json);
}

void cell_path(struct table *table, const name_array *names)
{
    const char *key = begin_cell(table);
    if (key)
        json_names(table->report->json, key, names);
    char *joined =
        !key && is_shown(table, &table->columns.items[table->next_column]) ? names_join(names) : NULL;
    end_cell(table, joined ? joined : "", NULL);
    free(joined);
}

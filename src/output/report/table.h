/* Rows that come out as aligned text, as CSV or as an array of JSON objects. */
#ifndef JUDDER_OUTPUT_REPORT_TABLE_H
#define JUDDER_OUTPUT_REPORT_TABLE_H

#include "analysis/query/paths.h"
#include "base/units.h"
#include "output/report/report.h"

struct column {
    const char *key;     /* in CSV and JSON; NULL for a column that only text has */
    const char *heading; /* in text; NULL for a column that text lacks */
    bool is_number;
    size_t width;
    bool is_optional; /* text leaves it out where the terminal is narrow */
    bool is_left_out, is_cut;
};

struct table {
    struct report *report;
    const char *key;
    ARRAY(struct column) columns;
    size_t next_column;
    bool has_started, has_headings;
    ARRAY(char *) pending; /* text cells whose columns' widths are not settled */
};

/* `key` names the array in JSON. Add the columns, then each row's cells from left to right. */
struct table table_begin(struct report *report, const char *key);
void table_column(struct table *table, const char *key, const char *heading);
void table_flush(struct table *table); /* prints the rows that text holds back to settle its widths */
void table_end(struct table *table);

void cell_null(struct table *table);
void cell_text(struct table *table, const char *text); /* NULL: null */
void cell_bool(struct table *table, bool value);
void cell_integer(struct table *table, int64_t value);
void cell_count(struct table *table, uint64_t count); /* in text, with thousands separators */
void cell_real(struct table *table, double value);
void cell_value(struct table *table, long double value, bool is_real, const char *for_people); /* NaN: null */
void cell_duration(struct table *table, int64_t ns);
void cell_amount(struct table *table, int64_t amount, const char *unit);
void cell_time(struct table *table, int64_t ns); /* in text, seconds to the microsecond */
void cell_share(struct table *table, int64_t part, int64_t whole);
void cell_path(struct table *table, const name_array *names);

/* "16.7 ms", "1.20 MB", "12.5%" or "1,570" */
struct spelled spell_amount(long double amount, const char *unit);

/* "a > b > c", for the caller to free. */
char *names_join(const name_array *names);
void json_names(struct json *json, const char *key, const name_array *names);

#endif

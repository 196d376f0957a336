#include "analysis/check/finding.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 0))) static void append(struct finding_of_check *finding, const char *format,
                                                         va_list arguments)
{
    char *before = finding->detail, *more = string_format_list(format, arguments);
    finding->detail = string_format("%s%s", before ? before : "", more);
    free(before);
    free(more);
}

struct finding_of_check *finding_add(finding_array *findings, enum verdict verdict, const char *rule,
                                     const char *name, const char *format, ...)
{
    array_push(findings,
               (struct finding_of_check){verdict, string_copy(rule), string_copy(name), .value = NAN,
                                         .limit = NAN, .baseline = NAN, .percent = NAN, .frame = SIZE_MAX});
    va_list arguments;
    va_start(arguments, format);
    append(array_last(findings), format, arguments);
    va_end(arguments);
    return array_last(findings);
}

void finding_append(struct finding_of_check *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(finding, format, arguments);
    va_end(arguments);
}

enum verdict findings_verdict(const finding_array *findings)
{
    enum verdict worst = VERDICT_PASS;
    for (size_t i = 0; i < findings->count; i++)
        worst = MAX(worst, findings->items[i].verdict);
    return worst;
}

void findings_free(finding_array *findings)
{
    array_each (finding, findings) {
        free(finding->rule);
        free(finding->name);
        free(finding->detail);
    }
    array_free(findings);
}

struct spelled spell_in_unit(double value, enum finding_unit unit)
{
    if (unit != IN_NUMBERS)
        return unit == IN_NS ? spell_duration(llround(value)) : spell_size((uint64_t)llround(value));
    struct spelled out = spell_count((uint64_t)llround(value));
    if (value != round(value) && value < 1000)
        snprintf(out.text, sizeof out.text, "%.4g", value);
    return out;
}

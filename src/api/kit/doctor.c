#include "record/doctor/doctor.h"

#include "api/kit/query.h"
#include "judder-kit.h"
#include "output/report/table.h"

int judder_doctor(const struct judder_query *query, FILE *results)
{
    static const char *const health_names[] = {
        [HEALTH_OK] = "ok", [HEALTH_REDUCED] = "reduced", [HEALTH_MISSING] = "missing"};
    diagnosis_array diagnoses = {0};
    doctor_examine(&diagnoses);
    struct report report = {.query = query_or_defaults(query), .results = results};
    struct table table = table_begin(&report, "checks");
    table_column(&table, "name", "Feature");
    table_column(&table, "state", "State");
    table_column(&table, "finding", "Here");
    table_column(&table, "remedy", NULL);
    array_each (diagnosis, &diagnoses) {
        cell_text(&table, diagnosis->name);
        cell_text(&table, health_names[diagnosis->health]);
        cell_text(&table, diagnosis->finding);
        cell_text(&table, diagnosis->remedy);
    }
    table_end(&table);

    int shortfalls = 0;
    array_each (diagnosis, &diagnoses) {
        bool is_new = diagnosis->remedy;
        for (const struct diagnosis *earlier = diagnoses.items; is_new && earlier < diagnosis; earlier++)
            is_new = !earlier->remedy || strcmp(earlier->remedy, diagnosis->remedy) != 0;
        if (is_new) {
            report_line(&report, "%s", "");
            report_line(&report, "To get more, %s.", diagnosis->remedy);
        }
        shortfalls += diagnosis->health != HEALTH_OK;
    }
    if (report.json)
        json_finish(report.json);
    diagnoses_free(&diagnoses);
    return shortfalls;
}

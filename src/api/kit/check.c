#include "analysis/check/check.h"

#include "api/kit/query.h"
#include "base/error.h"
#include "judder-kit.h"

#include <errno.h>

struct judder_check {
    struct check check;
};

struct judder_check *judder_check_new(void)
{
    struct judder_check *check = memory_zeroed(1, sizeof *check);
    check->check = check_with_defaults();
    return check;
}

int judder_check_set(struct judder_check *check, const char *option, const char *value)
{
    return check_set(&check->check, option, value);
}

int judder_check_run(struct judder_check *check, struct judder_capture *capture,
                     const struct judder_query *query, FILE *results, FILE *warnings)
{
    struct judder_query with_check = {.query = *query_or_defaults(query)};
    with_check.query.check = &check->check;
    findings_free(&check->check.findings);
    return judder_report(capture, "check", &with_check, results, warnings);
}

size_t judder_check_finding_count(const struct judder_check *check)
{
    return check->check.findings.count;
}

int judder_check_finding(const struct judder_check *check, size_t position, const char **rule,
                         const char **name, const char **detail)
{
    if (position >= judder_check_finding_count(check))
        return fail(-ERANGE, "the check has no finding %zu", position);
    const struct finding_of_check *finding = &check->check.findings.items[position];
    *rule = finding->rule;
    *name = finding->name;
    *detail = finding->detail;
    return verdict_status(finding->verdict);
}

void judder_check_free(struct judder_check *check)
{
    if (check)
        check_free(&check->check);
    free(check);
}

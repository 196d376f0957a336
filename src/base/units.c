#include "base/units.h"

#include "base/error.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

static int64_t unit_ns(const char *name)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", MICROSECOND_NS},
        {"µs", MICROSECOND_NS},
        {"μs", MICROSECOND_NS},
        {"ms", MILLISECOND_NS},
        {"s", SECOND_NS},
        {"m", 60 * SECOND_NS},
        {"min", 60 * SECOND_NS},
        {"h", 3600 * SECOND_NS},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (!strcasecmp(name, units[i].name))
            return units[i].ns;
    return 0;
}

/* Digits are read here because strtod() follows the host program's locale and accepts "nan" and hex. */
int parse_duration(const char *text, int64_t *out_ns)
{
    const char *at = text + strspn(text, " ");
    long double digits = 0, divisor = 1;
    bool has_digits = false, in_fraction = false;
    for (; isdigit((unsigned char)*at) || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        has_digits = true;
        digits = digits * 10 + (*at - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    at += strspn(at, " ");
    if (has_digits && *at == ',')
        return fail(-EINVAL, "the comma in '%s' is ambiguous; write a decimal point, as in 16.7ms", text);
    if (has_digits && !*at && digits > 0)
        return fail(-EINVAL, "'%s' needs a unit: ns, us, ms, s, min or h", text);
    if (!has_digits || (*at && !unit_ns(at)))
        return fail(-EINVAL, "'%s' is not a duration; write one like 250us, 16.7ms or 30s", text);
    long double ns = digits * (long double)unit_ns(at) / divisor;
    if (!(ns <= 1e18L))
        return fail(-ERANGE, "'%s' is too long a duration", text);
    *out_ns = llroundl(ns);
    return 0;
}

int parse_positive_duration(const char *text, int64_t *out_ns)
{
    int64_t ns = 0;
    int rc = parse_duration(text, &ns);
    if (rc < 0)
        return rc;
    if (!ns)
        return fail(-EINVAL, "the duration must be longer than zero");
    *out_ns = ns;
    return 0;
}

int parse_choice(const char *text, const char *const *choices, int *out)
{
    for (int i = 0; choices[i]; i++) {
        if (!strcasecmp(text, choices[i])) {
            *out = i;
            return 0;
        }
    }
    error_set("'%s' is unknown; choose from", text);
    for (size_t i = 0; choices[i]; i++)
        error_list(i, choices[i]);
    return -EINVAL;
}

int parse_whole_number(const char *text, uint64_t least, uint64_t most, uint64_t *out)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        return fail(-EINVAL, "'%s' is not a whole number", text);
    if (errno || value < least || value > most)
        return fail(-ERANGE, "%s is not between %s and %s", text, spell_count(least).text,
                    spell_count(most).text);
    *out = value;
    return 0;
}

/* Three significant digits, in the largest of four units, each a thousand of the one before. */
static struct spelled spell_scaled(double value, const char *const units[4])
{
    size_t unit = 0;
    for (; unit < 3 && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = 0;
    if (unit && fabs(value) < 99.95)
        decimals = fabs(value) < 9.995 ? 2 : 1;
    struct spelled out;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, units[unit]);
    return out;
}

struct spelled spell_duration(int64_t ns)
{
    return spell_scaled((double)ns, (const char *const[]){"ns", "us", "ms", "s"});
}

struct spelled spell_size(uint64_t bytes)
{
    return spell_scaled((double)bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}

struct spelled spell_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct spelled out = {""};
    char *to = out.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return out;
}

int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

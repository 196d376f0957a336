#include "base/units.h"

#include "base/error.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

struct unit {
    const char *name;
    int64_t size;
};

struct quantity {
    const char *noun, *examples;
    const char *needed_units; /* NULL: a bare number will do */
    const struct unit *units;
};

static const struct quantity duration = {"duration", "250us, 16.7ms or 30s", "ns, us, ms, s, min or h",
                                         (const struct unit[]){{"ns", 1},
                                                               {"us", MICROSECOND_NS},
                                                               {"µs", MICROSECOND_NS},
                                                               {"μs", MICROSECOND_NS},
                                                               {"ms", MILLISECOND_NS},
                                                               {"s", SECOND_NS},
                                                               {"m", 60 * SECOND_NS},
                                                               {"min", 60 * SECOND_NS},
                                                               {"h", 3600 * SECOND_NS},
                                                               {0}}};

/* As in GNU's tools. */
static const struct quantity size = {"size", "4096, 512K or 1.5M", NULL,
                                     (const struct unit[]){{"B", 1},
                                                           {"bytes", 1},
                                                           {"K", 1 << 10},
                                                           {"KiB", 1 << 10},
                                                           {"kB", 1000},
                                                           {"M", 1 << 20},
                                                           {"MiB", 1 << 20},
                                                           {"MB", 1000000},
                                                           {"G", 1 << 30},
                                                           {"GiB", 1 << 30},
                                                           {"GB", 1000000000},
                                                           {0}}};

/* Digits are read here because strtod() follows the host program's locale and accepts "nan" and hex. */
static int parse_quantity(const struct quantity *quantity, const char *text, int64_t *out)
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
    const struct unit *unit = quantity->units;
    while (unit->name && strcasecmp(at, unit->name) != 0)
        unit++;
    if (has_digits && *at == ',')
        return fail(-EINVAL, "the comma in '%s' is ambiguous; write a decimal point or none, as in %s", text,
                    quantity->examples);
    if (has_digits && !*at && digits > 0 && quantity->needed_units)
        return fail(-EINVAL, "'%s' needs a unit: %s", text, quantity->needed_units);
    if (!has_digits || (*at && !unit->name))
        return fail(-EINVAL, "'%s' is not a %s; write one like %s", text, quantity->noun, quantity->examples);
    long double value = digits * (long double)MAX(unit->size, 1) / divisor;
    if (!(value <= 1e18L))
        return fail(-ERANGE, "'%s' is too large a %s", text, quantity->noun);
    *out = llroundl(value);
    return 0;
}

int parse_duration(const char *text, int64_t *out_ns)
{
    return parse_quantity(&duration, text, out_ns);
}

int parse_size(const char *text, uint64_t *out_bytes)
{
    int64_t bytes = 0;
    int rc = parse_quantity(&size, text, &bytes);
    *out_bytes = rc < 0 ? *out_bytes : (uint64_t)bytes;
    return rc;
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

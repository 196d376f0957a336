#include "import/core/numbers.h"

#include <locale.h>
#include <math.h>

enum {
    MAX_DIGITS = 36,
    LONGEST_NUMBER = 400, /* a double, written out in full */
};

struct decimal {
    unsigned __int128 digits;
    int exponent;
    bool is_negative;
};

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

static bool take_sign(const char **at, const char *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool parse(struct chars text, struct decimal *out)
{
    if (!text.length || text.length > LONGEST_NUMBER)
        return false;
    const char *at = text.at, *end = at + text.length;
    struct decimal number = {.is_negative = take_sign(&at, end)};
    int significant = 0;
    bool has_digits = false;
    for (bool in_fraction = false; is_digit(at, end) || (at < end && *at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
        } else if (significant < MAX_DIGITS) {
            number.digits = number.digits * 10 + (unsigned)(*at - '0');
            number.exponent -= in_fraction;
            significant += number.digits > 0;
            has_digits = true;
        } else {
            number.exponent += !in_fraction;
        }
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        int sign = take_sign(&at, end) ? -1 : 1, exponent = 0;
        for (has_digits &= is_digit(at, end); is_digit(at, end); at++)
            exponent = MIN(exponent * 10 + *at - '0', 9999);
        number.exponent += sign * exponent;
    }
    *out = number;
    return has_digits && at == end;
}

/* Nearly every number has no sign or exponent, and fits in 64 bits as it is written. */
static bool scale_plain(struct chars text, int decimals, __int128 *out)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};
    const char *at = text.at, *end = at + text.length;
    uint64_t digits = 0;
    for (; is_digit(at, end); at++)
        digits = digits * 10 + (unsigned)(*at - '0');
    size_t count = (size_t)(at - text.at);
    if (count && at < end && *at == '.')
        for (at++; is_digit(at, end); at++, count++, decimals--)
            digits = digits * 10 + (unsigned)(*at - '0');
    if (at != end || !count || count > 19 || (size_t)decimals >= COUNT_OF(powers))
        return false;
    *out = (__int128)((unsigned __int128)digits * powers[decimals]);
    return true;
}

bool number_scaled_wide(struct chars text, int decimals, __int128 *out)
{
    if (text.length && scale_plain(text, decimals, out))
        return true;
    const unsigned __int128 limit = (unsigned __int128)1000000000000000000u * 100000000000000000u;
    struct decimal number;
    if (!parse(text, &number))
        return false;
    for (number.exponent += decimals; number.exponent > 0 && number.digits; number.exponent--) {
        if (number.digits >= limit)
            return false;
        number.digits *= 10;
    }
    for (; number.exponent < 0 && number.digits; number.exponent++)
        number.digits = (number.digits + (number.exponent == -1 ? 5 : 0)) / 10;
    *out = number.is_negative ? -(__int128)number.digits : (__int128)number.digits;
    return true;
}

bool number_scaled(struct chars text, int decimals, int64_t *out)
{
    __int128 wide;
    if (!number_scaled_wide(text, decimals, &wide) || wide != (int64_t)wide)
        return false;
    *out = (int64_t)wide;
    return true;
}

bool number_whole(struct chars text, int64_t *out)
{
    __int128 plain;
    if (text.length && scale_plain(text, 0, &plain) && plain <= INT64_MAX) {
        *out = (int64_t)plain;
        return true;
    }
    struct decimal number;
    if (!parse(text, &number))
        return false;
    for (; number.exponent < 0 && number.digits; number.exponent++, number.digits /= 10)
        if (number.digits % 10)
            return false;
    return number_scaled(text, 0, out);
}

bool number_real(struct chars text, long double *out)
{
    if (!parse(text, &(struct decimal){0}))
        return false;
    char terminated[LONGEST_NUMBER + 1];
    *(char *)mempcpy(terminated, text.at, text.length) = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    *out = strtold_l(terminated, NULL, plain);
    freelocale(plain);
    return isfinite((double)*out);
}

int64_t number_time_unit_ns(struct chars unit)
{
    static const char *const names[][2] = {
        {"ns", "nanoseconds"}, {"us", "microseconds"}, {"ms", "milliseconds"}, {"s", "seconds"}};
    int64_t length_ns = 1;
    for (size_t i = 0; i < COUNT_OF(names); i++, length_ns *= 1000)
        if (chars_are(unit, names[i][0]) || chars_are(unit, names[i][1]))
            return length_ns;
    return 0;
}

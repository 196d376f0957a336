/* Decimal numbers as files spell them, with a sign, a fraction and an exponent, whatever the locale. Each
 * function fails unless all of the text is one number that fits. */
#ifndef JUDDER_IMPORT_CORE_NUMBERS_H
#define JUDDER_IMPORT_CORE_NUMBERS_H

#include "import/core/chars.h"

/* The number times 10^decimals, rounded, with no floating point on the way: ("1.5", 3) gives 1500. */
bool number_scaled(struct chars text, int decimals, int64_t *out);
bool number_scaled_wide(struct chars text, int decimals, __int128 *out); /* below 10^36 */

/* Refuses a fraction other than zero. */
bool number_whole(struct chars text, int64_t *out);

/* Exact for every whole number of 64 bits. */
bool number_real(struct chars text, long double *out);

/* How long a unit such as "milliseconds" or "ms" is, or 0 if it is no time. */
int64_t number_time_unit_ns(struct chars unit);

#endif

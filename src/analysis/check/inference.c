#include "analysis/check/inference.h"

#include <math.h>

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

void sort_doubles(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, compare_doubles);
}

double median_of(double *values, size_t count)
{
    sort_doubles(values, count);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

double spread_of(double *values, size_t count)
{
    double median = median_of(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return 1.4826 * median_of(values, count);
}

static double mean_of(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* Treats the series as autoregressive: the more its neighbours resemble each other, the fewer they count as.
 * The plain estimate of that is too low in a short series, by about what Kendall's term adds. */
static struct uncertainty autoregressive_error(const double *values, size_t count)
{
    double n = (double)count, mean = mean_of(values, count), squares = 0, products = 0;
    for (size_t i = 0; i < count; i++) {
        squares += pow(values[i] - mean, 2);
        products += i ? (values[i] - mean) * (values[i - 1] - mean) : 0;
    }
    double plain = squares ? products / squares : -1;
    double correlation = fmin(fmax(plain + (1 + 3 * plain) / n, 0), 0.7);
    double independent = n * (1 - correlation) / (1 + correlation);
    return (struct uncertainty){sqrt(squares / (n - 1) / independent), fmax(independent - 1, 3)};
}

struct uncertainty error_of_mean(const double *values, size_t count)
{
    size_t stretches = MIN(count, MAX_STRETCHES);
    double means[MAX_STRETCHES] = {0};
    for (size_t i = 0; i < stretches; i++) {
        size_t first = count * i / stretches;
        means[i] = mean_of(values + first, count * (i + 1) / stretches - first);
    }
    struct uncertainty fine = autoregressive_error(values, count),
                       coarse = autoregressive_error(means, stretches);
    return (struct uncertainty){fmax(fine.error, coarse.error), fmin(fine.degrees, (double)stretches - 1)};
}

double critical_t(double probability, double degrees)
{
    double z = 5;
    for (int bit = 1; bit < 24; bit++)
        z += ldexp(erfc(z / M_SQRT2) / 2 > probability ? 5 : -5, -bit);
    /* Wallace's relation between the two distributions, solved for t. */
    return sqrt(degrees * expm1(pow(z * (8 * degrees + 3) / (8 * degrees + 1), 2) / degrees));
}

typedef double matrix[MAX_PREDICTORS][MAX_PREDICTORS];

/* In place, by Gauss-Jordan. A positive definite matrix needs no pivoting. */
static void invert(matrix cells, size_t size)
{
    for (size_t pivot = 0; pivot < size; pivot++) {
        double divisor = cells[pivot][pivot];
        cells[pivot][pivot] = 1;
        for (size_t column = 0; column < size; column++)
            cells[pivot][column] /= divisor;
        for (size_t row = 0; row < size; row++) {
            double factor = row == pivot ? 0 : cells[row][pivot];
            cells[row][pivot] -= factor;
            for (size_t column = 0; column < size; column++)
                cells[row][column] -= factor * cells[pivot][column];
        }
    }
}

static double weighted_mean(const double *values, const double *weights, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * weights[i];
    return sum / (double)count / mean_of(weights, count);
}

static double weighted_covariance(const double *a, const double *b, const double *weights, size_t count)
{
    double products[MAX_BATCHES];
    for (size_t i = 0; i < count; i++)
        products[i] = a[i] * b[i];
    return weighted_mean(products, weights, count) -
           weighted_mean(a, weights, count) * weighted_mean(b, weights, count);
}

/* The covariance of what changes from one batch to the next. */
static double jitter_covariance(const double *a, const double *b, const double *weights, size_t count)
{
    double products = 0, total = 0;
    for (size_t i = 1; i < count; i++) {
        double weight = fmin(weights[i], weights[i - 1]);
        products += weight * (a[i] - a[i - 1]) * (b[i] - b[i - 1]) / 2;
        total += weight;
    }
    return total ? products / total : 0;
}

/* The variance of the jitter that a predictor shares with no other, and so does not have from the machine. */
static double own_noise(const struct regression *data, const double *weights, size_t predictor)
{
    const double *own = data->predictors[predictor];
    size_t size = data->predictor_count;
    double shared = size == 1 ? jitter_covariance(own, data->outcomes, weights, data->count) : 0;
    for (size_t other = 0; other < size; other++)
        if (other != predictor)
            shared +=
                jitter_covariance(own, data->predictors[other], weights, data->count) / (double)(size - 1);
    return fmax(jitter_covariance(own, own, weights, data->count) - shared, 0);
}

/* Ridge regression. Takes what the predictors explain out of `rest`, and returns the Mahalanobis distance of
 * 0 from them. */
static double fit(const struct regression *data, const double *weights, double *rest)
{
    const double ridge = 0.1 / (double)data->count;
    size_t size = data->predictor_count, count = data->count;
    double means[MAX_PREDICTORS], covariances[MAX_PREDICTORS], distance = 0;
    matrix inverse;
    for (size_t i = 0; i < count; i++) {
        rest[i] = data->outcomes[i];
        for (size_t j = 0; j < size; j++)
            rest[i] -= data->predictors[j][i] / (double)size;
    }
    for (size_t j = 0; j < size; j++) {
        means[j] = weighted_mean(data->predictors[j], weights, count);
        /* Its noise is in `rest` too, negated. That would flatten the slopes, and leave a part of the
         * machine's change in the intercept. Nor is there a slope to learn from noise, so it adds to the
         * ridge. */
        double noise = own_noise(data, weights, j);
        covariances[j] =
            weighted_covariance(data->predictors[j], rest, weights, count) + noise / (double)size;
        for (size_t k = 0; k < size; k++)
            inverse[j][k] = weighted_covariance(data->predictors[j], data->predictors[k], weights, count) +
                            (j == k) * (ridge + 2 * noise);
    }
    invert(inverse, size);
    for (size_t j = 0; j < size; j++) {
        double slope = 0;
        for (size_t k = 0; k < size; k++) {
            slope += inverse[j][k] * covariances[k];
            distance += means[j] * inverse[j][k] * means[k];
        }
        for (size_t i = 0; i < count; i++)
            rest[i] -= slope * data->predictors[j][i];
    }
    return sqrt(fmax(distance, 0));
}

struct intercept regression_intercept(const struct regression *data)
{
    size_t count = data->count;
    double weights[MAX_BATCHES], rest[MAX_BATCHES], scratch[MAX_BATCHES];
    struct intercept intercept = {0};
    for (size_t i = 0; i < count; i++)
        weights[i] = 1;
    /* Huber's weights, which follow from each round's fit. */
    for (int round = 0; round < 3; round++) {
        double distance = fit(data, weights, rest);
        memcpy(scratch, rest, count * sizeof *rest);
        double centre = median_of(scratch, count), spread = fmax(spread_of(scratch, count), 1e-4);
        for (size_t i = 0; i < count; i++)
            weights[i] = 1.345 * spread / fmax(fabs(rest[i] - centre), 1.345 * spread);
        intercept.extrapolation = spread * distance;
    }
    intercept.value = weighted_mean(rest, weights, count);
    /* A fit explains some of its own noise, so each stretch is held against a fit that saw nothing near it.
     */
    size_t stretches = MIN(count, MAX_STRETCHES), gap = MAX(count / MAX_STRETCHES, 1);
    double misses[MAX_BATCHES] = {0};
    for (size_t stretch = 0; stretch < stretches; stretch++) {
        size_t first = count * stretch / stretches, end = count * (stretch + 1) / stretches;
        for (size_t i = 0; i < count; i++)
            scratch[i] = i + gap >= first && i < end + gap ? 0 : weights[i];
        fit(data, scratch, rest);
        double expected = weighted_mean(rest, weights, count);
        for (size_t i = first; i < end; i++)
            misses[i] = (rest[i] - expected) * weights[i];
    }
    intercept.within = error_of_mean(misses, count);
    intercept.within.error /= mean_of(weights, count);
    return intercept;
}

/* The regression behind a baseline's "at equal machine speed", on log ratios with a planted growth. */
#include "analysis/check/inference.h"
#include "support/unit.h"

#include <math.h>

static const double GROWTH = 0.18, SLOWER_MACHINE = 0.35;

struct machine {
    double swing;       /* how far its speed moves within the run */
    double noise;       /* of each zone by itself */
    double sensitivity; /* how much more than the references the outcome feels the machine */
};

static double within(uint64_t *seed, double reach)
{
    return reach * ((double)random_below(seed, 2001) / 1000 - 1);
}

static double root_mean_square_miss(struct machine machine, size_t predictor_count)
{
    enum {
        RUNS = 100
    };
    double squares = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        uint64_t seed = run;
        struct regression data = {MAX_BATCHES, .predictor_count = predictor_count};
        for (size_t batch = 0; batch < data.count; batch++) {
            double slowness = SLOWER_MACHINE + machine.swing * sin((double)(batch + run) / 4);
            data.outcomes[batch] = GROWTH + machine.sensitivity * slowness + within(&seed, machine.noise);
            for (size_t i = 0; i < predictor_count; i++)
                data.predictors[i][batch] = slowness + within(&seed, machine.noise);
        }
        squares += pow(regression_intercept(&data).value - GROWTH, 2);
    }
    return sqrt(squares / RUNS);
}

/* A plain fit finds no slope here, and takes all of the machine's change for growth. */
static void noisy_references_still_measure_the_machine(void **state)
{
    (void)state;
    for (size_t predictors = 1; predictors <= MAX_PREDICTORS; predictors++)
        assert_true(root_mean_square_miss((struct machine){0, 0.15, 1}, predictors) < 0.06);
}

/* The references' mean alone would miss by 0.175. */
static void a_swinging_machine_shows_how_much_more_the_outcome_feels_it(void **state)
{
    (void)state;
    for (size_t predictors = 1; predictors <= MAX_PREDICTORS; predictors++)
        assert_true(root_mean_square_miss((struct machine){0.3, 0.03, 1.5}, predictors) < 0.03);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noisy_references_still_measure_the_machine),
        cmocka_unit_test(a_swinging_machine_shows_how_much_more_the_outcome_feels_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

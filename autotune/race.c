/* Timing on a noisy machine. Racers take turns, so that whatever slows one slows the others. */
#include "autotune/harness.h"
#include "base/os.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_ROUNDS = 200, MAX_BATCH = 256 };

static const double shortest_sample = 1e-3;

typedef struct racer {
    oclk_plan *plan;
    int batch;
    double best;
    double samples[MAX_ROUNDS];
} racer;

static oclk_status time_calls(harness *r, oclk_plan *plan, int times, double *seconds, oclk_error *error)
{
    oclk_status status = r->has_inout ? harness_restore(r, error) : OCLK_OK;
    double start = seconds_now();
    if (!status)
        status = harness_call(r, plan, NULL, times, error);
    *seconds = seconds_now() - start;
    return status;
}

static oclk_status time_one_call(harness *r, racer *each, double *seconds, oclk_error *error)
{
    oclk_status status = time_calls(r, each->plan, 1, seconds, error);
    each->best = fmin(each->best, *seconds);
    return status;
}

/* A short call is timed in a batch. One that changes its inputs cannot be, so there the least of as many is taken. */
static oclk_status take_sample(harness *r, racer *each, double *sample, oclk_error *error)
{
    oclk_status status = time_one_call(r, each, sample, error);
    if (status || each->batch == 1)
        return status;
    if (!r->has_inout) {
        status = time_calls(r, each->plan, each->batch, sample, error);
        *sample /= each->batch;
    }
    for (int k = 1; r->has_inout && k < each->batch && !status; k++) {
        double seconds;
        status = time_one_call(r, each, &seconds, error);
        *sample = fmin(*sample, seconds);
    }
    return status;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double lower_quartile(racer *each, int rounds)
{
    qsort(each->samples, (size_t)rounds, sizeof(double), ascending);
    return each->samples[rounds / 4];
}

/* The fewer the rounds, the wider the gap must be. */
static bool has_lost(double first, double second, int rounds)
{
    return first > second * (rounds >= 6 ? 1.08 : rounds >= 3 ? 1.2 : rounds >= 2 ? 1.5 : 2.5);
}

/* A call ahead of the race finishes any compiling and touches the scratch. One batch size serves all, so that each
 * racer's launches overlap alike. A first racer that is hopeless even here is not run again. */
static oclk_status warm_up(harness *r, racer *racers, int count, race_rules rules, bool *is_hopeless, oclk_error *error)
{
    double fastest = INFINITY;
    for (int k = 0; k < count; k++) {
        oclk_status status = time_one_call(r, &racers[k], &racers[k].samples[0], error);
        if (status)
            return status;
        fastest = fmin(fastest, racers[k].best);
    }
    for (int k = 0; k < count; k++)
        racers[k].batch =
            (int)fmax(1, fmin(MAX_BATCH, fmin(shortest_sample / fastest, 20 * shortest_sample / racers[k].best)));
    *is_hopeless = rules.cuts_first && racers[0].best > rules.seconds && racers[0].best > 4 * fastest;
    return OCLK_OK;
}

static oclk_status run_rounds(harness *r, racer *racers, int count, race_rules rules, timing *times, oclk_error *error)
{
    bool is_over = false;
    oclk_status status = warm_up(r, racers, count, rules, &is_over, error);
    double end = seconds_now() + rules.seconds;
    int rounds = 0;
    while (!status && !is_over) {
        for (int turn = 0; turn < count && !status; turn++) {
            racer *each = &racers[(turn + rounds) % count];
            status = take_sample(r, each, &each->samples[rounds], error);
        }
        rounds++;
        is_over = rounds == MAX_ROUNDS || (rounds >= rules.fewest_rounds && seconds_now() >= end) ||
                  (rules.cuts_first && count > 1 &&
                   has_lost(lower_quartile(&racers[0], rounds), lower_quartile(&racers[1], rounds), rounds));
    }
    for (int k = 0; k < count && !status; k++)
        times[k] = (timing){lower_quartile(&racers[k], rounds ? rounds : 1), racers[k].best};
    return status;
}

trial_outcome harness_race(void *opened, const char *const *settings, int count, race_rules rules, double patience,
                           timing *times, oclk_error *why)
{
    (void)patience;
    racer racers[MAX_RACERS] = {0};
    oclk_status status = OCLK_OK;
    for (int k = 0; k < count && !status; k++) {
        racers[k].best = INFINITY;
        status = harness_plan(opened, settings[k], &racers[k].plan, why);
    }
    if (!status)
        status = run_rounds(opened, racers, count, rules, times, why);
    for (int k = 0; k < count; k++)
        oclk_plan_release(racers[k].plan);
    return status ? TRIAL_REFUSED : TRIAL_FINE;
}

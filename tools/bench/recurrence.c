/* A scan whose operator does not commute, against the loop that one would write in C. */
#include "tools/bench/exact.h"

#include <math.h>

enum { LENGTH = 1 << 26 };

typedef struct loop_peer {
    const float *p, *q;
    float *y;
} loop_peer;

static double run_loop(void *self)
{
    const loop_peer loop = *(const loop_peer *)self;
    double start = seconds_now();
    float last = 0;
    for (int k = 0; k < LENGTH; k++)
        loop.y[k] = last = loop.p[k] * last + loop.q[k];
    return seconds_now() - start;
}

/* `magnitude` is the sum of the magnitudes of an element's terms. */
static bool follows_recurrence(const problem *given, const void *result)
{
    const float *p = given->arrays[0].data, *q = given->arrays[1].data, *y = result;
    double last = 0, magnitude = 0;
    for (int k = 0; k < LENGTH; k++) {
        last = p[k] * last + q[k];
        magnitude = fabsf(p[k]) * magnitude + fabsf(q[k]);
        if (!(fabs(y[k] - last) <= 1e-5 * magnitude))
            return false;
    }
    return true;
}

static void against_loop(bench *b, const void *unused)
{
    (void)unused;
    const problem *p = bench_problem(b, "recurrence", arena_format(b->call->pool, "N=%d", LENGTH));
    session *s = bench_session(b, p);
    exact_check_session(b, follows_recurrence, s);
    loop_peer loop = {p->arrays[0].data, p->arrays[1].data, arena_array(b->call->pool, float, LENGTH)};
    run_loop(&loop);
    exact_check(b, follows_recurrence, p, "the loop", loop.y);
    double bytes = 3.0 * sizeof(float) * LENGTH;
    bench_race(b, &(race){bench_contender(s, bytes),
                          {{"a C loop", run_loop, &loop, .work = bytes}},
                          "GB/s",
                          1,
                          oclk_plan_setting(s->plan)});
}

static void run_recurrence(bench *b)
{
    bench_case(b, "recurrence", against_loop, NULL);
}

const suite recurrence_suite = {"recurrence", "y[i] = p[i] y[i - 1] + q[i], against a C loop on one core",
                                run_recurrence, 0, .is_paired = true};

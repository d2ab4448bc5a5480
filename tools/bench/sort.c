/* Sorting against NumPy, whose results oclk's must equal. Its vector sorts came with version 2. */
#include "base/random.h"
#include "tools/bench/python_peer.h"

#include <string.h>

typedef struct sort_case {
    const char *name, *peer, *assignments;
    enum { AT_RANDOM, RISING, FALLING, ALL_EQUAL } keys;
    double target;
} sort_case;

/* The parameters of the standard kernel. */
enum { DESCENDING, X, Y, AT };

static problem *make_problem(bench *b, const sort_case *c)
{
    problem *p = bench_problem(b, "sort", arena_format(b->call->pool, "U=i64 %s", c->assignments));
    const npy_array *x = &p->arrays[X];
    uint64_t state = 1;
    for (size_t k = 0; k < x->bytes / sizeof(float); k++) {
        if (x->type == IR_U32)
            ((uint32_t *)x->data)[k] = (uint32_t)random_bits(&state);
        else
            ((float *)x->data)[k] = c->keys == AT_RANDOM ? (float)(2 * random_unit(&state) - 1)
                                    : c->keys == RISING  ? (float)k
                                    : c->keys == FALLING ? -(float)k
                                                         : 1;
    }
    return p;
}

typedef struct expected {
    int parameter;
    size_t bytes;
    const void *data;
} expected;

static void judge(bench *b, const void *data, const char *who, void *const *results)
{
    const expected *wanted = data;
    if (memcmp(results[wanted->parameter], wanted->data, wanted->bytes) != 0)
        arena_fail(b->call->pool, OCLK_ERROR_INTERNAL, "%s and NumPy differ on %s", who, b->case_name);
}

static void against_numpy(bench *b, const void *data)
{
    const sort_case *c = data;
    const problem *p = make_problem(b, c);
    int result = p->arrays[Y].bytes ? Y : AT;
    problem for_peer = {.count = 2, .arrays = (npy_array[]){p->arrays[X], p->arrays[result]}};
    contender peer = python_contender(b, &for_peer, "numpy", c->peer, 0);
    if (!peer.name)
        return;
    session *s = bench_session(b, p);
    bench_judge_session(b, s, judge, &(expected){result, p->arrays[result].bytes, python_result(&peer)});
    bench_race(b, &(race){bench_contender(s, 0), {peer}, NULL, c->target, oclk_plan_setting(s->plan)});
}

static void measure_scratch(bench *b, const void *data)
{
    const problem *p = make_problem(b, data);
    double scratch = (double)oclk_plan_scratch_bytes(bench_session(b, p)->plan);
    bench_limit(b, scratch / (double)(p->arrays[X].bytes + p->arrays[AT].bytes), 2, "times the keys and positions");
}

#define VALUES "descending=0 M=1 N=16777216 K=16777216 L=0"

static void run_sort(bench *b)
{
    static const sort_case cases[] = {
        {"sort f32", "sort", VALUES, AT_RANDOM, 0.7},
        {"argsort f32", "argsort", "descending=0 M=1 N=16777216 K=0 L=16777216", AT_RANDOM, 3},
        {"sort u32", "sort", "T=u32 " VALUES, AT_RANDOM, 0.7},
        {"top 50 of 64 x 50000", "top", "descending=1 M=64 N=50000 K=50 L=50", AT_RANDOM, 1.5},
        {"rising keys", "sort", VALUES, RISING, 0},
        {"falling keys", "sort", VALUES, FALLING, 0},
        {"equal keys", "sort", VALUES, ALL_EQUAL, 0},
    };
    bench_note(b, "the targets of `sort` are against NumPy 2, such as PYTHON=.venv/bin/python has");
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, against_numpy, &cases[k]);
    for (int k = 0; k < 2; k++)
        bench_case(b, arena_format(b->call->pool, "scratch of %s", cases[k].peer), measure_scratch, &cases[k]);
}

const suite sort_suite = {"sort", "sort, argsort and top-k against NumPy", .run = run_sort};

/* The whole-array folds, one element at a time. */
#include "tools/bench/exact.h"

#include "interpret/generate.h"

float *exact_values(arena *pool, size_t count)
{
    float *values = arena_alloc(pool, count, sizeof *values);
    values_generate(IR_F32, values, count, 0);
    for (size_t k = 0; k < count; k++)
        values[k] = (float)(int)(values[k] * 16) / 16;
    return values;
}

static int64_t length_of(const problem *p)
{
    return p->arrays[0].extents[0];
}

bool exact_sum(const problem *p, const void *result)
{
    const float *x = p->arrays[0].data;
    double total = 0;
    for (int64_t k = 0; k < length_of(p); k++)
        total += x[k];
    return *(const float *)result == total;
}

bool exact_dot(const problem *p, const void *result)
{
    const float *x = p->arrays[0].data, *y = p->arrays[1].data;
    double total = 0;
    for (int64_t k = 0; k < length_of(p); k++)
        total += x[k] * y[k];
    return *(const float *)result == total;
}

static int64_t first_greatest(const problem *p)
{
    const float *x = p->arrays[0].data;
    int64_t best = 0;
    for (int64_t k = 1; k < length_of(p); k++)
        if (x[k] > x[best])
            best = k;
    return best;
}

bool exact_max(const problem *p, const void *result)
{
    return *(const float *)result == ((const float *)p->arrays[0].data)[first_greatest(p)];
}

bool exact_argmax(const problem *p, const void *result)
{
    return *(const int64_t *)result == first_greatest(p);
}

bool exact_cumsum(const problem *p, const void *result)
{
    const float *x = p->arrays[0].data, *y = result;
    double total = 0;
    for (int64_t k = 0; k < length_of(p); k++) {
        total += x[k];
        if (y[k] != total)
            return false;
    }
    return true;
}

void exact_check(bench *b, exact_judge *is_right, const problem *p, const char *who, const void *result)
{
    if (!is_right(p, result))
        arena_fail(b->call->pool, OCLK_ERROR_INTERNAL, "%s is wrong on %s", who, b->case_name);
}

typedef struct exact_test {
    exact_judge *is_right;
    const problem *p;
} exact_test;

static void judge_exactly(bench *b, const void *data, const char *who, void *const *results)
{
    const exact_test *test = data;
    exact_check(b, test->is_right, test->p, who, results[test->p->count - 1]);
}

void exact_check_session(bench *b, exact_judge *is_right, session *s)
{
    bench_judge_session(b, s, judge_exactly, &(exact_test){is_right, s->p});
}

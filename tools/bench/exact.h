/* Checks in plain C for folds over whole arrays, which cannot be sampled and would take the interpreter minutes. */
#ifndef OCLK_TOOLS_BENCH_EXACT_H
#define OCLK_TOOLS_BENCH_EXACT_H

#include "tools/bench/bench.h"

/* Random sixteenths between -1 and 1. Sums of them, and of their products, stay small enough to be exact in f32
 * however they are grouped, so one element missed or taken twice shows. */
float *exact_values(arena *pool, size_t count);

/* Whether `result`, the contents of the last parameter, is right. */
typedef bool exact_judge(const problem *p, const void *result);
/* Each is for the standard kernel of its name. */
exact_judge exact_sum, exact_dot, exact_max, exact_argmax, exact_cumsum;

void exact_check(bench *b, exact_judge *is_right, const problem *p, const char *who, const void *result);
/* Makes a call, and checks it. */
void exact_check_session(bench *b, exact_judge *is_right, session *s);

#endif

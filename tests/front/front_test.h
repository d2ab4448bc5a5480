/* What the front end's tests share. */
#ifndef OCLK_TESTS_FRONT_TEST_H
#define OCLK_TESTS_FRONT_TEST_H

#include "front/front.h"

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A module's first kernel, with every type parameter bound to one type. Any failure is in `error`. */
typedef struct trial {
    arena pool;
    oclk_builder *module;
    ir_type type;
    const ir_kernel *kernel;
    oclk_error error;
} trial;

void trial_parse(trial *t, const char *source, ir_type type);
void trial_instantiate(trial *t);
/* The same as trial_parse(), but the test fails if it does. */
void trial_accept(trial *t, const char *source, ir_type type);
void trial_end(trial *t);

/* Interprets the kernel. Every size is 4, every scalar is 3, and each input holds 1, 2, 3, ... Gives the elements of
 * the outputs, as in "1 2 | 0.5", or the launch's error. */
const char *trial_outputs(trial *t);

/* The test fails unless `fragment` is in `whole`. */
void assert_contains(const char *whole, const char *fragment);

#endif

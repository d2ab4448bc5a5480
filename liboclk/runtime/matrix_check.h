/* OpenCL promises nothing about NVIDIA's matrix instructions, so the first program that would use it runs a small
 * product of each type with it. Only if all are exact does the context use it. */
#ifndef OCLK_RUNTIME_MATRIX_CHECK_H
#define OCLK_RUNTIME_MATRIX_CHECK_H

#include "runtime/runtime.h"

typedef enum matrix_verdict { MATRIX_UNCHECKED, MATRIX_PASSED, MATRIX_FAILED } matrix_verdict;

/* A kernel that stores, for each of three inputs, the products of its first 32 rows with its last 16. */
extern const char matrix_check_source[];

/* Whether a kernel like that gives those products on the context's device. It waits, on a queue of its own. */
bool matrix_check_passes(const oclk_context *context, const char *source, bool native);

/* Runs the check if the context has not yet. */
bool matrix_check_has_passed(oclk_context *context);

#endif

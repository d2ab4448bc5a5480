/* OpenCL promises nothing about the lanes of a matrix instruction, so the first program that would use one runs a small
 * product with it. Only if that builds and is exact does the context use the instruction. */
#ifndef OCLK_RUNTIME_MATRIX_CHECK_H
#define OCLK_RUNTIME_MATRIX_CHECK_H

#include "runtime/runtime.h"

/* A kernel that stores, for each of two inputs, the products of its first 32 rows with its last 32. */
extern const char matrix_check_source[];

/* Whether a kernel like that gives those products on the context's device, by its instruction for `element` or else by
 * the twin of NVIDIA's. It waits, on a queue of its own. */
bool matrix_check_passes(const oclk_context *context, const char *source, ir_type element, bool native);

/* Whether a program uses an instruction that fails. It runs each check that the context has not yet. */
bool matrix_check_refuses(oclk_context *context, const char *program);

#endif

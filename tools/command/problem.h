/* From `KERNEL NAME=VALUE ...` to a call: types, sizes, scalars, and dense arrays on the host. */
#ifndef OCLK_TOOLS_PROBLEM_H
#define OCLK_TOOLS_PROBLEM_H

#include "tools/command/npy.h"
#include "tools/command/source.h"

#include <oclk/arg.h>

/* What to do about a value that the command line leaves out. */
typedef enum problem_mode {
    PROBLEM_RUN,      /* as below, unless any file is given: then it is an error */
    PROBLEM_MEASURE,  /* make up inputs and scalars, but not sizes, nor integers that are bounds or subscripts */
    PROBLEM_GENERATE, /* make up those integers too, for a program that then overwrites them */
    PROBLEM_OUTLINE,  /* the same, but make no data */
    PROBLEM_DESCRIBE  /* make up everything, and no data */
} problem_mode;

typedef struct assignment {
    const char *name, *value;
    bool is_used;
} assignment;
typedef LIST(assignment) assignments;

typedef struct problem {
    oclk_builder *module;
    const front_kernel *definition;
    const ir_type *types; /* by type parameter */
    const ir_kernel *kernel;
    ir_value *slots;

    /* By parameter. */
    int count;
    oclk_arg *args;    /* with no buffers */
    npy_array *arrays; /* an `out` array has no data */
} problem;

/* `words` are the KERNEL and its assignments: for most subcommands, call->words. */
problem *problem_create(invocation *call, const char *const *words, int count, problem_mode mode);
problem *problem_from_source(invocation *call, kernel_source source, assignments given, problem_mode mode);
bool problem_is_output(const problem *p, int parameter);
/* Each parameter's data, as the interpreter takes it. */
void **problem_buffers(arena *pool, const problem *p);
/* Such as "gemm T=f32 M=4 K=5 N=6". */
const char *problem_title(arena *pool, const problem *p);

assignments assignments_parse(invocation *call, const char *const *words, int count);
/* The value given to a name, or NULL. The assignment then counts as used. */
const char *assignments_take(const assignments *given, const char *name);
/* The same for a type; IR_NO_TYPE if none is given. */
ir_type assignments_take_type(invocation *call, const assignments *given, const char *name);
const npy_array *problem_read_array(arena *pool, const char *path);

#endif

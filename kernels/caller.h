/* A launch gives a kernel one rank for each array, and its scalars at run time. A call from another kernel may give any
 * ranks, and constants. So where an operation needs those, it runs a kernel that only calls the standard one. */
#ifndef OCLK_KERNELS_CALLER_H
#define OCLK_KERNELS_CALLER_H

#include "runtime/kernel_cache.h"

enum { CALLER_MOST_ARGUMENTS = 24 };

typedef struct standard_call {
    const char *name;     /* a literal of the library's own */
    const oclk_arg *args; /* one for each parameter; only their ranks and the constants' values matter */
    size_t count;
    bool has_f32_scalars; /* they are declared so, whatever the arrays' type */
} standard_call;

/* An argument that is compiled in, and is left out of the launch. */
oclk_arg caller_constant(int64_t value);
bool caller_is_constant(const oclk_arg *arg);

digest caller_key(const standard_call *call);
/* Gives a finished module, and the name of the kernel in it that makes the call. */
oclk_status caller_module(const standard_call *call, oclk_builder **module, const char **name, oclk_error *error);
kernel_maker caller_make;

#endif

/* A variant of a standard kernel, so that one text serves every rank and every fold. All the strings are the library's
 * own literals: none comes from a caller. */
#ifndef OCLK_KERNELS_RECIPE_H
#define OCLK_KERNELS_RECIPE_H

#include "runtime/kernel_cache.h"

typedef struct kernel_recipe {
    const char *name;
    /* An index and its size become `count` of each. */
    struct recipe_axes {
        const char *index, *size;
        int count;
    } axes[2];
    const char *fold; /* takes the place of `sum`; or NULL */
    bool has_bound;   /* `fold` is min or max, and its result is joined with `bound` */
    int bound;
    bool has_f32_scalars; /* they are declared so, whatever the arrays' type */
} kernel_recipe;

digest recipe_key(const kernel_recipe *recipe);
/* Gives a finished module that has the kernel under its name. */
oclk_status recipe_module(const kernel_recipe *recipe, oclk_builder **module, oclk_error *error);
kernel_maker recipe_make;

#endif

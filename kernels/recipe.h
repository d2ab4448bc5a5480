/* A standard kernel with some of its words changed, so that one text serves every rank and every fold. All the strings
 * are the library's own literals: none comes from a caller. */
#ifndef OCLK_KERNELS_RECIPE_H
#define OCLK_KERNELS_RECIPE_H

#include "runtime/shelf.h"

typedef struct kernel_recipe {
    const char *name;
    /* An index and its size become `count` of each. */
    struct recipe_axes {
        const char *index, *size;
        int count;
    } axes[2];
    struct recipe_change {
        const char *from, *to;
    } changes[2];
} kernel_recipe;

digest recipe_key(const kernel_recipe *recipe);
kernel_maker recipe_make;

#endif

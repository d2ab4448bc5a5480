/* The kernels of oclk_reduce() and the scans. A fold is no parameter in the language, so these are built. */
#ifndef OCLK_KERNELS_FOLD_H
#define OCLK_KERNELS_FOLD_H

#include "runtime/kernel_cache.h"

#include <oclk/ops.h>

typedef enum fold_form { FOLD_REDUCE, FOLD_SCAN, FOLD_EXCLUSIVE_SCAN } fold_form;

typedef struct fold_kernel {
    fold_form form;
    oclk_fold fold;
    oclk_type type;            /* of the input */
    int row_axes, folded_axes; /* a scan has one of the second */
} fold_kernel;

const char *fold_name(oclk_fold fold);
digest fold_key(const fold_kernel *wanted);
/* Gives a builder, not yet finished, that holds the kernel. NULL if the host is out of memory. */
oclk_builder *fold_build(const fold_kernel *wanted);
kernel_maker fold_make;

#endif

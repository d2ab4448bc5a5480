/* What a check allows a sum of exp(s - top), where `top` is a maximum: see "What the compiler may do to floats". A cast
 * of such a weight may round against a running maximum, and a term whose `s` a mask has made -inf may be skipped. */
#ifndef OCLK_INTERPRET_SOFTMAX_H
#define OCLK_INTERPRET_SOFTMAX_H

#include "interpret/estimate.h"
#include "ir/array/kernel.h"

typedef enum softmax_role {
    SOFTMAX_NONE,
    SOFTMAX_CAST,        /* narrows a weight */
    SOFTMAX_MASKED_TERM, /* multiplies a weight whose `s` may be masked */
} softmax_role;

softmax_role softmax_role_of(const ir_kernel *kernel, const ir_node *node);
/* Widens the error of such a node's result. */
estimate softmax_allow(softmax_role role, const ir_node *node, const estimate *args, estimate result);

#endif

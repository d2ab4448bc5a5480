/* What `oclk check` learns by elaborating a kernel: warnings that need types or constants, and which subscripts are
 * certainly inside their axes. */
#ifndef OCLK_FRONT_REVIEW_H
#define OCLK_FRONT_REVIEW_H

#include "front/syntax.h"
#include "ir/value/walk.h"

typedef struct review_warning {
    const syntax *at;
    const char *message;
} review_warning;

typedef struct review {
    arena *pool;
    LIST(review_warning) warnings;
    name_table warned, inside; /* sets of syntax nodes */
    ir_map ranges;             /* from each size and counter to its ir_range; a size's has no `hi` */
} review;

/* `types` is NULL if they are unknown. */
const review *review_kernel(arena *pool, const oclk_builder *module, const syntax_definition *kernel,
                            const ir_type *types);
bool review_is_inside(const review *r, const syntax *subscript);

#endif

/* Kernels that are generic over rank. Both functions fail through `pool`, with a place in `file`. */
#ifndef OCLK_FRONT_PACKS_H
#define OCLK_FRONT_PACKS_H

#include "front/syntax.h"

/* Refuses a use of a pack that would have no meaning for several axes. */
void packs_check(arena *pool, const source_file *file, const syntax_definition *kernel);
/* The checked kernel for arguments of these ranks, one for each parameter. Ranks that do not fit give a kernel that
 * they do not fit either, for the caller to refuse. */
const syntax_definition *packs_instantiate(arena *pool, const source_file *file, const syntax_definition *kernel,
                                           const int *ranks);

#endif

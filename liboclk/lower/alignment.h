/* Proving that vectors of global memory are aligned. The proof rests on offsets, strides and sizes being multiples,
 * which the launch list guards and the kernel is told through its parameters. */
#ifndef OCLK_LOWER_ALIGNMENT_H
#define OCLK_LOWER_ALIGNMENT_H

#include "ir/tile/tile.h"
#include "lower/lower.h"

/* Whether an index that no run of a plan can change is a multiple of `of`. */
bool alignment_divides(call *c, ir_node *index, int of);
/* Whether `fetches` are consecutive along `index`, and aligned for `lanes` elements, or 16 bytes if that is less,
 * wherever the index is a multiple of `lanes`. If so, adds what that rests on. */
bool alignment_prove(call *c, const ir_nodes *fetches, ir_node *index, int lanes, multiples *granted);
/* Before anything is lowered in the scope. */
void alignment_bind(scope *s, const multiples *granted);

#endif

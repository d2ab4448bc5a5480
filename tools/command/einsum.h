/* A KERNEL of the form einsum:ij,jk->ik, whose text depends on its operands' types and shapes. */
#ifndef OCLK_TOOLS_EINSUM_H
#define OCLK_TOOLS_EINSUM_H

#include "tools/command/problem.h"

/* The subscripts, or NULL if the argument is another kind of KERNEL. */
const char *einsum_subscripts(const char *argument);
/* Loads the operands' files. An operand with none has the type T, or f32, and its ellipsis stands for no axes. */
kernel_source einsum_open(invocation *call, const char *subscripts, assignments given);

#endif

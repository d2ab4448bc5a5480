/* Making up inputs, from a seed. */
#ifndef OCLK_INTERPRET_GENERATE_H
#define OCLK_INTERPRET_GENERATE_H

#include "ir/value/type.h"

/* Floats are uniform in [-1, 1), signed integers in [-100, 100], and unsigned ones in [0, 255]. */
void values_generate(ir_type type, void *elements, size_t count, uint64_t seed);

#endif

/* How subscripts and gates vary from lane to lane. */
#ifndef OCLK_PASSES_PATTERN_H
#define OCLK_PASSES_PATTERN_H

#include "ir/group/group.h"
#include "ir/value/walk.h"

typedef enum access_kind {
    ACCESS_SCALAR,
    ACCESS_CONTIGUOUS,
    ACCESS_BROADCAST,
    ACCESS_REVERSED,
    ACCESS_STRIDED, /* any other stride, one that is known only at run time included */
    ACCESS_GATHER
} access_kind;

/* Unless it is a gather, lane l is at base + l * stride, both of which are scalars. */
typedef struct access_pattern {
    access_kind kind;
    ir_node *base, *stride;
} access_pattern;

/* Of an access with one subscript, before or after it is lowered. */
access_pattern access_classify(ir_graph *g, const group_access *access);
const char *access_kind_name(access_kind kind);
/* Whether `lanes` elements from the scalar `first` are proved to be aligned to their whole width. */
bool access_is_aligned(const group_buffer *buffer, const ir_node *first, int lanes);

/* Whether `test` compares two indices, each a scalar plus a constant times the stepvector. */
bool lanes_test_is_linear(ir_graph *g, ir_node *test);
/* Does in 32-bit lanes what `node` does to a stepvector in 64-bit ones. `done` remembers the results. */
ir_node *lanes_narrow(ir_graph *g, ir_node *node, ir_map *done);

#endif

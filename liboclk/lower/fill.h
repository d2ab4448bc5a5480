/* Filling a stage in CPU style: the only code of a tiled schedule that sees an operand's strides and gates. */
#ifndef OCLK_LOWER_FILL_H
#define OCLK_LOWER_FILL_H

#include "lower/axis.h"

/* The typical distance in memory between a value's reads at neighbouring values of `index`: the greatest over its
 * reads, and 0 if none depends on it. A factor that is a scalar argument counts as 1, for which a fill has a path. */
int64_t fill_stride(call *c, ir_node *value, ir_node *index);
/* Whether a fill reads along the stage's rows and transposes in registers, rather than along its columns. */
bool fill_transposes(call *c, ir_node *value, const ir_ranges *rows, const ir_ranges *columns);

/* Whether a copying fill has gates that vary with the rows' inner indices, and so pays best over many rows. */
bool fill_goes_by_phase(call *c, ir_node *value, const ir_ranges *rows);

/* stage[row, column] = value, over the spans of two axes. Columns are written in whole vectors. */
void fill_stage(scope *s, const group_buffer *stage, ir_node *value, const axis *rows, const axis *columns, int lanes,
                bool prefetches);

/* Prefetches share `part` of `parts` of what `value` reads over two spans, which may reach past their axes. It does
 * nothing unless each axis has one index, and the value is contiguous along one of them. */
void fill_prefetch(const scope *s, ir_node *value, const axis *first, const axis *second, ir_node *part,
                   ir_node *parts);

/* Transposes a square of `lanes` vectors in place. */
void transpose_vectors(ir_graph *g, ir_node **vectors, int lanes);

#endif

/* Dependence analysis: whether a read can meet an element that a step writes. "It may" is always a safe answer.
 *
 * The writer's indices are renamed, and solved from the equations between the two accesses' subscripts. The accesses
 * are apart if the prover then refutes the other equations, the writer's bounds or its condition:
 *
 *     b[i, j] = ... b[k, j] for k in i         i = k            against k < i
 *     h[i, w - i] = ... h[i - 1, w - i]        i' = i - 1       against w - i' = w - i
 *
 * A schedule may read more than the plain reading does, as in the square around a triangle, so all that is assumed of
 * the reader is that each index stays within its extremes. Accesses that are apart therefore never race. */
#ifndef OCLK_TRANSFORM_DEPENDENCE_H
#define OCLK_TRANSFORM_DEPENDENCE_H

#include "ir/step/step.h"
#include "ir/value/index.h"

/* The points at which a step may touch memory, within one round of the repeats around it. */
typedef struct dependence_reader {
    call *c;
    const ir_ranges *repeats;
    ir_ranges ranges; /* the step's and then its folds', outermost first */
} dependence_reader;

dependence_reader dependence_reader_of(call *c, step *work, const ir_ranges *repeats);
/* What is known of the indices in some nodes, at any of those points. */
const ir_facts *dependence_facts(const dependence_reader *reader, ir_node *const *subscripts, int rank);
/* Whether the store of `writer` may hit, at any of its points, an element that these subscripts name at any point of
 * the reader. The two steps may be one. */
bool dependence_may_meet(const dependence_reader *reader, ir_node *const *subscripts, const step *writer,
                         const step_store *store);

#endif

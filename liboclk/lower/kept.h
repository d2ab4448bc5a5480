/* A costly value that both a row's fold and the map along that row need, as softmax needs its exponentials. In CPU
 * style the fold leaves it in local memory. */
#ifndef OCLK_LOWER_KEPT_H
#define OCLK_LOWER_KEPT_H

#include "lower/lower.h"

typedef struct kept_value {
    const ir_node *fold;  /* NULL if there is no such value */
    ir_node *term, *twin; /* the value at the fold's index, and at the map's */
    const group_buffer *row;
    int lanes; /* of the vectors in which the fold has stored it; 0 until it has */
} kept_value;

/* Called for each vector of every fold. */
void kept_store(scope *s, const ir_node *fold, ir_node *points);
/* As a row_loop's `prepare`, whose vectors must be as wide as the fold's. */
void kept_bind(scope *s, ir_node *at, void *data);

#endif

/* The matrix-fragment operation. A warp multiplies tiles of two stages, and adds the products to sums that are spread
 * over its lanes as one of the instructions in target/matrix_units.h spreads them.
 *
 * In NVIDIA's ldmatrix, which group IR's text calls a `dealt` load, each run of 8 lanes loads the rows of one 8 by
 * 16-byte matrix, and lane l gets word l % 4 of row l / 4 of each of the four. A transposed one first transposes each
 * matrix of 16-bit elements. */
#ifndef OCLK_IR_GROUP_MATRIX_H
#define OCLK_IR_GROUP_MATRIX_H

#include "ir/group/collective.h"
#include "target/matrix_units.h"

enum { LDMATRIX_BYTES = 16, LDMATRIX_WARP = 32 };

typedef struct matrix_operand {
    const group_buffer *stage;
    ir_node *const *corner; /* subscripts of the first tile's first element, the same throughout a warp */
    int tiles;              /* side by side across the fold */
    bool transposed;        /* the fold runs down the stage's rows, not along them */
} matrix_operand;

/* Returns sums[i * right.tiles + j] plus the product of left tile i and right tile j, as a vector of the lane's sums.
 * With `by_pointer`, a tile is read from the address of its corner and a stride; otherwise each row has its own. */
ir_node **group_matrix(group_builder *b, const matrix_instruction *instruction, matrix_operand left,
                       matrix_operand right, ir_node *const *sums, bool by_pointer);
/* The left or right operand of such a statement. */
matrix_operand matrix_operand_of(const group_statement *matrix, int which);
/* The instruction itself. `values` are the words of its A, those of its B, then the sums. */
ir_node *group_mma(group_builder *b, const matrix_instruction *instruction, ir_node *const *values, int count);
/* The elements in each word of the left or right operand. */
int matrix_word_lanes(const matrix_instruction *instruction, int which);
/* The part of a coordinate that a lane's number decides. */
ir_node *matrix_lane_part(ir_graph *g, const char *bits, ir_node *lane);
/* The widest warp of a kernel's matrix operations; 0 if it has none. */
int matrix_warp_of(const group_kernel *kernel);

/* Why a stage cannot be read by pointer and stride, or NULL. */
const char *matrix_pointer_fault(const stage_layout *layout);
/* Why a GROUP_MATRIX, a GROUP_MMA or an ldmatrix is not valid, or NULL. */
const char *matrix_fault(const group_kernel *kernel, const group_statement *statement);

/* Appends loads, and either instructions or their twin in plain arithmetic. Returns the statement's results. */
ir_node **matrix_lower(group_builder *b, const group_statement *matrix, bool native);

#endif

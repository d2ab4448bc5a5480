/* The matrix-fragment operation. A warp of 32 work-items multiplies tiles of two stages, and adds the products to sums
 * that are spread over its lanes as NVIDIA's mma.sync spreads them.
 *
 * In NVIDIA's ldmatrix, which group IR's text calls a `dealt` load, each run of 8 lanes loads the rows of one 8 by
 * 16-byte matrix, and lane l gets word l % 4 of row l / 4 of each of the four. A transposed one first transposes each
 * matrix of 16-bit elements. */
#ifndef OCLK_IR_GROUP_MATRIX_H
#define OCLK_IR_GROUP_MATRIX_H

#include "ir/group/collective.h"

enum {
    MATRIX_WARP = 32,
    MATRIX_ROWS = 16,        /* of a tile of the left stage, and of a tile of sums */
    MATRIX_COLUMNS = 8,      /* of a tile of sums, which are the rows of a tile of the right stage */
    MATRIX_DEPTH_BYTES = 32, /* of a row of either stage's tile */
    MATRIX_QUAD = 4,         /* lanes that share a row */
    /* Lane l holds the sums at rows l / 4 and l / 4 + 8, and in each at columns l % 4 * 2 and the next. */
    MATRIX_SUMS = 4,
    MATRIX_LEFT_WORDS = 4,
    MATRIX_RIGHT_WORDS = 2,
    LDMATRIX_BYTES = 16
};

typedef struct matrix_operand {
    const group_buffer *stage;
    ir_node *const *corner; /* subscripts of the first tile's first element, the same throughout a warp */
    int tiles;              /* side by side across the fold */
    bool transposed;        /* the fold runs down the stage's rows, not along them; for 16-bit elements, read by rows */
} matrix_operand;

/* f32 for f16 and bf16, i32 for i8, and IR_NO_TYPE for any other element. */
ir_type matrix_sum_type(ir_type element);
/* Columns of a stage's tile. */
int matrix_depth(ir_type element);

/* Returns sums[i * right.tiles + j] plus the product of left tile i and right tile j, each of MATRIX_SUMS lanes. With
 * `by_pointer`, a tile is read from the address of its corner and a stride; otherwise each row has its own address. */
ir_node **group_matrix(group_builder *b, matrix_operand left, matrix_operand right, ir_node *const *sums,
                       bool by_pointer);
/* The left (0) or right (1) operand of such a statement. */
matrix_operand matrix_operand_of(const group_statement *matrix, int which);
/* The instruction itself. `values` are the left words, the right words, then the sums. A word is a vector of 4 bytes.
 */
ir_node *group_mma(group_builder *b, ir_node *const *values);

/* Why a stage cannot be read by pointer and stride, or NULL. */
const char *matrix_pointer_fault(const stage_layout *layout);
/* Why a GROUP_MATRIX, a GROUP_MMA or an ldmatrix is not valid, or NULL. */
const char *matrix_fault(const group_kernel *kernel, const group_statement *statement);

/* Appends loads, and either instructions or their twin in plain arithmetic. Returns the statement's results. */
ir_node **matrix_lower(group_builder *b, const group_statement *matrix, bool native);

#endif

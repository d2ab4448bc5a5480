/* The matrix instructions of GPUs, as data. In each, the lanes of a warp together compute D = A B + D, and each lane
 * holds a few values of the three matrices. A table says which, and everything else is derived from it: the loads of
 * operands, the twin in plain arithmetic, and the points of a tile that each work-item has.
 *
 * A coordinate is written as its bits, highest first. A digit is that bit of the lane's number, and the letters a, b,
 * c... are the bits of a value's position in the lane. So "b432" is 8 * (i / 2 % 2) + lane / 4, for value i. */
#ifndef OCLK_TARGET_MATRIX_UNITS_H
#define OCLK_TARGET_MATRIX_UNITS_H

#include "ir/value/type.h"

/* A generation of chips with the same instructions. */
typedef enum matrix_unit {
    UNIT_NONE,
    UNIT_AMPERE,
    UNIT_HOPPER,
    UNIT_RDNA3,
    UNIT_RDNA4,
    UNIT_CDNA2,
    UNIT_CDNA3,
    UNIT_XE,
    UNIT_XE2,
    UNIT_COUNT
} matrix_unit;

/* As settings spell them, then NULL. */
extern const char *const matrix_unit_names[UNIT_COUNT + 1];

/* The lanes of an instruction, in its vendor's terms. */
typedef struct matrix_shape {
    const char *a[2], *b[2], *d[2]; /* A[m][k], B[n][k] and D[m][n] */
    /* Its m is a tile's column, not its row, so that a lane has neighbouring results of one row. */
    bool is_swapped;
    int lanes;      /* of a vector of such neighbours */
    int word_bytes; /* of each argument in which a lane passes its values of A and B */
} matrix_shape;

typedef struct matrix_instruction {
    const char *name; /* the vendor's */
    unsigned units;   /* a bit for each that has it */
    ir_type element;
    const matrix_shape *shape;
    /* The body of a function of the words a0, a1... and b0, b1... and of `sums`, which returns the new sums. */
    const char *code;
    bool has_ldmatrix, needs_sub_group_size;
    bool waits_for_tuner; /* it was never timed, and the default that it would replace was */
} matrix_instruction;

/* A unit's instruction for factors of a type, or NULL. */
const matrix_instruction *matrix_instruction_of(matrix_unit unit, ir_type element);
/* The first unit that has it. */
matrix_unit matrix_unit_of(const matrix_instruction *instruction);
/* f32 for 16-bit floats, i32 for i8, and otherwise the element itself. */
ir_type matrix_sum_type(ir_type element);

enum { MATRIX_LEFT, MATRIX_RIGHT, MATRIX_MOST_BITS = 6 };

/* The same lanes in a tile's terms. Each pair is for the left operand and the rows, then the right one and the columns.
 * A lane's sums are in row-major order. Its vectors of columns interleave with those of the other lanes of its rows. */
typedef struct fragments {
    char lines[2][MATRIX_MOST_BITS + 1],
        points[2][MATRIX_MOST_BITS + 1]; /* of an operand: across the fold, and along */
    char sums[2][MATRIX_MOST_BITS + 1];
    int extents[2], depth; /* of the instruction's tile */
    int items[2], own[2];  /* lanes that lie side by side, and the rows or columns of each */
    int values[2];         /* that a lane holds of an operand */
    int warp, lanes, sum_count;
} fragments;

fragments fragments_of(const matrix_instruction *instruction);

static inline bool is_lane_bit(char bit)
{
    return bit >= '0' && bit <= '9';
}

static inline bool is_value_bit(char bit)
{
    return bit >= 'a' && bit <= 'z';
}

#endif

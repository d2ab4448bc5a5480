/* The parser of group IR: the matrix-fragment operation, and the instruction that it lowers to. */
#include "front/group_parser.h"
#include "ir/group/matrix.h"

enum { MOST_TILES = 16 };

static matrix_operand operand(group_parser *p)
{
    source_place place = p->next.place;
    const group_buffer *stage = gp_array(p)->is.buffer;
    if (!stage->layout)
        GP_FAIL(p, place, "`%s` is not a stage", stage->name);
    ir_node **corner = arena_array(p->pool, ir_node *, stage->rank);
    for (int axis = 0; axis < stage->rank; axis++) {
        gp_expect(p, axis == 0 ? "[" : ",");
        corner[axis] = gp_index(p);
    }
    gp_expect(p, "]");
    int tiles = gp_accept(p, "tiles") ? (int)gp_constant(p, 1, MOST_TILES) : 1;
    return (matrix_operand){stage, corner, tiles, gp_accept(p, "turned")};
}

void gp_matrix(group_parser *p, const gp_names *names)
{
    gp_expect(p, "(");
    matrix_operand left = operand(p);
    gp_expect(p, ",");
    matrix_operand right = operand(p);
    int count = left.tiles * right.tiles;
    ir_node **sums = arena_array(p->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        gp_expect(p, ",");
        sums[k] = gp_value(p, matrix_sum_type(left.stage->type));
    }
    gp_expect(p, ")");
    bool by_pointer = gp_accept(p, "by_pointer");
    gp_expect(p, ";");
    gp_bind(p, names, group_matrix(p->b, left, right, sums, by_pointer), count);
}

void gp_mma(group_parser *p, const gp_names *names)
{
    ir_node *values[MATRIX_LEFT_WORDS + MATRIX_RIGHT_WORDS + 1];
    for (int k = 0; k < COUNT_OF(values); k++) {
        gp_expect(p, k == 0 ? "(" : ",");
        values[k] = gp_value(p, IR_NO_TYPE);
    }
    gp_expect(p, ")");
    gp_expect(p, ";");
    gp_bind(p, names, (ir_node *[]){group_mma(p->b, values)}, 1);
}

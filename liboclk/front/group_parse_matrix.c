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

/* Reads the end of the statement, which names a unit unless that is NVIDIA's. */
static const matrix_instruction *instruction_for(group_parser *p, ir_type element)
{
    source_place place = p->next.place;
    int unit = UNIT_AMPERE;
    if (gp_accept(p, "on"))
        while (unit < UNIT_COUNT && !gp_accept(p, matrix_unit_names[unit]))
            unit++;
    if (unit == UNIT_COUNT)
        GP_FAIL(p, p->next.place, "expected a matrix unit, such as `%s`", matrix_unit_names[UNIT_HOPPER]);
    const matrix_instruction *found = matrix_instruction_of((matrix_unit)unit, element);
    if (!found)
        GP_FAIL(p, place, "%s has no matrix instruction for %s", matrix_unit_names[unit], ir_type_name(element));
    gp_expect(p, ";");
    return found;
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
    const matrix_instruction *instruction = instruction_for(p, left.stage->type);
    gp_bind(p, names, group_matrix(p->b, instruction, left, right, sums, by_pointer), count);
}

void gp_mma(group_parser *p, const gp_names *names)
{
    ir_nodes values = {0};
    gp_expect(p, "(");
    do
        list_push(p->pool, &values, gp_value(p, IR_NO_TYPE));
    while (gp_accept(p, ","));
    gp_expect(p, ")");
    const matrix_instruction *instruction = instruction_for(p, values.items[0]->type);
    gp_bind(p, names, (ir_node *[]){group_mma(p->b, instruction, values.items, values.count)}, 1);
}

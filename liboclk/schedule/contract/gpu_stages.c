/* The stages of a contraction in GPU style: which way each is filled and read. */
#include "schedule/contract/gpu.h"

#include "ir/group/matrix.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "lower/axis.h"
#include "lower/fill.h"

enum { LARGEST_CHUNK = LAYOUT_BANK_BYTES, ROWS_OF_A_BLOCK = 16, WORD_BYTES = 4 };

/* What a factor of the product is a widening of, if that is a type of the matrix operation. */
static ir_node *narrow_factor(ir_node *value)
{
    while (value->op == IR_CAST && matrix_sum_type(value->type) == IR_NO_TYPE &&
           ir_type_bytes(value->type) >= WORD_BYTES &&
           ir_type_is_float(value->type) == ir_type_is_float(value->args[0]->type) &&
           (ir_type_is_float(value->type) || ir_type_is_signed(value->type)))
        value = value->args[0];
    return matrix_sum_type(value->type) == IR_NO_TYPE ? NULL : value;
}

void gpu_stages_create(call *c, gpu_plan *plan)
{
    const contraction *form = &plan->form;
    plan->stages = arena_array(c->pool, gpu_stage, form->operands.count);
    for (int k = 0; k < form->operands.count; k++) {
        const contraction_operand *operand = &form->operands.items[k];
        plan->stages[k] =
            (gpu_stage){operand, operand->value,
                        .is_test = form->sides[operand->side].count == 1 && contraction_is_limit(c, form, operand)};
    }
}

static const gpu_stage *stage_of(const gpu_plan *plan, const ir_node *value)
{
    for (int k = 0; k < plan->form.operands.count; k++)
        if (plan->stages[k].operand->value == value)
            return &plan->stages[k];
    return NULL;
}

static bool has_only_tests(const gpu_plan *plan, const ir_node *condition)
{
    const gpu_stage *stage = stage_of(plan, condition);
    if (stage || condition->op != IR_AND)
        return stage ? stage->is_test : ir_is_true(condition);
    return has_only_tests(plan, condition->args[0]) && has_only_tests(plan, condition->args[1]);
}

static bool is_sum_of_products(const gpu_plan *plan, int part)
{
    const ir_node *term = plan->form.fold.values[part];
    if (term->op == IR_CAST && term->type == IR_I64 && term->args[0]->type == IR_I32)
        term = term->args[0];
    if (step_simple_join(plan->form.fold.op, part) != IR_ADD || term->op != IR_MUL)
        return false;
    const gpu_stage *left = stage_of(plan, term->args[0]), *right = stage_of(plan, term->args[1]);
    return left && right && left->operand->side + right->operand->side == SIDE_COLUMNS + SIDE_ROWS;
}

const char *gpu_stages_for_matrix(gpu_plan *plan)
{
    const contraction *form = &plan->form;
    for (int part = 0; part < form->fold.op->count; part++) {
        if (!is_sum_of_products(plan, part) || form->sides[SIDE_PLANES].count)
            return "the fold is not a plain sum of a row's value times a column's";
        if (form->fold.values[part]->type == IR_F64)
            return "the sum is in f64, and precision is never lowered";
    }
    if (!has_only_tests(plan, form->fold.condition))
        return "the fold's condition is more than a triangle or a band";
    for (gpu_stage *stage = plan->stages; stage < plan->stages + form->operands.count; stage++) {
        ir_node *factor = stage->is_test ? stage->value : narrow_factor(stage->value);
        if (!stage->is_test && (!factor || (plan->element && factor->type != plan->element)))
            return "the factors are not both f16, both bf16 or both i8, and precision is never lowered";
        stage->value = factor;
        plan->element = stage->is_test ? plan->element : factor->type;
    }
    return NULL;
}

int64_t gpu_stages_most_bytes(const gpu_plan *plan)
{
    int64_t bytes = 0;
    for (int k = 0; k < plan->form.operands.count; k++) {
        const gpu_stage *stage = &plan->stages[k];
        int64_t extent = plan->tile[stage->operand->side];
        int64_t own = extent * plan->depth * ir_type_bytes(stage->value->type);
        int64_t lines = extent > plan->depth ? extent : plan->depth;
        /* Padded blocks of the matrix operation's tile take half as much again. */
        int64_t padding = plan->matrix == MATRIX_BY_POINTER ? own / 2 : own / 8 + lines * GPU_VECTOR_BYTES;
        bytes += stage->is_test ? 0 : plan->buffers * (own + padding) + LAYOUT_BANK_BYTES;
    }
    for (int k = 0; plan->slices > 1 && k < plan->form.fold.op->count; k++)
        bytes += 2 * gpu_plan_items(plan) * plan->lanes * ir_type_bytes(plan->form.fold.op->left[k]->type);
    return bytes;
}

static int64_t inner_stride(call *c, ir_node *value, const ir_ranges *ranges)
{
    int64_t stride = ranges->count ? fill_stride(c, value, ranges->items[ranges->count - 1].index) : 0;
    return stride ? stride : CALL_IRREGULAR;
}

/* The widest vectors along an axis that are whole, aligned and ungated, and that leave no item of a warp idle. */
static int fill_lanes(call *c, gpu_plan *plan, const gpu_stage *stage, const ir_ranges *ranges, int64_t extent)
{
    if (ranges->count == 0)
        return 1;
    const ir_range *inner = &ranges->items[ranges->count - 1];
    if (!step_range_is_plain(c, inner) || !step_can_vectorize(c, stage->value, inner->index))
        return 1;
    ir_nodes all = nodes_of(c, stage->value, IR_FETCH);
    ir_nodes fetches = {0};
    int bytes = 0;
    list_each (fetch, all) {
        if (!ir_depends(c->graph, *fetch, inner->index))
            continue;
        if (ir_depends(c->graph, (*fetch)->args[1], inner->index))
            return 1;
        list_push(c->pool, &fetches, *fetch);
        bytes = ir_type_bytes((*fetch)->type) > bytes ? ir_type_bytes((*fetch)->type) : bytes;
    }
    if (bytes == 0)
        return 1;
    bool turns = stage->fills_along_depth == stage->depth_major;
    int widest = c->target->vector_bytes > GPU_VECTOR_BYTES && !turns ? c->target->vector_bytes : GPU_VECTOR_BYTES;
    int lanes = (int)int_gcd(extent, clamp(widest / bytes, 1, IR_MAX_LANES));
    while (lanes > 1 && !(alignment_divides(c, inner->hi, lanes) &&
                          alignment_prove(c, &fetches, inner->index, lanes, &plan->aligned)))
        lanes /= 2;
    return lanes;
}

static void choose_chunk(const gpu_plan *plan, gpu_stage *stage, knobs *k, int position)
{
    int element = stage->layout.element_bytes;
    int64_t reader = stage->operand->side == SIDE_COLUMNS && !plan->matrix ? (int64_t)plan->lanes * element : 0;
    int64_t usual = reader > GPU_VECTOR_BYTES ? reader : GPU_VECTOR_BYTES;
    int64_t least = plan->matrix ? WORD_BYTES : element;
    int64_t chunk =
        knob_stage_number(k, "chunk", position, stage->operand->name, usual, usual, (ir_interval){1, LARGEST_CHUNK});
    if (chunk & (chunk - 1))
        knob_fail(k, "chunk=%d is not a power of two", (int)chunk);
    stage->layout.chunk_bytes = (int)(chunk < least ? least : chunk);
}

/* For a reader by pointer, a block is the instruction's tile. For any other it is one pass over the banks wide, or on a
 * CPU one vector, whose points then lie one after another. */
static void choose_blocks(call *c, const gpu_plan *plan, gpu_stage *stage)
{
    stage_layout *layout = &stage->layout;
    tile_side side = stage->operand->side;
    layout->rows = stage->depth_major ? plan->depth : plan->tile[side];
    layout->columns = stage->depth_major ? plan->tile[side] : plan->depth;
    if (plan->matrix == MATRIX_BY_POINTER) {
        layout->tile_rows = side == SIDE_ROWS ? MATRIX_ROWS : MATRIX_COLUMNS;
        layout->tile_columns = matrix_depth(stage->value->type);
        return;
    }
    int bytes =
        c->target->vector_bytes && stage->depth_major && !plan->matrix ? layout->chunk_bytes : LAYOUT_BANK_BYTES;
    layout->tile_rows = stage->depth_major ? layout->rows : int_gcd(layout->rows, ROWS_OF_A_BLOCK);
    layout->tile_columns = int_gcd(layout->columns, bytes / layout->element_bytes);
}

/* Left as it is in memory, an operand is filled faster, and read along the fold into more registers. */
static bool choose_depth_major(call *c, const gpu_plan *plan, const gpu_stage *stage, knobs *k, int position)
{
    if (plan->matrix)
        return !stage->fills_along_depth && plan->matrix == MATRIX_BY_ROWS && ir_type_bytes(stage->value->type) == 2;
    return !stage->fills_along_depth || stage->operand->side == SIDE_COLUMNS ||
           knob_stage_switch(k, "turn", position, stage->operand->name, true, c->target->is_gpu);
}

/* Merged ranges have longer runs for vectors, and fewer digits to divide for. */
static ir_ranges merge_innermost(call *c, const ir_ranges *ranges, ir_node **value)
{
    int kept = ranges->count > 1 ? ranges->count - axis_run_ranges(c, ranges, value, 1) : ranges->count;
    if (kept >= ranges->count - 1)
        return *ranges;
    ir_node *zero = ir_index(c->graph, 0);
    ir_ranges merged = {arena_copy(c->pool, ranges->items, (size_t)kept + 1, sizeof(ir_range)), kept + 1, kept + 1};
    merged.items[kept] =
        step_range(c, "run", zero, ranges_points(c->graph, ranges->items + kept, ranges->count - kept));
    ir_map renamed = {.pool = c->pool};
    for (int k = kept; k < ranges->count; k++)
        ir_map_put(&renamed, ranges->items[k].index, k == ranges->count - 1 ? merged.items[kept].index : zero);
    *value = ir_substitute(c->graph, *value, &renamed);
    return merged;
}

static void choose_fill(call *c, gpu_plan *plan, gpu_stage *stage, knobs *k, int position)
{
    const contraction *form = &plan->form;
    tile_side side = stage->operand->side;
    stage->side = merge_innermost(c, &form->sides[side], &stage->value);
    stage->depth = merge_innermost(c, &form->fold.ranges, &stage->value);
    bool deep = stage->fills_along_depth =
        inner_stride(c, stage->value, &stage->depth) < inner_stride(c, stage->value, &stage->side) ||
        plan->tile[side] == 1;
    stage->depth_major = choose_depth_major(c, plan, stage, k, position);
    stage->fill_lanes = deep ? fill_lanes(c, plan, stage, &stage->depth, plan->depth)
                             : fill_lanes(c, plan, stage, &stage->side, plan->tile[side]);
}

void gpu_stages_shape(call *c, gpu_plan *plan, knobs *k, int first_position)
{
    const contraction *form = &plan->form;
    for (int at = 0, position = first_position; at < form->operands.count; at++, position++) {
        gpu_stage *stage = &plan->stages[at];
        if (stage->is_test)
            continue;
        if (!stage->is_mapped)
            choose_fill(c, plan, stage, k, position);
        stage->layout.element_bytes = ir_type_bytes(stage->value->type);
        choose_chunk(plan, stage, k, position);
        choose_blocks(c, plan, stage);
    }
}

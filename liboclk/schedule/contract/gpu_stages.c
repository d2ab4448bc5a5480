/* The stages of a contraction in GPU style: which way each is filled and read. */
#include "schedule/contract/gpu.h"

#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "lower/axis.h"
#include "lower/fill.h"

#include <string.h>

enum { LARGEST_CHUNK = LAYOUT_BANK_BYTES, ROWS_OF_A_BLOCK = 16, WORD_BYTES = 4 };
enum { TRANSPOSED_LANES = 4, TRANSPOSED_BYTES = 8 }; /* the rows of a block that an item transposes, and their length */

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

int64_t gpu_stage_most_bytes(const gpu_plan *plan, const gpu_stage *stage)
{
    int64_t extent = plan->tile[stage->operand->side];
    int64_t own = extent * plan->depth * ir_type_bytes(stage->value->type);
    int64_t lines = extent > plan->depth ? extent : plan->depth;
    /* Padded blocks of the matrix operation's tile take half as much again. */
    int64_t padding = plan->matrix == MATRIX_BY_POINTER ? own / 2 : own / 8 + lines * GPU_VECTOR_BYTES;
    return stage->is_test ? 0 : own + padding;
}

int64_t gpu_stages_most_bytes(const gpu_plan *plan)
{
    int64_t bytes = 0;
    for (const gpu_stage *stage = plan->stages; stage < plan->stages + plan->form.operands.count; stage++)
        bytes += stage->is_test ? 0 : plan->buffers * gpu_stage_most_bytes(plan, stage) + LAYOUT_BANK_BYTES;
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

/* What the lanes that are served in one pass over the banks take from one row of the stage. With chunks of that size a
 * padded or swizzled layout gives each of their rows its own banks. Any size serves a single row, and ldmatrix takes 16
 * bytes. */
static int fragment_chunk(const gpu_plan *plan, const gpu_stage *stage)
{
    int which = stage->operand->side == SIDE_COLUMNS, bytes = stage->layout.element_bytes;
    if (stage->is_mapped && plan->instruction->shape->is_swapped && plan->lanes * bytes < GPU_VECTOR_BYTES)
        return plan->lanes * bytes; /* each lane writes so much to a row of its own */
    const char *along = (stage->depth_major ? plan->fragments.lines : plan->fragments.points)[which];
    size_t at = strlen(along);
    for (; at > 0 && is_value_bit(along[at - 1]) && bytes < GPU_VECTOR_BYTES; at--)
        bytes *= 2;
    int served = LAYOUT_BANK_BYTES / (bytes > WORD_BYTES ? bytes : WORD_BYTES);
    for (; at > 0 && is_lane_bit(along[at - 1]) && 1 << (along[at - 1] - '0') < served; at--)
        bytes *= 2;
    const char *down = (stage->depth_major ? plan->fragments.points : plan->fragments.lines)[which];
    return plan->instruction->has_ldmatrix || !strpbrk(down, "012345") ? GPU_VECTOR_BYTES : bytes;
}

static void choose_chunk(const gpu_plan *plan, gpu_stage *stage, knobs *k, int position)
{
    int element = stage->layout.element_bytes;
    int64_t reader = stage->operand->side == SIDE_COLUMNS && !plan->matrix ? (int64_t)plan->lanes * element : 0;
    int64_t usual = reader > GPU_VECTOR_BYTES ? reader : GPU_VECTOR_BYTES;
    int64_t least = plan->matrix && element < WORD_BYTES ? WORD_BYTES : element;
    int64_t chunk =
        knob_stage_number(k, "chunk", position, stage->operand->name, usual,
                          plan->matrix ? fragment_chunk(plan, stage) : usual, (ir_interval){1, LARGEST_CHUNK});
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
        layout->tile_rows = plan->fragments.extents[side == SIDE_COLUMNS];
        layout->tile_columns = plan->fragments.depth;
        return;
    }
    int bytes =
        c->target->vector_bytes && stage->depth_major && !plan->matrix ? layout->chunk_bytes : LAYOUT_BANK_BYTES;
    layout->tile_rows = stage->depth_major ? layout->rows : int_gcd(layout->rows, ROWS_OF_A_BLOCK);
    layout->tile_columns = int_gcd(layout->columns, bytes / layout->element_bytes);
}

/* Narrow elements lie so that a lane's are neighbours, unless ldmatrix can transpose them. Others stay as they are. */
static bool is_read_across_the_fold(const gpu_plan *plan, const gpu_stage *stage)
{
    int bytes = ir_type_bytes(stage->value->type);
    if (bytes >= WORD_BYTES || (bytes == 2 && plan->instruction->has_ldmatrix))
        return !stage->fills_along_depth;
    const char *points = plan->fragments.points[stage->operand->side == SIDE_COLUMNS];
    return is_lane_bit(points[strlen(points) - 1]);
}

/* Left as it is in memory, an operand is filled faster, and read along the fold into more registers. */
static bool choose_depth_major(call *c, const gpu_plan *plan, const gpu_stage *stage, knobs *k, int position)
{
    if (plan->matrix)
        return plan->matrix == MATRIX_BY_ROWS && is_read_across_the_fold(plan, stage);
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
    /* Stores of single narrow elements are many, and conflict. */
    int bytes = ir_type_bytes(stage->value->type);
    if (!plan->matrix || c->target->is_fitted || deep != stage->depth_major || bytes >= WORD_BYTES)
        return;
    stage->fill_lanes = (int)int_min(stage->fill_lanes, TRANSPOSED_LANES);
    stage->fill_lines = TRANSPOSED_BYTES / bytes;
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

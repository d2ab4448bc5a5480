#include "schedule/contract/cost.h"

#include "lower/fill.h"
#include "lower/fold.h"
#include "schedule/contract/cpu.h"
#include "schedule/reduce/reduce.h"
#include "target/fitted.h"

#include <math.h>

enum {
    SPARE_REGISTERS = 1,
    MOST_REGISTER_ROWS = 12,
    LONG_SIDE = 256 /* from here on, the waste at an edge is too small to steer by */
};

/* A test of a triangle's limits is made only at its edge. */
static int operands_on(call *c, const contraction *form, tile_side side)
{
    int count = 0;
    list_each (operand, form->operands)
        count += operand->side == side && !contraction_is_scale(c, form, operand) &&
                 !(operand->value->type == IR_BOOL && contraction_is_limit(c, form, operand));
    return count;
}

static double padded(double extent, int64_t unit)
{
    return extent > LONG_SIDE ? extent : ceil(extent / (double)unit) * (double)unit;
}

static double compute_cycles(call *c, const contraction *form, int lanes, const register_tile *tile)
{
    double results = (double)(tile->planes * tile->rows * tile->vectors);
    double operations = results * (form->operations - form->shared) + results / (double)tile->planes * form->shared;
    double wide = (double)tile->vectors * operands_on(c, form, SIDE_COLUMNS);
    double scalar =
        (double)tile->rows * operands_on(c, form, SIDE_ROWS) + (double)tile->planes * operands_on(c, form, SIDE_PLANES);
    /* Wide operands stream from the second-level cache, at about 24 bytes a cycle. */
    double bound = fmax(fmax(operations / 2, (wide + scalar) / 2), fmax(CPU_FMA_LATENCY, wide * lanes / 6.0));
    double cycles = (bound + 0.15 * wide + (tile->planes > 1 ? 0.2 : 0.06) * scalar) * (tile->vectors == 3 ? 1.02 : 1);
    /* Before AVX-512 a broadcast is an instruction of its own, and one for every multiply-add holds the core back. */
    if (tile->vectors == 1 && tile->rows > CPU_MOST_DIRECT_ROWS && c->target->registers <= 16)
        cycles *= 1.3;
    return cycles / (results * lanes) * padded(contraction_extent(c, form, SIDE_PLANES), tile->planes) *
           padded(contraction_extent(c, form, SIDE_ROWS), tile->rows) *
           padded(contraction_extent(c, form, SIDE_COLUMNS), tile->vectors * lanes) * contraction_depth(c, form);
}

static bool fits_registers(call *c, const contraction *form, const register_tile *tile)
{
    int registers = c->target->is_gpu ? 16 : c->target->registers;
    int64_t accumulators = tile->planes * tile->rows * tile->vectors * form->fold.op->count;
    /* What the planes share takes the place of the columns' values, if there is one row. */
    int64_t temporaries = form->shared                                  ? (tile->rows - 1) * tile->vectors
                          : form->operations > form->fold.op->count * 2 ? 2
                                                                        : form->operations > 1;
    return accumulators + tile->vectors * operands_on(c, form, SIDE_COLUMNS) + operands_on(c, form, SIDE_ROWS) +
               operands_on(c, form, SIDE_PLANES) + temporaries + SPARE_REGISTERS <=
           registers;
}

register_tile cost_best_register_tile(call *c, const contraction *form, int lanes, int64_t vectors)
{
    register_tile best = {1, 1, vectors ? vectors : 1, INFINITY};
    int64_t most_planes = form->sides[SIDE_PLANES].count ? CPU_MOST_DIRECT_ROWS : 1;
    for (int64_t wide = vectors ? vectors : 1; wide <= (vectors ? vectors : MOST_REGISTER_VECTORS); wide++) {
        for (int64_t rows = 1; rows <= (wide > 2 ? CPU_MOST_DIRECT_ROWS : MOST_REGISTER_ROWS); rows++) {
            for (int64_t planes = most_planes > 1 ? 2 : 1; planes <= most_planes; planes++) {
                register_tile tile = {planes, rows, wide, 0};
                if (!fits_registers(c, form, &tile))
                    continue;
                tile.cycles = compute_cycles(c, form, lanes, &tile);
                if (tile.cycles < best.cycles)
                    best = tile;
            }
        }
    }
    if (isinf(best.cycles))
        best.cycles = compute_cycles(c, form, lanes, &best);
    return best;
}

static ir_node *innermost(const ir_ranges *ranges)
{
    return ranges->count ? ranges->items[ranges->count - 1].index : NULL;
}

bool cost_is_contiguous(call *c, ir_node *value, const ir_ranges *ranges)
{
    return ranges->count && fill_stride(c, value, innermost(ranges)) <= 2;
}

bool cost_is_gathered(call *c, const contraction *form, const contraction_operand *operand)
{
    return !cost_is_contiguous(c, operand->value, &form->sides[operand->side]) &&
           !cost_is_contiguous(c, operand->value, &form->fold.ranges);
}

/* Vector operations for each whole vector's worth of an axis, which short runs multiply. */
static double run_factor(call *c, ir_node *value, const ir_ranges *ranges, int lanes)
{
    int merged = axis_run_ranges(c, ranges, &value, 1);
    if (merged >= ranges->count)
        return 1;
    return 1 + lanes / fmax(1, call_estimate_points(c, ranges->items + ranges->count - merged, merged));
}

static double fill_cycles_per_element(call *c, const contraction *form, const contraction_operand *operand, int lanes)
{
    const ir_ranges *side = &form->sides[operand->side];
    if (cost_is_contiguous(c, operand->value, side))
        return CPU_COPY_CYCLES * run_factor(c, operand->value, side, lanes) / lanes;
    if (cost_is_contiguous(c, operand->value, &form->fold.ranges))
        return (operand->side == SIDE_COLUMNS ? CPU_TRANSPOSE_CYCLES : CPU_COPY_CYCLES) *
               run_factor(c, operand->value, &form->fold.ranges, lanes) / lanes;
    return 2 * CPU_GATHER_CYCLES;
}

bool cost_target_runs_along(call *c, const contraction *form, tile_side side)
{
    ir_node *index = innermost(&form->sides[side]);
    return index && call_estimate_stride(c, form->work->stores.items[0].offset, index) <= 2;
}

static double total_cycles(call *c, const contraction *form, int lanes)
{
    double extents[SIDE_COUNT];
    double results = 1;
    for (int side = 0; side < SIDE_COUNT; side++) {
        extents[side] = contraction_extent(c, form, (tile_side)side);
        results *= extents[side];
    }
    double cycles = cost_best_register_tile(c, form, lanes, 0).cycles;
    list_each (operand, form->operands) {
        bool wide = operand->side == SIDE_COLUMNS;
        double refills = ceil(wide ? extents[SIDE_ROWS] / CPU_TILE_ROWS : extents[SIDE_COLUMNS] / LONG_SIDE);
        cycles += fill_cycles_per_element(c, form, operand, lanes) * extents[operand->side] *
                  contraction_depth(c, form) * refills;
    }
    double finish = cost_target_runs_along(c, form, SIDE_COLUMNS) ? (double)CPU_COPY_CYCLES / lanes
                    : cost_target_runs_along(c, form, SIDE_ROWS)  ? 2.0 * CPU_TRANSPOSE_CYCLES / lanes
                                                                  : 2 * CPU_GATHER_CYCLES;
    return (cycles + finish * results) * call_estimate_points(c, form->batch.items, form->batch.count);
}

int cost_width(call *c, step *work, const contraction *form)
{
    int lanes = family_natural_width(c, work);
    for (int k = 0; k < form->fold.op->count; k++)
        while (lanes > 1 && lanes * ir_type_bytes(form->fold.op->left[k]->type) >
                                (c->target->vector_bytes | 16 * !c->target->vector_bytes))
            lanes /= 2;
    return lanes;
}

/* Ranges are counted from the target's innermost, so that 0 is the usual choice. */
static int range_of_choice(const step *work, int64_t choice)
{
    return work->ranges.count - 1 - (int)choice;
}

int64_t cost_best_choice(call *c, step *work, bool *has_reuse, const char **problem)
{
    int64_t best = -1;
    double least = INFINITY;
    *has_reuse = false;
    *problem = NULL;
    for (int64_t choice = 0; choice == 0 || choice < work->ranges.count; choice++) {
        contraction form;
        const char *own = contraction_analyse(c, work, range_of_choice(work, choice), false, &form);
        if (own) {
            *problem = *problem ? *problem : own;
            continue;
        }
        bool reuse = contraction_has_reuse(c, &form);
        contraction solid;
        if (work->ranges.count >= SIDE_COUNT &&
            !contraction_analyse(c, work, range_of_choice(work, choice), true, &solid))
            form = solid;
        double cycles = total_cycles(c, &form, cost_width(c, work, &form)) * (choice ? 1.05 : 1);
        if (best < 0 || reuse > *has_reuse || (reuse == *has_reuse && cycles < least)) {
            best = choice;
            least = cycles;
            *has_reuse = reuse;
        }
    }
    return best;
}

/* Whether it folds long columns, which a tile streams through row by row. */
static bool folds_columns(call *c, step *work, int64_t choice)
{
    enum { SHORTEST_COLUMN = 32, FEWEST_COLUMNS = 4 };
    contraction form;
    contraction_analyse(c, work, range_of_choice(work, choice), false, &form);
    const ir_ranges *columns = &form.sides[SIDE_COLUMNS];
    if (!columns->count || contraction_depth(c, &form) <= SHORTEST_COLUMN || fold_runs_in_vectors(c, form.node) ||
        contraction_extent(c, &form, SIDE_COLUMNS) < FEWEST_COLUMNS)
        return false;
    list_each (range, form.fold.ranges)
        if (fill_stride(c, form.node, range->index) <= 2)
            return false;
    return fill_stride(c, form.node, innermost(columns)) == 1;
}

verdict contract_cpu_judge(call *c, step *work)
{
    bool has_reuse;
    const char *problem;
    int64_t choice = cost_best_choice(c, work, &has_reuse, &problem);
    if (choice < 0)
        return VERDICT_REFUSES(problem);
    if (has_reuse && reduce_prefers_block(c, work))
        return VERDICT_PREFERS_NOT("it has a handful of rows, and its reads are contiguous along the fold");
    if (has_reuse || folds_columns(c, work, choice))
        return VERDICT_TAKES;
    return VERDICT_PREFERS_NOT("no two reads of its fold vary with different indices");
}

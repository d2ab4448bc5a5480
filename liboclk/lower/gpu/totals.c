#include "lower/gpu/totals.h"

#include "lower/fold.h"
#include "lower/long_sum.h"

#include <string.h>

struct totals {
    launch *l;
    const ir_operator *op;
    int vectors, lanes;
    const group_buffer **arrays;
    ir_node *zero;
};

static ir_node **place_of(const totals *kept, totals_level level, int vector)
{
    ir_graph *g = kept->l->g;
    ir_node *place[] = {ir_plus(g, kept->zero, level), ir_index(g, vector),
                        lower_lanes_from(kept->l, ir_index(g, 0), kept->lanes)};
    return arena_copy(g->pool, place, COUNT_OF(place), sizeof *place);
}

static void store_vector(const totals *kept, totals_level level, int vector, ir_node *const *parts)
{
    for (int k = 0; k < kept->op->count; k++)
        group_store(kept->l->b, kept->arrays[k], place_of(kept, level, vector), NULL, parts[k]);
}

static ir_node **load_vector(const totals *kept, totals_level level, int vector)
{
    ir_node **parts = arena_array(kept->l->c->pool, ir_node *, kept->op->count);
    for (int k = 0; k < kept->op->count; k++)
        parts[k] = group_load(kept->l->b, kept->arrays[k], place_of(kept, level, vector), NULL);
    return parts;
}

totals *totals_begin(const gpu_lowering *t, const tile_op *contraction)
{
    totals *kept = arena_new(t->g->pool, totals);
    const ir_operator *op = contraction->fold.op;
    *kept = (totals){t->l, op, gpu_count_vectors(contraction), contraction->spread.lanes,
                     .arrays = arena_array(t->g->pool, const group_buffer *, op->count)};
    int levels = contraction->matrix ? 2 : 1;
    bool in_memory = contraction->matrix || kept->vectors * kept->lanes * op->count >= GPU_LARGE_TILE;
    /* An array whose subscripts the driver knows gets registers, even if it is volatile. */
    kept->zero = in_memory ? ir_plus(t->g, launch_setting(t->l, "one", 1), -1) : ir_index(t->g, 0);
    for (int k = 0; k < op->count; k++) {
        group_buffer *array = group_add_buffer(t->l->b, "totals", GROUP_PRIVATE, op->left[k]->type, 3,
                                               (int64_t[]){levels, kept->vectors, kept->lanes});
        array->is_volatile = in_memory;
        kept->arrays[k] = array;
    }
    for (int k = 0; k < levels * kept->vectors; k++)
        store_vector(kept, (totals_level)(k % levels), k / levels, op->neutral);
    return kept;
}

static ir_node **copy_of(const totals *kept, ir_node *const *values)
{
    return arena_copy(kept->l->c->pool, values, (size_t)kept->vectors * (size_t)kept->op->count, sizeof *values);
}

ir_node **totals_load(const totals *kept, totals_level level)
{
    int parts = kept->op->count;
    ir_node **values = arena_array(kept->l->c->pool, ir_node *, kept->vectors * parts);
    for (int k = 0; k < kept->vectors; k++)
        memcpy(values + k * parts, load_vector(kept, level, k), (size_t)parts * sizeof *values);
    return values;
}

void totals_store(const totals *kept, totals_level level, ir_node *const *values)
{
    for (int k = 0; k < kept->vectors; k++)
        store_vector(kept, level, k, values + k * kept->op->count);
}

ir_node **totals_add(const totals *kept, totals_level level, ir_node *const *results)
{
    int parts = kept->op->count;
    ir_node **joined = copy_of(kept, results);
    for (int k = 0; k < kept->vectors; k++)
        memcpy(joined + k * parts, lower_join(kept->l, kept->op, load_vector(kept, level, k), results + k * parts),
               (size_t)parts * sizeof *joined);
    return joined;
}

ir_node **totals_close_block(const totals *kept, ir_node *const *results)
{
    ir_node **rest = copy_of(kept, results);
    for (int k = 0; k < kept->vectors; k++) {
        ir_node **total = load_vector(kept, LEVEL_TOTAL, k);
        sum_close_block(kept->l, kept->op, 1, total, rest + k * kept->op->count);
        store_vector(kept, LEVEL_TOTAL, k, total);
    }
    return rest;
}

/* Vectors: stepvector, the operations that move values between lanes, and constant folding lane by lane. */
#include "ir/value/eval.h"
#include "ir/value/rules.h"
#include "ir/value/sum.h"
#include "ir/value/walk.h"

int ir_step_limit(ir_type type)
{
    return type == IR_BOOL ? 2 : type == IR_F8E5M2 ? 9 : IR_MAX_LANES;
}

ir_node *ir_step(ir_graph *g, ir_type type, int lanes)
{
    ir_check_lanes(g, lanes);
    return lanes == 1 ? ir_int(g, type, 0) : ir_intern(g, &(ir_node){.op = IR_STEP, .type = type, .lanes = lanes});
}

ir_node *ir_unsplat(ir_node *node)
{
    return node->op == IR_SPLAT ? node->args[0] : node;
}

ir_node *ir_splat(ir_graph *g, ir_node *a, int lanes)
{
    if (a->lanes == lanes)
        return a;
    ir_check_lanes(g, lanes);
    a = ir_unsplat(a);
    if (a->lanes != 1)
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "cannot splat %d lanes to %d", a->lanes, lanes);
    return lanes == 1
               ? a
               : ir_intern(g, &(ir_node){.op = IR_SPLAT, .type = a->type, .lanes = lanes, .args = &a, .arg_count = 1});
}

static ir_node *make_shuffle(ir_graph *g, ir_node *a, ir_node *b, const int64_t *picks, int lanes)
{
    ir_node *args[] = {a, b};
    return ir_intern(
        g,
        &(ir_node){
            .op = IR_SHUFFLE, .type = a->type, .lanes = lanes, .args = args, .arg_count = b ? 2 : 1, .factors = picks});
}

/* NULL unless the scalars are lanes of one vector, or of two of one width. */
static ir_node *pack_as_shuffle(ir_graph *g, ir_node *const *scalars, int lanes)
{
    ir_node *a = NULL, *b = NULL;
    int64_t picks[IR_MAX_LANES];
    for (int l = 0; l < lanes; l++) {
        if (scalars[l]->op != IR_SHUFFLE || scalars[l]->args[0]->lanes == IR_OPEN_LANES)
            return NULL;
        ir_node *source = scalars[l]->args[0];
        if (!a)
            a = source;
        else if (source != a && !b && source->lanes == a->lanes)
            b = source;
        if (source != a && source != b)
            return NULL;
        picks[l] = scalars[l]->factors[0] + (source == a ? 0 : a->lanes);
    }
    return a ? ir_shuffle(g, a, b, picks, lanes) : NULL;
}

static void check_fixed_lanes(ir_graph *g, ir_op op, int lanes)
{
    ir_check_lanes(g, lanes);
    if (lanes == IR_OPEN_LANES)
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "%s needs a fixed width", ir_op_name(op));
}

ir_node *ir_pack(ir_graph *g, ir_node *const *scalars, int lanes)
{
    check_fixed_lanes(g, IR_PACK, lanes);
    ir_type type = scalars[0]->type;
    bool same = true, counts = ir_type_is_integer(type);
    for (int l = 0; l < lanes; l++) {
        if (scalars[l]->lanes != 1 || scalars[l]->type != type)
            arena_fail(g->pool, OCLK_ERROR_INTERNAL, "pack needs scalars of one type");
        same &= scalars[l] == scalars[0];
        counts &= ir_is_int(scalars[l], l);
    }
    if (same)
        return ir_splat(g, scalars[0], lanes);
    if (counts)
        return ir_step(g, type, lanes);
    ir_node *shuffle = pack_as_shuffle(g, scalars, lanes);
    return shuffle
               ? shuffle
               : ir_intern(
                     g,
                     &(ir_node){
                         .op = IR_PACK, .type = type, .lanes = lanes, .args = (ir_node **)scalars, .arg_count = lanes});
}

static ir_node *lane_of(ir_graph *g, ir_node *a, int lane, ir_map *done);

static ir_node *computed_lane(ir_graph *g, ir_node *a, int lane, ir_map *done)
{
    ir_node *result = ir_map_get(done, a), *args[SUM_MAX_TERMS];
    if (result)
        return result;
    for (int k = 0; k < a->arg_count; k++)
        args[k] = lane_of(g, a->args[k], lane, done);
    result = ir_rebuild(g, a, args);
    ir_map_put(done, a, result);
    return result;
}

static ir_node *picked_lane(ir_graph *g, ir_node *a, ir_node *b, int64_t pick)
{
    return b && pick >= a->lanes ? ir_lane(g, b, (int)pick - a->lanes) : ir_lane(g, a, (int)pick);
}

static ir_node *lane_of(ir_graph *g, ir_node *a, int lane, ir_map *done)
{
    if (a->lanes == 1 || a->op == IR_SPLAT)
        return ir_unsplat(a);
    if (a->op == IR_STEP && lane < ir_step_limit(a->type))
        return ir_int(g, a->type, lane);
    if (a->op == IR_PACK)
        return a->args[lane];
    if (a->op == IR_SHUFFLE)
        return picked_lane(g, a->args[0], a->arg_count == 2 ? a->args[1] : NULL, a->factors[lane]);
    if (ir_op_is_lanewise(a->op) && (a->type == IR_INDEX || a->type == IR_BOOL))
        return computed_lane(g, a, lane, done);
    return make_shuffle(g, a, NULL, &(int64_t){lane}, 1);
}

static int most_lanes(const ir_node *a)
{
    return a->lanes == IR_OPEN_LANES ? IR_MAX_LANES : a->lanes;
}

ir_node *ir_lane(ir_graph *g, ir_node *a, int lane)
{
    if (lane < 0 || (a->lanes != 1 && lane >= most_lanes(a)))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "a vector of %d lanes has no lane %d", most_lanes(a), lane);
    return lane_of(g, a, lane, &(ir_map){.pool = g->pool});
}

static bool has_known_lanes(const ir_node *a)
{
    return !a || a->lanes == 1 || a->op == IR_SPLAT || a->op == IR_PACK ||
           (a->op == IR_STEP && ir_step_limit(a->type) == IR_MAX_LANES);
}

static void check_shuffle(ir_graph *g, const ir_node *a, const ir_node *b, const int64_t *picks, int lanes)
{
    check_fixed_lanes(g, IR_SHUFFLE, lanes);
    if (b && (a->type != b->type || a->lanes == IR_OPEN_LANES || b->lanes == IR_OPEN_LANES))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "shuffle needs two vectors of one type and of fixed widths");
    int available = most_lanes(a) + (b ? b->lanes : 0);
    for (int l = 0; l < lanes; l++)
        if (picks[l] < 0 || picks[l] >= available)
            arena_fail(g->pool, OCLK_ERROR_INTERNAL, "shuffle picks lane %lld of %d", (long long)picks[l], available);
}

ir_node *ir_shuffle(ir_graph *g, ir_node *a, ir_node *b_or_null, const int64_t *picks, int lanes)
{
    ir_node *b = b_or_null;
    check_shuffle(g, a, b, picks, lanes);
    if (lanes == 1)
        return picked_lane(g, a, b, picks[0]);
    if (has_known_lanes(a) && has_known_lanes(b)) {
        ir_node *scalars[IR_MAX_LANES];
        for (int l = 0; l < lanes; l++)
            scalars[l] = picked_lane(g, a, b, picks[l]);
        return ir_pack(g, scalars, lanes);
    }
    int64_t inner[IR_MAX_LANES];
    bool uses_a = false, uses_b = false, in_place = lanes == a->lanes;
    for (int l = 0; l < lanes; l++) {
        bool from_b = b && picks[l] >= a->lanes;
        inner[l] = from_b ? picks[l] - a->lanes : picks[l];
        uses_a |= !from_b;
        uses_b |= from_b;
        in_place &= picks[l] == l;
    }
    if (b && (a == b || !uses_a || !uses_b))
        return ir_shuffle(g, uses_a ? a : b, NULL, inner, lanes);
    if (in_place)
        return a;
    if (b || a->op != IR_SHUFFLE)
        return make_shuffle(g, a, b, picks, lanes);
    for (int l = 0; l < lanes; l++)
        inner[l] = a->factors[picks[l]];
    return ir_shuffle(g, a->args[0], a->arg_count == 2 ? a->args[1] : NULL, inner, lanes);
}

static bool is_constant(const ir_node *a)
{
    if (a->op == IR_STEP)
        return a->lanes != IR_OPEN_LANES && a->lanes <= ir_step_limit(a->type);
    for (int k = 0; a->op == IR_PACK && k < a->arg_count; k++)
        if (a->args[k]->op != IR_CONST)
            return false;
    if (a->op == IR_LINEAR)
        return a->arg_count == 1 && is_constant(a->args[0]);
    return a->op == IR_CONST || a->op == IR_PACK;
}

ir_node *ir_fold_constants(ir_graph *g, ir_op op, ir_type type, ir_node *const *args, int count)
{
    for (int k = 0; k < count; k++)
        if (!is_constant(args[k]))
            return NULL;
    int lanes = ir_common_lanes(g, args, count);
    /* Subscripts and gates keep their stepvector, which is what the index rules and the passes recognise. */
    if (lanes > 1 && (type == IR_INDEX || (type == IR_BOOL && args[0]->type == IR_INDEX)))
        return NULL;
    ir_node *results[IR_MAX_LANES] = {NULL};
    for (int l = 0; l < lanes; l++) {
        ir_value values[3] = {{0}};
        for (int k = 0; k < count; k++)
            values[k] = ir_lane(g, args[k], l)->value;
        results[l] = ir_const(g, type, ir_eval(op, args[0]->type, type, values));
    }
    return lanes > 1 ? ir_pack(g, results, lanes) : results[0];
}

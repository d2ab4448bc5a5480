/* Recognises base + stride * stepvector, in subscripts and in tests. */
#include "passes/pattern.h"

#include "ir/value/index.h"
#include "ir/value/interval.h"

enum { MAX_NARROW_STRIDE = 1 << 24 };

static bool split_lanes(ir_graph *g, ir_node *node, ir_node **base, ir_node **stride)
{
    ir_node *step = ir_step(g, IR_INDEX, node->lanes == 1 ? 2 : node->lanes);
    return ir_split_linear(g, node, step, stride, base) && (*base)->lanes == 1 && (*stride)->lanes == 1;
}

/* For a subscript that is linear although it is not written so, such as a pack of neighbours. */
static bool split_by_lane(ir_graph *g, ir_node *node, ir_node **base, ir_node **stride)
{
    *base = ir_lane(g, node, 0);
    *stride = ir_sub(g, ir_lane(g, node, 1), *base);
    if ((*stride)->op != IR_CONST || node->lanes == IR_OPEN_LANES)
        return false;
    for (int l = 2; l < node->lanes; l++) {
        ir_node *previous = ir_lane(g, node, l - 1);
        if (ir_sub(g, ir_lane(g, node, l), previous) != *stride)
            return false;
    }
    return true;
}

access_pattern access_classify(ir_graph *g, const group_access *access)
{
    ir_node *subscript = access->subscripts[0];
    access_pattern p = {ACCESS_STRIDED, subscript, ir_index(g, 1)};
    if (subscript->lanes == 1)
        p.kind = access->value && access->value->lanes != 1 ? ACCESS_CONTIGUOUS : ACCESS_SCALAR;
    else if (!split_lanes(g, subscript, &p.base, &p.stride) && !split_by_lane(g, subscript, &p.base, &p.stride))
        p = (access_pattern){.kind = ACCESS_GATHER};
    else if (ir_is_int(p.stride, 0))
        p.kind = ACCESS_BROADCAST;
    else if (ir_is_int(p.stride, 1) || ir_is_int(p.stride, -1))
        p.kind = ir_is_int(p.stride, 1) ? ACCESS_CONTIGUOUS : ACCESS_REVERSED;
    return p;
}

const char *access_kind_name(access_kind kind)
{
    static const char *const names[] = {"scalar", "contiguous", "broadcast", "reversed", "strided", "gather"};
    return names[kind];
}

bool access_is_aligned(const group_buffer *buffer, const ir_node *first, int lanes)
{
    int size = ir_type_bytes(buffer->type);
    return buffer->align % (lanes * size) == 0 && buffer->phase % size == 0 && first->modulus % lanes == 0 &&
           (int_mod(first->residue, lanes) + buffer->phase / size) % lanes == 0;
}

/* base + stride * stepvector, where the stride is a small constant. */
typedef struct sequence {
    ir_node *base;
    int64_t stride;
} sequence;

static bool as_sequence(ir_graph *g, ir_node *node, sequence *s)
{
    ir_node *stride;
    if (node->type != IR_INDEX || !split_lanes(g, node, &s->base, &stride) || stride->op != IR_CONST)
        return false;
    s->stride = stride->value.i;
    return s->stride >= -MAX_NARROW_STRIDE && s->stride <= MAX_NARROW_STRIDE;
}

static bool as_sequences(ir_graph *g, ir_node *test, sequence sides[2])
{
    return test->lanes > 1 && test->op >= IR_LT && test->op <= IR_NE && as_sequence(g, test->args[0], &sides[0]) &&
           as_sequence(g, test->args[1], &sides[1]) && sides[0].stride != sides[1].stride;
}

bool lanes_test_is_linear(ir_graph *g, ir_node *test)
{
    return as_sequences(g, test, (sequence[2]){{0}});
}

/* value - origin, brought into least..most. */
static ir_node *clamped_distance(ir_graph *g, ir_node *value, ir_node *origin, int64_t least, int64_t most)
{
    ir_node *distance = ir_sub(g, value, origin);
    if (ir_is_wild(distance)) {
        ir_node *raised = ir_max(g, value, ir_plus(g, origin, least));
        return ir_sub(g, ir_min(g, raised, ir_plus(g, origin, most)), origin);
    }
    ir_node *raised = ir_max(g, distance, ir_index(g, least));
    return ir_min(g, raised, ir_index(g, most));
}

/* Lanes compare with a far scalar as they do with one that is just past them. */
static ir_node *narrow_test(ir_graph *g, ir_node *test)
{
    sequence sides[2];
    if (!as_sequences(g, test, sides))
        return test;
    int varying = sides[0].stride == 0;
    int64_t stride = sides[varying].stride - sides[!varying].stride, reach = stride * (test->lanes - 1);
    int64_t least = (reach < 0 ? reach : 0) - (test->op != IR_LT || varying == 1);
    int64_t most = (reach > 0 ? reach : 0) + (test->op != IR_LT || varying == 0);
    ir_node *operands[2];
    operands[varying] = ir_times(g, ir_step(g, IR_I32, test->lanes), stride);
    operands[!varying] =
        ir_cast(g, IR_I32, clamped_distance(g, sides[!varying].base, sides[varying].base, least, most));
    return ir_binary(g, test->op, operands[0], operands[1]);
}

/* Wrapping commutes with + and *, and an index that fits converts as its i32 does. */
static ir_node *narrow_cast(ir_graph *g, ir_node *cast)
{
    sequence s;
    bool wraps = ir_type_is_integer(cast->type) && ir_type_bytes(cast->type) <= 4;
    bool fits = ir_type_is_float(cast->type) && interval_fits(cast->args[0]->range, IR_I32);
    if ((!wraps && !fits) || !as_sequence(g, cast->args[0], &s))
        return cast;
    ir_node *offsets = ir_times(g, ir_step(g, IR_I32, cast->lanes), s.stride);
    return ir_cast(g, cast->type, ir_add(g, ir_cast(g, IR_I32, s.base), offsets));
}

/* A loaded i32 is tested as it is, against an index that fits one. */
static ir_node *narrow_loaded_test(ir_graph *g, ir_node *test)
{
    if (test->op != IR_LT || test->args[0]->type != IR_INDEX)
        return test;
    for (int k = 0; k < 2; k++) {
        const ir_node *side = test->args[k];
        if (side->lanes == 1 ? !interval_fits(side->range, IR_I32)
                             : side->op != IR_CAST || side->args[0]->type != IR_I32)
            return test;
    }
    return ir_lt(g, ir_cast(g, IR_I32, test->args[0]), ir_cast(g, IR_I32, test->args[1]));
}

typedef struct narrowing {
    ir_graph *graph;
    ir_map *done;
} narrowing;

static ir_node *narrow(void *data, ir_node *node)
{
    narrowing *n = data;
    if (node->arg_count == 0)
        return node;
    ir_node *result = ir_map_get(n->done, node);
    if (result)
        return result;
    result = ir_map_args(n->graph, node, narrow, n);
    if (result->lanes > 1)
        result = result->op == IR_CAST ? narrow_cast(n->graph, result)
                                       : narrow_loaded_test(n->graph, narrow_test(n->graph, result));
    ir_map_put(n->done, node, result);
    return result;
}

ir_node *lanes_narrow(ir_graph *g, ir_node *node, ir_map *done)
{
    return narrow(&(narrowing){g, done}, node);
}

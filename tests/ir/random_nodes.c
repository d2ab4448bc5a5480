/* Builds random expressions beside a table of what each should be at every point, and checks that building and
 * simplifying keep those values, and that intervals, congruences and proofs are true of them. */
#include "base/random.h"
#include "graph_test.h"
#include "ir/value/eval.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "ir/value/op.h"

#include <inttypes.h>
#include <math.h>

enum { VARIABLES = 3, EXTENT = 6, POINTS = EXTENT * EXTENT * EXTENT, LANES = 4, MAX_TRACKED = 64, LARGE = 1 << 20 };

typedef struct tracked {
    ir_node *node, *simpler;
    ir_value at[POINTS][LANES];
} tracked;

typedef struct trial {
    ir_graph *graph;
    uint64_t *seed;
    tracked *all[MAX_TRACKED];
    int count;
} trial;

static int below(trial *t, int limit)
{
    return (int)random_below(t->seed, limit);
}

static tracked *track(trial *t, ir_node *node)
{
    tracked *made = arena_new(t->graph->pool, tracked);
    made->node = node;
    for (int p = 0; p < POINTS; p++)
        for (int l = 0; l < LANES; l++)
            made->at[p][l] = node->op == IR_STEP ? ir_value_cast(IR_I64, node->type, (ir_value){.i = l}) : node->value;
    return made;
}

static tracked *keep(trial *t, tracked *value)
{
    if (t->count < MAX_TRACKED)
        t->all[t->count++] = value;
    return value;
}

static void add_variable(trial *t, ir_node *variable, const ir_value values[EXTENT])
{
    int period = t->count == 0 ? 1 : t->count == 1 ? EXTENT : EXTENT * EXTENT;
    tracked *made = keep(t, track(t, variable));
    for (int p = 0; p < POINTS; p++)
        for (int l = 0; l < LANES; l++)
            made->at[p][l] = values[p / period % EXTENT];
}

static tracked *apply(trial *t, ir_op op, ir_type type, tracked *const *args, int count)
{
    ir_node *nodes[3] = {NULL};
    for (int k = 0; k < count; k++)
        nodes[k] = args[k]->node;
    tracked *made = track(t, ir_rebuild(t->graph, &(ir_node){.op = op, .type = type, .arg_count = count}, nodes));
    for (int p = 0; p < POINTS; p++) {
        for (int l = 0; l < LANES; l++) {
            ir_value values[3] = {{0}};
            for (int k = 0; k < count; k++)
                values[k] = args[k]->at[p][l];
            made->at[p][l] = ir_eval(op, args[0]->node->type, type, values);
        }
    }
    return made;
}

static bool is_small(const tracked *value)
{
    for (int p = 0; p < POINTS * LANES; p++)
        if (value->at[p / LANES][p % LANES].i > LARGE || value->at[p / LANES][p % LANES].i < -LARGE)
            return false;
    return true;
}

static tracked *binary(trial *t, ir_op op, tracked *a, tracked *b)
{
    /* Whoever writes arithmetic on indices promises that it does not wrap. */
    bool may_wrap = op <= IR_MUL || (op <= IR_FLOORDIV && b->node->range.min < 0);
    if (a->node->type == IR_INDEX && may_wrap && !(is_small(a) && is_small(b)))
        op = IR_MIN;
    return apply(t, op, ir_op_is_test(op) ? IR_BOOL : a->node->type, (tracked *[]){a, b}, 2);
}

/* NULL if there is none of the type. */
static tracked *pick(trial *t, ir_type type)
{
    int start = below(t, 2) ? t->count - 1 : below(t, t->count);
    for (int k = 0; k < t->count; k++)
        if (t->all[(start + t->count - k) % t->count]->node->type == type)
            return t->all[(start + t->count - k) % t->count];
    return NULL;
}

static bool same_value(ir_type type, ir_value a, ir_value b)
{
    return a.u == b.u || (ir_type_is_float(type) && isnan(ir_value_cast(type, IR_F64, a).f) &&
                          isnan(ir_value_cast(type, IR_F64, b).f));
}

static bool within_bounds(const ir_node *node, ir_value value)
{
    if (!ir_type_is_integer(node->type))
        return true;
    int64_t v = node->type == IR_U64 && value.i < 0 ? INT64_MAX : value.i;
    bool congruent =
        node->modulus == 0 ? v == node->residue : node->modulus == 1 || int_mod(v, node->modulus) == node->residue;
    return v >= node->range.min && v <= node->range.max && congruent;
}

static void check_at(trial *t, node_values *values, const tracked *value, const ir_node *node, int p, int l)
{
    ir_graph *g = t->graph;
    ir_value got = values_get(values, node, l);
    if (!same_value(node->type, got, value->at[p][l]) || !within_bounds(node, got))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL,
                   "%s, built as %s, in %" PRId64 "..%" PRId64 ", is %" PRId64 " and not %" PRId64 " at %" PRId64
                   ", %" PRId64 ", %" PRId64 " in lane %d",
                   described(g, node), described(g, value->node), node->range.min, node->range.max, got.i,
                   value->at[p][l].i, t->all[0]->at[p][0].i, t->all[1]->at[p][0].i, t->all[2]->at[p][0].i, l);
}

static void check_all(trial *t, const tracked *gate)
{
    node_values values = values_create(t->graph);
    for (int p = 0; p < POINTS; p++) {
        for (int k = 0; k < VARIABLES; k++)
            values_set(&values, t->all[k]->node, t->all[k]->at[p]);
        for (int k = 0; k < t->count * LANES; k++) {
            const tracked *value = t->all[k / LANES];
            check_at(t, &values, value, value->node, p, k % LANES);
            if (gate && gate->at[p][k % LANES].i)
                check_at(t, &values, value, value->simpler, p, k % LANES);
        }
    }
}

static tracked *small_constant(trial *t)
{
    static const int64_t common[] = {2, 4, 8, 16, 3, 6, 12, 1, -1, 0, 7, -4};
    return track(t, ir_index(t->graph, below(t, 3) ? common[below(t, COUNT_OF(common))] : below(t, 60) - 20));
}

static tracked *index_operand(trial *t, int constant_percent)
{
    return below(t, 100) < constant_percent ? small_constant(t) : pick(t, IR_INDEX);
}

static tracked *index_test(trial *t)
{
    static const ir_op tests[] = {IR_LT, IR_LT, IR_LT, IR_LE, IR_LE, IR_EQ, IR_NE};
    tracked *a = t->all[below(t, t->count)], *b = index_operand(t, 40);
    a = a->node->type == IR_INDEX ? a : t->all[0];
    if (below(t, 6) == 0 && b->node->op != IR_CONST)
        b = binary(t, IR_MUL, b, t->all[below(t, VARIABLES)]);
    ir_op op = tests[below(t, COUNT_OF(tests))];
    return below(t, 2) ? binary(t, op, a, b) : binary(t, op, b, a);
}

static tracked *index_expression(trial *t)
{
    static const ir_op ops[] = {IR_ADD,      IR_ADD, IR_ADD, IR_SUB, IR_MUL,    IR_MUL, IR_FLOORDIV,
                                IR_FLOORDIV, IR_MOD, IR_MOD, IR_DIV, IR_REM,    IR_MIN, IR_MAX,
                                IR_XOR,      IR_AND, IR_OR,  IR_SHR, IR_SELECT, IR_ABS};
    ir_op op = ops[below(t, COUNT_OF(ops))];
    tracked *a = pick(t, IR_INDEX), *b = index_operand(t, op >= IR_MUL && op <= IR_MOD ? 70 : 25);
    if (op == IR_SELECT)
        return apply(t, op, IR_INDEX, (tracked *[]){index_test(t), a, b}, 3);
    if (op == IR_ADD && below(t, 2))
        a = binary(t, IR_MUL, a, index_operand(t, 80));
    return op == IR_ABS && is_small(a) ? apply(t, op, IR_INDEX, &a, 1) : binary(t, op, a, b);
}

static void add_index_variable(trial *t, const char *name)
{
    int64_t multiple = below(t, 4) ? 1 : 2 << below(t, 3), first = (below(t, 3) ? 0 : below(t, 9) - 5) * multiple;
    int count = 2 + below(t, EXTENT - 1);
    ir_value values[EXTENT];
    for (int k = 0; k < EXTENT; k++)
        values[k].i = first + k % count * multiple;
    ir_interval range = {below(t, 5) ? first : INT64_MIN, below(t, 3) ? values[count - 1].i : INT64_MAX};
    if (range.min == INT64_MIN && multiple == 1) { /* as if it were loaded */
        range.max = INT64_MAX;
        values[0].i = INT64_MIN + below(t, 2);
        values[1].i = INT64_MAX - below(t, 2);
    }
    add_variable(t, ir_index_var(t->graph, name, range, multiple), values);
}

static void try_indices(ir_graph *g, uint64_t *seed)
{
    trial t = {.graph = g, .seed = seed};
    add_index_variable(&t, "a");
    add_index_variable(&t, "b");
    add_index_variable(&t, "c");
    if (below(&t, 4) == 0)
        keep(&t, track(&t, ir_step(g, IR_INDEX, LANES)));
    for (int k = 0; k < 10; k++)
        keep(&t, index_expression(&t));
    const ir_facts *facts = NULL;
    tracked *gate = track(&t, ir_bool(g, true));
    for (int k = below(&t, 4); k >= 0; k--) {
        tracked *clause = index_test(&t);
        if (below(&t, 3) == 0)
            clause = binary(&t, below(&t, 3) ? IR_AND : IR_OR, clause, index_test(&t));
        facts = ir_assume(g, facts, keep(&t, clause)->node);
        gate = binary(&t, IR_AND, gate, clause);
        tracked *question = keep(&t, index_test(&t));
        keep(&t, binary(&t, IR_AND, question, index_test(&t)));
    }
    for (int k = 0; k < t.count; k++) {
        ir_node *node = t.all[k]->node;
        t.all[k]->simpler =
            node->type == IR_BOOL && ir_proves(g, facts, node) ? ir_bool(g, true) : ir_simplify(g, facts, node);
    }
    check_all(&t, gate);
}

static ir_value edge_value(trial *t, ir_type type)
{
    static const int64_t integers[] = {0,   1,    -1,        2,         3,          31,        32,       63,
                                       255, -128, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
    static const double floats[] = {0, -0.0, 1, -1, 2, 0.5, -2.5, 1e30, 1e-40, 3e9, INFINITY, -INFINITY, NAN};
    if (ir_type_is_float(type))
        return ir_value_cast(IR_F64, type, (ir_value){.f = floats[below(t, COUNT_OF(floats))]});
    return ir_value_cast(IR_I64, type, (ir_value){.i = integers[below(t, COUNT_OF(integers))]});
}

static tracked *typed_operand(trial *t, ir_type type)
{
    tracked *value = below(t, 3) ? pick(t, type) : NULL;
    return value ? value : track(t, ir_const(t->graph, type, edge_value(t, type)));
}

static tracked *typed_expression(trial *t)
{
    tracked *args[3] = {t->all[below(t, 2) ? t->count - 1 : below(t, t->count)]};
    ir_type type = args[0]->node->type;
    ir_op op = (ir_op)(IR_NEG + below(t, IR_SELECT - IR_NEG + 1));
    if (op != IR_SELECT && !ir_op_takes(op, type))
        return below(t, 3) ? NULL : apply(t, IR_CAST, (ir_type)(IR_F64 + below(t, IR_BOOL)), args, 1);
    args[1] = typed_operand(t, type);
    args[2] = typed_operand(t, op == IR_SELECT ? IR_BOOL : type);
    if (op == IR_SELECT)
        return apply(t, op, type, (tracked *[]){args[2], args[1], args[0]}, 3);
    if (ir_op_about(op)->arity == 2 && below(t, 2))
        return binary(t, op, args[1], args[0]);
    return apply(t, op, ir_op_is_test(op) ? IR_BOOL : type, args, ir_op_about(op)->arity);
}

static void try_types(ir_graph *g, uint64_t *seed)
{
    trial t = {.graph = g, .seed = seed};
    ir_type type = (ir_type)(IR_F64 + below(&t, IR_BOOL));
    for (int k = 0; k < VARIABLES; k++) {
        ir_value values[EXTENT];
        for (int e = 0; e < EXTENT; e++)
            values[e] = edge_value(&t, type);
        add_variable(&t, ir_var(g, (const char *[]){"x", "y", "z"}[k], type, 1), values);
    }
    if (below(&t, 4) == 0)
        keep(&t, track(&t, ir_step(g, ir_load_type(type), LANES)));
    while (t.count < 24) {
        tracked *value = typed_expression(&t);
        if (value)
            keep(&t, value);
    }
    check_all(&t, NULL);
}

static void indices_keep_their_values_where_the_facts_hold(void **state)
{
    (void)state;
    graph_test_seeds(try_indices, 2000);
}

static void identities_and_intervals_hold_at_the_edges_of_every_type(void **state)
{
    (void)state;
    graph_test_seeds(try_types, 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_keep_their_values_where_the_facts_hold),
        cmocka_unit_test(identities_and_intervals_hold_at_the_edges_of_every_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

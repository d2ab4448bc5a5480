/* Index arithmetic in its canonical form, and the questions that schedules ask of it. */
#include "ir/value/rules.h"
#include "ir/value/sum.h"
#include "ir/value/walk.h"

enum { MAX_SPLIT_NESTING = 8 };

/* NULL where the result is too large to be a sum. */
static ir_node *arithmetic(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    ir_sum result, left, right;
    if (op == IR_MUL) {
        sum_of(&left, a);
        sum_of(&right, b);
        sum_start(&result, 0);
        sum_add_product(g, &result, &left, &right);
    } else {
        sum_of(&result, a);
        sum_add(&result, b, op == IR_ADD ? 1 : -1);
    }
    return result.overflowed ? NULL : sum_node(g, &result);
}

ir_node *ir_index_unary(ir_graph *g, ir_op op, ir_node *a)
{
    if (op == IR_NEG || (op == IR_ABS && a->range.max <= 0))
        return ir_times(g, a, -1);
    return op == IR_NOT ? ir_sub(g, ir_index(g, -1), a) : NULL;
}

static ir_node *extremum(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    ir_sum difference;
    sum_of_difference(&difference, a, b);
    if (sum_at_most(g, known, &difference, 0))
        return op == IR_MIN ? a : b;
    if (sum_at_least(g, known, &difference, 0))
        return op == IR_MIN ? b : a;
    return NULL;
}

/* The low bits that `b` lacks pass through an OR or an XOR, so a swizzle keeps neighbours together. */
static ir_node *pass_low_bits(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    int64_t multiple = int_gcd(b->modulus, b->residue), unit = multiple & -multiple;
    if (unit <= 1)
        return NULL;
    if (a->range.min >= 0 && a->range.max < unit)
        return ir_add(g, a, b);
    ir_sum sum, coarse, fine;
    sum_of(&sum, a);
    if (!sum_split_fine(g, known, &sum, unit, &coarse, &fine))
        return NULL;
    ir_node *high = ir_binary(g, op, sum_node(g, &coarse), b);
    return ir_add(g, high, sum_node(g, &fine));
}

static ir_node *bitwise(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    if (op == IR_OR || op == IR_XOR) {
        ir_node *result = pass_low_bits(g, known, op, a, b);
        return result ? result : pass_low_bits(g, known, op, b, a);
    }
    if (b->op != IR_CONST)
        return NULL;
    int64_t c = b->value.i;
    if (op == IR_AND)
        return c > 0 && c < INT64_MAX && (c & (c + 1)) == 0 ? ir_mod(g, a, ir_index(g, c + 1)) : NULL;
    if ((c & 63) == 63)
        return NULL;
    return ir_binary(g, op == IR_SHL ? IR_MUL : IR_FLOORDIV, a, ir_index(g, INT64_C(1) << (c & 63)));
}

ir_node *ir_index_binary(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    if (op >= IR_ADD && op <= IR_MUL)
        return arithmetic(g, op, a, b);
    if (op >= IR_DIV && op <= IR_MOD)
        return ir_index_divide(g, known, op, a, b);
    if (op == IR_MIN || op == IR_MAX)
        return extremum(g, known, op, a, b);
    if (op >= IR_AND && op <= IR_SHR)
        return bitwise(g, known, op, a, b);
    return ir_op_is_test(op) ? ir_index_compare(g, known, op, a, b) : NULL;
}

static bool split_linear(ir_graph *g, ir_node *node, ir_node *leaf, ir_node *parts[2], int nesting);

/* For a sum or a product that was too large to be multiplied out. */
static bool split_as_written(ir_graph *g, ir_node *node, ir_node *leaf, ir_node *parts[2], int nesting)
{
    ir_node *a[2], *b[2];
    if (node->op < IR_ADD || node->op > IR_MUL || nesting == MAX_SPLIT_NESTING ||
        !split_linear(g, node->args[0], leaf, a, nesting + 1) || !split_linear(g, node->args[1], leaf, b, nesting + 1))
        return false;
    if (node->op == IR_MUL && !ir_is_int(a[0], 0) && !ir_is_int(b[0], 0))
        return false;
    if (node->op == IR_MUL)
        parts[0] = ir_is_int(a[0], 0) ? ir_mul(g, a[1], b[0]) : ir_mul(g, a[0], b[1]);
    else
        parts[0] = ir_binary(g, node->op, a[0], b[0]);
    parts[1] = ir_binary(g, node->op, a[1], b[1]);
    return true;
}

static bool split_term(ir_graph *g, ir_node *term, ir_node *leaf, ir_node *parts[2], int nesting)
{
    parts[0] = ir_cancel_atoms(g, term, leaf);
    parts[1] = ir_index(g, 0);
    return parts[0] ? !ir_depends(g, parts[0], leaf) : split_as_written(g, term, leaf, parts, nesting);
}

/* `parts` are the factor and the rest. */
static bool split_linear(ir_graph *g, ir_node *node, ir_node *leaf, ir_node *parts[2], int nesting)
{
    ir_sum sum, without;
    parts[0] = ir_index(g, 0);
    parts[1] = ir_unsplat(node);
    if (!ir_depends(g, node, leaf))
        return true;
    if (node->type != IR_INDEX)
        return false;
    parts[1] = ir_index(g, 0);
    sum_of(&sum, node);
    sum_start(&without, sum.constant);
    for (int k = 0; k < sum.count; k++) {
        ir_term term = sum.terms[k];
        ir_node *own[2];
        if (!ir_depends(g, term.node, leaf)) {
            sum_add(&without, term.node, term.factor);
            continue;
        }
        if (!split_term(g, term.node, leaf, own, nesting))
            return false;
        for (int n = 0; n < 2; n++)
            parts[n] = ir_add(g, parts[n], ir_times(g, own[n], term.factor));
    }
    if (sum.overflowed)
        return false;
    parts[1] = ir_add(g, sum_node(g, &without), parts[1]);
    return true;
}

bool ir_split_linear(ir_graph *g, ir_node *node, ir_node *leaf, ir_node **factor, ir_node **rest)
{
    ir_node *parts[2];
    if (!split_linear(g, node, leaf, parts, 0))
        return false;
    *factor = parts[0];
    *rest = parts[1];
    return true;
}

bool ir_is_multiple(const ir_node *node, int64_t of)
{
    return of == 0 ? ir_is_int(node, 0) : int_gcd(of, int_gcd(node->modulus, node->residue)) == int_gcd(of, 0);
}

static bool has_wide_range(const ir_node *node)
{
    const int64_t limit = INT64_C(1) << 60;
    return node->range.min < -limit || node->range.max > limit;
}

/* A product of sizes and strides has a wide range too, but is the size of something that exists. */
static bool is_wild_term(const ir_node *term)
{
    for (; term->op == IR_MUL; term = term->args[0])
        if (has_wide_range(term->args[1]))
            return true;
    return has_wide_range(term);
}

bool ir_is_wild(const ir_node *node)
{
    for (int k = 0; node->op == IR_LINEAR && k < node->arg_count; k++)
        if (is_wild_term(node->args[k]))
            return true;
    return node->op != IR_LINEAR && is_wild_term(node);
}

static void add_clauses(ir_node *condition, ir_map *seen, ir_nodes *clauses)
{
    condition = ir_unsplat(condition);
    if (ir_is_true(condition) || ir_map_get(seen, condition))
        return;
    ir_map_put(seen, condition, condition);
    if (condition->op == IR_AND) {
        add_clauses(condition->args[0], seen, clauses);
        add_clauses(condition->args[1], seen, clauses);
    } else {
        list_push(seen->pool, clauses, condition);
    }
}

void ir_clauses(ir_graph *g, ir_node *condition, ir_nodes *clauses)
{
    add_clauses(condition, &(ir_map){.pool = g->pool}, clauses);
}

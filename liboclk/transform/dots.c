/* A sum of products of narrow integers takes several terms at a time, as the dot product of two words:
 *
 *     sum(a[i, k] * b[j, k] for k in K)
 *     sum(dot_i16(word(a[i, 2 * k], a[i, 2 * k + 1]), word(b[j, 2 * k], b[j, 2 * k + 1])) for k in K / 2)
 *
 * A factor is any expression whose interval fits a field, such as an unpacked 4-bit weight less its zero point. A word
 * varies with the same indices as its factor, so every family schedules the result as it would the plain sum. */
#include "ir/value/dot.h"
#include "ir/value/interval.h"
#include "transform/normal.h"

enum { SHORTEST_SUM = 8, MOST_PRODUCTS = 8, FEW_TERMS = 4 };

/* Whether the target is likely to have an instruction for it. The emitter has exact code for those that do not. */
static bool is_offered(const ir_target *target, ir_op op)
{
    if (target->is_gpu)
        return op != IR_DOT_I16;
    if (target->is_aarch64)
        return op == IR_DOT_I8 || op == IR_DOT_U8;
    return op == IR_DOT_I16 || (op == IR_DOT_U8_I8 && target->vector_bytes >= 64);
}

/* Adds the products that a term is the sum of. Returns false if it has anything else. */
static bool find_products(call *c, ir_node *term, ir_nodes *products)
{
    if (term->op == IR_ADD && products->count < MOST_PRODUCTS && term->depth < IR_MAX_DEPTH / 4)
        return find_products(c, term->args[0], products) && find_products(c, term->args[1], products);
    list_push(c->pool, products, term);
    return term->op == IR_MUL && products->count <= MOST_PRODUCTS;
}

/* Which factor of a product can be the dot product's first, or -1. */
static int first_factor(const ir_node *product, ir_op op)
{
    for (int first = 0; first < 2; first++)
        if (interval_fits(product->args[first]->range, ir_dot_field_type(op, 0)) &&
            interval_fits(product->args[!first]->range, ir_dot_field_type(op, 1)))
            return first;
    return -1;
}

/* The dot product with the most fields that takes all the products; IR_OP_COUNT if there is none. */
static ir_op choose_dot(call *c, const ir_nodes *products, const ir_node *index)
{
    for (ir_op op = IR_DOT_U8_I8; op >= IR_DOT_I16; op--) {
        bool takes = is_offered(c->target, op);
        list_each (product, *products)
            takes = takes && first_factor(*product, op) >= 0 && ir_depends(c->graph, (*product)->args[0], index) &&
                    ir_depends(c->graph, (*product)->args[1], index);
        if (takes)
            return op;
    }
    return IR_OP_COUNT;
}

/* The last range that is long enough, which is usually the contiguous one; or NULL. */
static ir_range *range_to_pack(call *c, const ir_fold *fold)
{
    for (int k = fold->ranges.count - 1; k >= 0; k--)
        if (call_estimate_points(c, &fold->ranges.items[k], 1) >= SHORTEST_SUM)
            return step_ranges_are_plain(c, &fold->ranges) ? &fold->ranges.items[k] : NULL;
    return NULL;
}

static ir_node *as_dots(call *c, ir_fold fold, ir_range *range, const ir_nodes *products, ir_op op)
{
    ir_graph *g = c->graph;
    int count = 4 / ir_type_bytes(ir_dot_field_type(op, 0));
    ir_range whole = *range;
    ir_node *fields = ir_index(g, count), *zero = ir_int(g, IR_I32, 0), *total = zero;
    bool is_even = call_assume_equal(c, ir_mod(g, whole.hi, fields), whole.lo);
    *range = step_range(c, whole.index->name, whole.lo, (is_even ? ir_floordiv : ir_ceildiv)(g, whole.hi, fields));
    list_each (product, *products) {
        ir_node *words[2], *parts[IR_MOST_FIELDS];
        for (int side = 0; side < 2; side++) {
            for (int k = 0; k < count; k++) {
                ir_node *at = ir_plus(g, ir_times(g, range->index, count), k);
                parts[k] = ir_replace(g, (*product)->args[side != first_factor(*product, op)], whole.index, at);
                if (!is_even && k > 0 && side == 0)
                    parts[k] = ir_select(g, ir_lt(g, at, whole.hi), parts[k], zero);
            }
            words[side] = ir_word(g, parts, count);
        }
        total = ir_add(g, total, ir_dot(g, op, words[0], words[1]));
    }
    fold.op = ir_operator_simple(g, fold.op->name, (ir_op[]){IR_ADD}, (ir_type[]){IR_I32}, 1);
    fold.values = &total;
    return ir_part(g, ir_fold_node(g, &fold), 0);
}

/* Whether a sum of these terms stays within 32 bits, as a guard then holds it to. */
static bool fits_i32(call *c, const ir_fold *fold, const ir_node *term)
{
    ir_graph *g = c->graph;
    int64_t largest = int_max(int_max(term->range.max, -term->range.min), 1);
    ir_node *points = ir_index(g, 1), *most = ir_index(g, INT32_MAX / largest);
    list_each (range, fold->ranges)
        points = ir_min(g, ir_mul(g, points, ir_min(g, range->hi, ir_index(g, INT32_MAX))), ir_index(g, INT32_MAX));
    return largest > 1 && call_is_fixed(c, points) && call_assume(c, ir_le(g, points, most));
}

/* Whether each read of a fold serves so many results that a tile would unpack it once, as it fills a stage. */
static bool is_tiled(call *c, const step *work)
{
    enum { HANDFUL = 8 };
    int sides = 0;
    list_each (range, work->ranges)
        sides += call_estimate_points(c, range, 1) > HANDFUL;
    return sides > 1;
}

static bool widens_i8(const ir_node *factor)
{
    return factor->op == IR_CAST && factor->args[0]->type == IR_I8;
}

/* A matrix instruction takes the factors of such a product as they are, and is several times faster. */
static bool is_for_matrix_unit(call *c, const step *work, const ir_node *term)
{
    return term->op == IR_MUL && widens_i8(term->args[0]) && widens_i8(term->args[1]) &&
           (c->asks_for_matrix ||
            (target_runs(c->target, matrix_instruction_of(c->target->matrix_unit, IR_I8)) && is_tiled(c, work)));
}

static ir_node *pack_sum(call *c, step *work, ir_node *node)
{
    if (node->op != IR_PART || node->args[0]->op != IR_FOLD || (node->type != IR_I32 && node->type != IR_I64))
        return node;
    ir_fold fold = ir_fold_of(c->pool, node->args[0]);
    ir_node *term = ir_cast(c->graph, IR_I32, fold.values[0]);
    ir_nodes products = {0};
    if (fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD ||
        ir_cast(c->graph, node->type, term) != fold.values[0] || nodes_of(c, node->args[0], IR_PART).count ||
        !find_products(c, term, &products) || is_for_matrix_unit(c, work, term))
        return node;
    /* A GPU loads the fields of a word one by one, which only a tile's reuse pays for. */
    ir_nodes outer = c->target->is_gpu && is_tiled(c, work) ? step_outer_folds(c, work) : (ir_nodes){0};
    ir_range *range = !c->target->is_gpu || nodes_contain(&outer, node->args[0]) ? range_to_pack(c, &fold) : NULL;
    ir_op op = range && !ir_depends(c->graph, fold.condition, range->index) ? choose_dot(c, &products, range->index)
                                                                            : IR_OP_COUNT;
    if (op == IR_OP_COUNT || (node->type == IR_I64 && !fits_i32(c, &fold, term)))
        return node;
    work->is_recut = true;
    call_explain(c, "line %d: a sum of narrow products runs as %s", work->line, ir_op_name(op));
    return ir_cast(c->graph, node->type, as_dots(c, fold, range, &products, op));
}

/* Whether the points of a range take different fields of one element, which is then best read once. */
static bool unpacks(call *c, ir_node *fold, const ir_range *range)
{
    ir_nodes shifts = nodes_of(c, fold, IR_SHR);
    list_each (shift, shifts)
        if (ir_depends(c->graph, (*shift)->args[1], range->index) &&
            !ir_depends(c->graph, (*shift)->args[0], range->index))
            return true;
    return false;
}

/* A short range over the fields of packed elements becomes a sum of terms, each with a constant shift. */
static ir_node *write_out_fields(call *c, step *work, ir_node *node)
{
    ir_graph *g = c->graph;
    if (node->op != IR_FOLD || node->value.i < 2)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    if (fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD || !ir_is_true(fold.condition) ||
        !step_ranges_are_plain(c, &fold.ranges) || nodes_of(c, node, IR_PART).count ||
        (ir_type_is_float(fold.values[0]->type) && is_tiled(c, work)))
        return node;
    for (int k = 0; k < fold.ranges.count; k++) {
        ir_range range = fold.ranges.items[k];
        int64_t extent = range_constant_extent(&range);
        if (!extent || extent > FEW_TERMS || !unpacks(c, node, &range))
            continue;
        ir_node *term = fold.values[0], *total = NULL;
        bool widens = term->op == IR_CAST && term->args[0]->type == IR_I32 && term->type == IR_I64 &&
                      interval_fits(interval_scale(term->range, extent), IR_I32);
        for (int64_t at = 0; at < extent; at++) {
            ir_node *own = ir_replace(g, widens ? term->args[0] : term, range.index, ir_index(g, at));
            total = total ? ir_add(g, total, own) : own;
        }
        fold.values[0] = ir_cast(g, term->type, total);
        ranges_remove(&fold.ranges, k);
        return ir_fold_node(g, &fold);
    }
    return node;
}

static void use_dots(call *c, step *work)
{
    if (step_nodes_of(c, work, IR_SHR).count)
        step_rewrite(c, work, write_out_fields);
    step_rewrite(c, work, pack_sum);
}

void steps_use_dot_products(call *c, steps *block)
{
    steps_each_assignment(c, block, use_dots);
}

/* Folds, and the operators that they share with `OP=`. */
#include "front/elaborate.h"

#include <string.h>

typedef enum fold_class { GATHERS_WIDE, KEEPS_TYPE, OF_FLOATS, OF_TRUTHS, FINDS_INDEX } fold_class;

typedef struct builtin_fold {
    const char *name;
    fold_class class;
    ir_op op;
} builtin_fold;

static const builtin_fold builtin_folds[] = {
    {"sum", GATHERS_WIDE, IR_ADD},   {"prod", GATHERS_WIDE, IR_MUL}, {"min", KEEPS_TYPE, IR_MIN},
    {"max", KEEPS_TYPE, IR_MAX},     {"fmin", OF_FLOATS, IR_FMIN},   {"fmax", OF_FLOATS, IR_FMAX},
    {"any", OF_TRUTHS, IR_OR},       {"all", OF_TRUTHS, IR_AND},     {"argmin", FINDS_INDEX, IR_MIN},
    {"argmax", FINDS_INDEX, IR_MAX},
};

static const builtin_fold *find_fold(const char *name)
{
    for (int k = 0; k < COUNT_OF(builtin_folds); k++)
        if (strcmp(builtin_folds[k].name, name) == 0)
            return &builtin_folds[k];
    return NULL;
}

bool elab_is_builtin_fold(const char *name)
{
    return find_fold(name) != NULL;
}

static const ir_operator *product_operator(elaborator *e, const char *name, elab_types types, elab_types flat)
{
    ir_operator *op = ir_operator_create(e->g, name, flat.items, flat.count);
    op->commutative = true;
    int at = 0;
    list_each (type, types) {
        const elab_value *left = elab_load(e, *type, op->left + at), *right = elab_load(e, *type, op->right + at);
        const elab_value *product = elab_arithmetic(e, IR_MUL, "*", left, right, e->at);
        op->results[at] = product->node;
        op->neutral[at++] = ir_int(e->g, product->node->type, 1);
        if (product->imaginary) {
            op->results[at] = product->imaginary;
            op->neutral[at++] = ir_int(e->g, product->node->type, 0);
        }
    }
    return op;
}

const ir_operator *elab_builtin_operator(elaborator *e, const char *name, ir_op op, elab_types types)
{
    elab_types flat = {0};
    list_each (type, types)
        elab_flatten_type(e, *type, &flat);
    if (op == IR_MUL && flat.count > types.count)
        return product_operator(e, name, types, flat);
    ir_op *ops = arena_array(e->pool, ir_op, flat.count);
    for (int k = 0; k < flat.count; k++)
        ops[k] = op;
    return ir_operator_simple(e->g, name, ops, flat.items, flat.count);
}

/* Whether the right operand beats the left: by being NaN, then by its value, then by coming first. */
static ir_node *right_is_better(ir_graph *g, const ir_operator *op, bool seeks_least)
{
    ir_node *left = op->left[0], *right = op->right[0];
    ir_node *beats = seeks_least ? ir_lt(g, right, left) : ir_lt(g, left, right);
    ir_node *ties = ir_eq(g, left, right);
    ir_node *earlier = ir_lt(g, op->right[1], op->left[1]);
    ir_node *by_value = ir_or(g, beats, ir_and(g, ties, earlier));
    if (!ir_type_is_float(left->type))
        return by_value;
    ir_node *left_is_number = ir_not(g, ir_unary(g, IR_ISNAN, left));
    ir_node *right_is_nan = ir_unary(g, IR_ISNAN, right);
    return ir_or(g, by_value, ir_and(g, right_is_nan, ir_or(g, left_is_number, earlier)));
}

static const elab_value *best_index(elaborator *e, const builtin_fold *builtin, ir_fold *fold, const elab_range *range,
                                    ir_node *value)
{
    ir_graph *g = e->g;
    ir_operator *op = ir_operator_create(g, builtin->name, (ir_type[]){value->type, IR_I64}, 2);
    op->commutative = true;
    op->seeks = builtin->op;
    ir_node *take_right = right_is_better(g, op, builtin->op == IR_MIN);
    for (int k = 0; k < 2; k++)
        op->results[k] = ir_select(g, take_right, op->right[k], op->left[k]);
    op->neutral[0] = ir_type_extreme(g, value->type, builtin->op == IR_MIN);
    op->neutral[1] = ir_int(g, IR_I64, INT64_MAX);
    fold->op = op;
    fold->values = arena_copy(e->pool, (ir_node *[]){value, range->position}, 2, sizeof(ir_node *));
    ir_node *position = ir_part(g, ir_fold_node(g, fold), 1);
    ir_node *is_empty = ir_eq(g, position, op->neutral[1]);
    ir_node *index = ir_add(g, range->origin, ir_mul(g, position, range->step));
    return elab_real(e, ir_select(g, is_empty, ir_int(g, IR_I64, -1), index));
}

/* The finished fold's parts, as values of `types`. */
static const elab_value *fold_result(elaborator *e, const ir_fold *fold, elab_types types)
{
    ir_node *node = ir_fold_node(e->g, fold);
    elab_values parts = {0};
    int at = 0;
    list_each (type, types) {
        ir_node *real = ir_part(e->g, node, at++);
        const elab_value *part =
            elab_is_complex(*type) ? elab_complex(e, real, ir_part(e->g, node, at++)) : elab_real(e, real);
        list_push(e->pool, &parts, part);
    }
    return elab_tuple(e, parts);
}

/* One term of a built-in fold, in the type that it is gathered in. */
static const elab_value *term(elaborator *e, const builtin_fold *builtin, const elab_value *value, const syntax *node)
{
    if (builtin->class == OF_TRUTHS)
        return elab_real(e, elab_truth(e, value));
    if (builtin->class != GATHERS_WIDE)
        elab_real_type(e, &value, 1, false, builtin->name, node);
    ir_type type = elab_common_type(e, &value, 1, builtin->class == OF_FLOATS);
    value = elab_convert(e, value, type, node);
    if (builtin->class == GATHERS_WIDE && ir_type_is_integer(type))
        return elab_convert(e, value, ir_type_is_signed(type) ? IR_I64 : IR_U64, node);
    return value;
}

static const elab_value *fold_builtin(elaborator *e, const builtin_fold *builtin, const syntax *node, ir_fold *fold,
                                      const elab_range *first, const elab_value *value)
{
    int count = builtin->op == IR_ADD && value->kind == VALUE_TUPLE ? value->parts.count : 1;
    elab_values terms = elab_parts(e, value, count, node->value, "this fold, since only `sum` and ops take tuples");
    elab_types types = {0};
    ir_nodes values = {arena_array(e->pool, ir_node *, count), 0, count};
    bool is_known = true;
    list_each (part, terms) {
        *part = term(e, builtin, *part, node);
        is_known &= (*part)->kind != VALUE_UNKNOWN;
        list_push(e->pool, &types, (*part)->type);
        elab_flatten(e, *part, &values);
    }
    if (!is_known)
        return elab_tuple(e, terms);
    if (builtin->class == FINDS_INDEX)
        return best_index(e, builtin, fold, first, values.items[0]);
    fold->op = elab_builtin_operator(e, builtin->name, builtin->op, types);
    fold->values = values.items;
    return fold_result(e, fold, types);
}

/* Folding with this over reversed ranges gives what `op` gives over the ranges as they were written. */
static const ir_operator *with_operands_swapped(elaborator *e, const ir_operator *op)
{
    ir_operator *swapped = arena_copy(e->pool, op, 1, sizeof *op);
    swapped->left = op->right;
    swapped->right = op->left;
    return swapped;
}

static const elab_value *fold_user(elaborator *e, const syntax_definition *op, const syntax *node, ir_fold *fold,
                                   range_order order, const elab_value *value)
{
    int count = op->parameters.count / 2;
    elab_values parts = elab_parts(e, value, count, node->value, arena_format(e->pool, "`%s`", op->name));
    elab_instance instance = elab_bind(e, op, parts);
    if (!elab_is_bound(&instance)) {
        for (int k = 0; k < count; k++)
            parts.items[k] = elab_convert(e, elab_unknown(), elab_parameter_type(e, &instance, k), node);
        return elab_tuple(e, parts);
    }
    for (int k = 0; k < count; k++)
        elab_review_argument(e, node->value, parts.items[k], &instance, k);
    ir_nodes values = {0};
    elab_user_operand(e, &instance, value, node->value, &values);
    fold->values = values.items;
    fold->op = elab_user_operator(e, &instance, node);
    if (order == ORDER_REVERSED && !op->commutative)
        fold->op = with_operands_swapped(e, fold->op);
    elab_types types = {0};
    for (int k = 0; k < count; k++)
        list_push(e->pool, &types, ir_load_type(elab_parameter_type(e, &instance, k)));
    return fold_result(e, fold, types);
}

static _Noreturn void fail_to_fold(const elaborator *e, const syntax *node)
{
    const char *what = elab_describe_name(e, node->name);
    if (what)
        elab_fail(e, node->at.main, "`%s` is %s here%s: expected an op or a built-in fold", node->name, what,
                  find_fold(node->name) ? ", which hides the built-in" : "");
    name_guess guess = {.wanted = node->name};
    names_offer_all(&guess, &e->module->functions);
    for (int k = 0; k < COUNT_OF(builtin_folds); k++)
        names_offer(&guess, builtin_folds[k].name);
    elab_fail(e, node->at.main,
              "unknown fold `%s`: expected sum, prod, min, max, fmin, fmax, any, all, argmin, argmax or an op%s",
              node->name, elab_hint_at_function(e, &guess));
}

const elab_value *elab_fold(elaborator *e, const syntax *node)
{
    const syntax_definition *op = elab_function(e, node->name);
    const builtin_fold *builtin = elab_describe_name(e, node->name) ? NULL : find_fold(node->name);
    if (!builtin && (!op || op->kind != DEFINITION_OP))
        fail_to_fold(e, node);
    if (builtin && builtin->class == FINDS_INDEX && node->items.count != 1)
        elab_fail(e, node->items.items[1]->at.main, "`%s` expected one range, but was given %d", node->name,
                  node->items.count);
    elab_use(e, KNOWN_ON_DEVICE, node);
    e->binders++;

    ir_fold fold = {0};
    int mark = elab_mark(e);
    elab_range first = elab_ranges(e, &node->items, !builtin && !op->commutative, &fold.ranges);
    const elab_value *value = elab_expression(e, node->value);
    fold.condition = elab_condition(e, node->condition);
    elab_forget(e, mark);
    e->at = node;
    return builtin ? fold_builtin(e, builtin, node, &fold, &first, value)
                   : fold_user(e, op, node, &fold, first.order, value);
}

const syntax_definition *elab_update(const elaborator *e, const syntax *assignment, ir_op *op)
{
    static const struct {
        const char *name;
        ir_op op;
    } updates[] = {{"+", IR_ADD}, {"-", IR_SUB}, {"*", IR_MUL}, {"/", IR_DIV}, {"min", IR_MIN}, {"max", IR_MAX}};
    const char *name = assignment->name;
    const syntax_definition *user = names_get(&e->module->functions, name);
    if (user && user->commutative)
        return user;
    if (user)
        elab_fail(e, assignment->at.second, "`%s=` expected a `commutative op`, but `%s` is %s", name, name,
                  user->kind == DEFINITION_FN ? "a fn"
                  : user->constant            ? "a constant"
                                              : "an op that is not declared so");
    name_guess guess = {.wanted = name};
    for (int k = 0; k < COUNT_OF(updates); k++) {
        *op = updates[k].op;
        if (strcmp(name, updates[k].name) == 0)
            return NULL;
        names_offer(&guess, updates[k].name);
    }
    names_offer_all(&guess, &e->module->functions);
    elab_fail(e, assignment->at.second,
              "unknown update `%s=`: expected +=, -=, *=, /=, min=, max= or a commutative op%s", name,
              names_hint(e->pool, &guess));
}

/* Expressions: leaves, reads, and the places where the language wants a condition or an index. */
#include "base/number.h"
#include "front/elaborate.h"
#include "front/lexer.h"

#include <math.h>
#include <string.h>

static const elab_value *number(elaborator *e, const syntax *node)
{
    elab_literal literal = {.origin = node};
    size_t length;
    if (!lex_number_is_float(node->name, &literal.magnitude, &length))
        return elab_literal_value(e, VALUE_INTEGER_LITERAL, literal);
    number_parse(node->name, length, false, &literal.as_f64);
    number_parse(node->name, length, true, &literal.as_f32);
    elab_spend(e, (int)(length / 16));
    return elab_literal_value(e, VALUE_FLOAT_LITERAL, literal);
}

static const elab_value *constant(elaborator *e, const syntax *node)
{
    static const struct {
        const char *name;
        double value;
    } floats[] = {{"inf", (double)INFINITY}, {"nan", (double)NAN}, {"pi", M_PI}};
    if (syntax_is_name(node, "true") || syntax_is_name(node, "false"))
        return elab_real(e, ir_bool(e->g, node->name[0] == 't'));
    name_guess guess = {.wanted = node->name};
    for (int k = 0; k < COUNT_OF(floats); k++) {
        elab_literal literal = {.origin = node, .as_f64 = floats[k].value, .as_f32 = (double)(float)floats[k].value};
        if (syntax_is_name(node, floats[k].name))
            return elab_literal_value(e, VALUE_FLOAT_LITERAL, literal);
        if (strlen(node->name) > 1)
            names_offer(&guess, floats[k].name);
    }
    if (syntax_is_name(node, "_"))
        elab_fail(e, node->at.main, "`_` discards a part of a target, and has no value");
    names_offer(&guess, "true");
    names_offer(&guess, "false");
    names_offer_all(&guess, &e->frame->names);
    names_offer_all(&guess, &e->module->functions);
    elab_fail(
        e, node->at.main, "unknown name `%s`%s%s", node->name,
        e->in_dimension && !e->frame->caller
            ? ": a size must be a whole dimension of some parameter, or the only new name in one that is linear in it"
            : "",
        names_hint(e->pool, &guess));
}

/* Equal reads of one statement are one node, with the line of the first, so that line breaks never change the IR. */
static ir_node *read_node(elaborator *e, const ir_array *array, ir_node *const *subscripts, const syntax *at)
{
    ir_node *anywhere = ir_opaque(e->g, IR_READ, array->type, array, 0, subscripts, array->rank);
    ir_node *read = ir_map_get(&e->reads, anywhere);
    if (!read) {
        read = ir_opaque(e->g, IR_READ, array->type, array, elab_line(e, at), subscripts, array->rank);
        ir_map_put(&e->reads, anywhere, read);
    }
    return read;
}

const elab_value *elab_read(elaborator *e, const elab_array *array, ir_node **subscripts, const syntax *at)
{
    elab_use(e, KNOWN_ON_DEVICE, at);
    if (array->type == IR_NO_TYPE)
        return elab_unknown();
    ir_node *parts[2] = {NULL, NULL};
    for (int part = 0; part < (elab_is_complex(array->type) ? 2 : 1); part++) {
        subscripts[array->rank] = ir_int(e->g, IR_I64, part);
        parts[part] = read_node(e, part && array->imaginary ? array->imaginary : array->real, subscripts, at);
    }
    return elab_load(e, array->type, parts);
}

static const elab_value *name(elaborator *e, const syntax *node)
{
    elab_constant *declared = elab_constant_named(e, node);
    if (declared)
        return elab_read_constant(e, declared, node);
    const elab_symbol *symbol = elab_local(e, node->name);
    if (!symbol && !elab_function(e, node->name))
        return constant(e, node);
    if (symbol && symbol->kind == SYMBOL_LET && symbol->array) {
        const elab_value *value = elab_read(e, symbol->array, (ir_node *[1]){NULL}, node);
        return symbol->type == IR_NO_TYPE ? value : elab_convert(e, value, symbol->type, node);
    }
    if (symbol && symbol->array)
        elab_fail(e, node->at.main, "`%s` is an array: expected an element of it, `%s[%s]`", node->name, node->name,
                  symbol->array->rank ? "..." : "");
    if (!symbol || !symbol->value)
        elab_fail(e, node->at.main, "`%s` is %s: expected a value", node->name, elab_describe_name(e, node->name));
    if (e->in_dimension && !e->frame->caller && elab_is_inexact(symbol->value))
        elab_fail(e, node->at.main, "`%s` is %s: a dimension expected only sizes and integer scalars", node->name,
                  elab_describe(e, symbol->value));
    elab_use(e, symbol->stage, node);
    return symbol->value;
}

elab_array *elab_array_of(const elaborator *e, const syntax *element)
{
    const char *name = element->name, *what = elab_describe_name(e, name);
    const elab_symbol *symbol = elab_local(e, name);
    if (!what) {
        name_guess guess = {.wanted = name};
        names_offer_all(&guess, &e->frame->names);
        elab_fail(e, element->at.main, "unknown array `%s`%s", name, names_hint(e->pool, &guess));
    }
    if (!symbol || symbol->kind != SYMBOL_ARRAY)
        elab_fail(e, element->at.main, "`%s` is %s: expected an array before `[`", name, what);
    int rank = symbol->array->rank;
    if (element->items.count != rank)
        elab_fail(e, element->at.main, "`%s` has rank %d: expected %d subscript%s, but found %d", name, rank, rank,
                  rank == 1 ? "" : "s", element->items.count);
    return symbol->array;
}

void elab_check_written(const elaborator *e, const elab_array *array, const syntax *read)
{
    if (!array->fill || array->first_statement || e->in_dimension)
        return;
    const char *advice = array->role == IR_ROLE_OUT ? ": mark it `inout` to read what the caller put there" : "";
    for (int k = 0; e->assignment && k < syntax_part_count(e->assignment->target); k++)
        if (strcmp(syntax_part(e->assignment->target, k)->name, read->name) == 0)
            advice = ": a statement never sees its own results, so for a recurrence use a scan, or assign the first "
                     "element and then `repeat`";
    elab_fail(e, read->at.main, "`%s` is read in or before the first statement that writes it%s", read->name, advice);
}

ir_node *elab_subscript(elaborator *e, const elab_array *array, const syntax *element, int axis)
{
    ir_node *position = elab_index(e, element->items.items[axis], "a subscript");
    if (array->origins[axis])
        position = ir_sub(e->g, position, array->origins[axis]);
    /* In a signature, the array may have no extents yet. */
    if (!e->in_dimension)
        elab_review_subscript(e, element->items.items[axis], position, array->real->extents[axis]);
    return position;
}

static const elab_value *element(elaborator *e, const syntax *node)
{
    elab_constant *table = elab_constant_named(e, node);
    if (table)
        return elab_read_constant(e, table, node);
    const elab_array *array = elab_array_of(e, node);
    elab_check_written(e, array, node);
    ir_node **subscripts = arena_array(e->pool, ir_node *, array->rank + 1);
    for (int axis = 0; axis < array->rank; axis++)
        subscripts[axis] = elab_subscript(e, array, node, axis);
    return elab_read(e, array, subscripts, node);
}

static const elab_value *tuple(elaborator *e, const syntax *node)
{
    elab_values parts = {0};
    list_each (item, node->items) {
        const elab_value *part = elab_expression(e, *item);
        if (part->kind == VALUE_TUPLE)
            elab_fail(e, (*item)->at.main, "tuples do not nest: expected one value, but this is %s",
                      elab_describe(e, part));
        list_push(e->pool, &parts, part);
    }
    return elab_tuple(e, parts);
}

static const elab_value *operation(elaborator *e, const syntax *node)
{
    const elab_value *operands[3];
    for (int k = 0; k < node->items.count; k++)
        operands[k] = elab_expression(e, node->items.items[k]);
    for (int k = node->is_chained; k < node->items.count; k++) {
        bool is_factor = node->op->op == IR_MUL || (node->op->op == IR_DIV && k == 0); /* a divisor stays whole */
        if (is_factor && e->kernel && operands[k]->node && ir_is_float_product(operands[k]->node))
            e->kernel->keeps_grouping = true;
    }
    e->at = node;
    return elab_operator(e, node, operands);
}

const elab_value *elab_expression(elaborator *e, const syntax *node)
{
    static const elab_value *(*const handlers[])(elaborator *, const syntax *) = {
        [SYNTAX_NUMBER] = number,      [SYNTAX_NAME] = name,      [SYNTAX_ELEMENT] = element,
        [SYNTAX_OPERATOR] = operation, [SYNTAX_CALL] = elab_call, [SYNTAX_BITCAST] = elab_bitcast,
        [SYNTAX_TUPLE] = tuple,        [SYNTAX_FOLD] = elab_fold,
    };
    e->at = node;
    elab_spend(e, 1);
    if (++e->depth > MAX_INLINED_DEPTH)
        elab_fail(e, node->at.main, "with fns inlined, this is a chain of more than %d operations, which is the limit",
                  MAX_INLINED_DEPTH);
    const elab_value *value = handlers[node->kind](e, node);
    e->depth--;
    return value;
}

const elab_value *elab_scalar(elaborator *e, const syntax *node)
{
    return elab_single(e, elab_expression(e, node), node);
}

ir_node *elab_condition(elaborator *e, const syntax *node)
{
    return node ? elab_truth(e, elab_scalar(e, node)) : ir_bool(e->g, true);
}

ir_node *elab_index(elaborator *e, const syntax *node, const char *what)
{
    const elab_value *value = elab_scalar(e, node);
    if (elab_is_inexact(value))
        elab_fail(e, node->at.main, "expected an integer for %s, but this is %s", what, elab_describe(e, value));
    return elab_convert(e, value, IR_I64, node)->node;
}

void elab_begin_early(elaborator *e)
{
    e->stage = KNOWN_AT_LAUNCH;
}

void elab_end_early(const elaborator *e, elab_stage latest, const char *rule)
{
    if (e->stage <= latest)
        return;
    const syntax *culprit = e->culprit;
    const elab_symbol *symbol = culprit->kind == SYNTAX_NAME ? elab_local(e, culprit->name) : NULL;
    const char *why = culprit->kind == SYNTAX_FOLD      ? "is a fold"
                      : culprit->kind == SYNTAX_ELEMENT ? "is an array"
                      : symbol && symbol->array         ? "comes from a load or a fold"
                      : e->stage == KNOWN_EACH_ROUND    ? "changes with each round of a `repeat`"
                                                        : "is an index";
    elab_fail(e, culprit->at.main, "%s, but `%s` %s", rule, culprit->name, why);
}

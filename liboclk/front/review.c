/* The notes that the elaborator takes for `oclk check`, and the small prover behind them.
 *
 * To show that an i64 is never negative, the prover writes it as a linear form and replaces one term at a time by a
 * bound: an operation by its operands, and then the innermost index by an end of its range. It succeeds if only sizes
 * with positive factors and a constant that is not negative remain. It ignores wrapping, since only a warning rests on
 * it. */
#include "front/review.h"

#include "front/elaborate.h"

enum { MOST_TERMS = 16, MOST_STEPS = 200 };

typedef struct linear_term {
    const ir_node *node;
    double factor;
} linear_term;

typedef struct linear_form {
    linear_term terms[MOST_TERMS];
    int count;
    double constant;
    bool is_lost; /* it has no lower bound that the prover can use */
} linear_form;

typedef struct prover {
    const review *review;
    int steps;
} prover;

static void add_term(linear_form *form, const ir_node *node, double factor)
{
    if (node->op == IR_CONST) {
        form->constant += factor * (double)node->value.i;
        return;
    }
    int at = 0;
    while (at < form->count && form->terms[at].node != node)
        at++;
    form->is_lost |= at == MOST_TERMS;
    if (form->is_lost)
        return;
    if (at == form->count)
        form->terms[form->count++] = (linear_term){node, 0};
    form->terms[at].factor += factor;
    if (form->terms[at].factor == 0)
        form->terms[at] = form->terms[--form->count];
}

/* Operations come first, and then variables. Of either, the newest cannot be a part of another. */
static linear_term take_term(linear_form *form)
{
    int best = 0;
    for (int k = 1; k < form->count; k++) {
        const ir_node *node = form->terms[k].node, *other = form->terms[best].node;
        if ((node->op == IR_VAR) != (other->op == IR_VAR) ? other->op == IR_VAR : node->id > other->id)
            best = k;
    }
    linear_term taken = form->terms[best];
    form->terms[best] = form->terms[--form->count];
    return taken;
}

static bool holds(prover *p, const linear_form *start, const ir_node *node, double factor);

static void bound_quotient(prover *p, linear_form *form, linear_term term)
{
    const ir_node *dividend = term.node->args[0];
    double divisor = (double)term.node->args[1]->value.i, slack = term.factor * (divisor - 1) / divisor;
    add_term(form, dividend, term.factor / divisor);
    if (term.factor > 0)
        form->constant -= slack;
    else if (term.node->op == IR_DIV && !holds(p, &(linear_form){0}, dividend, 1)) /* it may round up */
        form->constant += slack;
}

static void bound_atom(const prover *p, linear_form *form, linear_term term)
{
    const ir_range *range = ir_map_get(&p->review->ranges, term.node);
    if (!range) {
        form->constant += term.factor * (double)(term.factor > 0 ? term.node->range.min : term.node->range.max);
    } else if (term.factor > 0) {
        add_term(form, range->lo, term.factor);
    } else if (range->hi) {
        add_term(form, range->hi, term.factor);
        form->constant -= term.factor;
    } else {
        form->is_lost = true;
    }
}

static void bound_term(prover *p, linear_form *form, linear_term term)
{
    ir_op op = term.node->op;
    ir_node *const *args = term.node->args;
    bool has_constant = term.node->arg_count == 2 && args[1]->op == IR_CONST;
    if (op == IR_ADD || op == IR_SUB) {
        add_term(form, args[0], term.factor);
        add_term(form, args[1], op == IR_ADD ? term.factor : -term.factor);
    } else if (op == IR_NEG || (op == IR_MUL && has_constant)) {
        add_term(form, args[0], term.factor * (op == IR_NEG ? -1 : (double)args[1]->value.i));
    } else if ((op == IR_DIV || op == IR_FLOORDIV) && has_constant && args[1]->value.i > 0) {
        bound_quotient(p, form, term);
    } else {
        bound_atom(p, form, term);
    }
}

/* Whether start + factor * node is never negative. */
static bool holds(prover *p, const linear_form *start, const ir_node *node, double factor)
{
    linear_form form = *start;
    add_term(&form, node, factor);
    while (form.count && !form.is_lost) {
        if (++p->steps > MOST_STEPS)
            return false;
        linear_term term = take_term(&form);
        if (term.node->op == IR_MIN || term.node->op == IR_MAX) {
            bool either_will_do = (term.node->op == IR_MAX) == (term.factor > 0);
            bool first = holds(p, &form, term.node->args[0], term.factor);
            return first == either_will_do ? first : holds(p, &form, term.node->args[1], term.factor);
        }
        bound_term(p, &form, term);
    }
    /* The value is whole, so any bound above -1 will do. The margin is for rounding. */
    return !form.is_lost && form.constant > -0.999;
}

static bool is_at_most(const review *r, const ir_node *a, const ir_node *b, int gap)
{
    linear_form form = {.constant = -gap};
    add_term(&form, a, -1);
    return holds(&(prover){.review = r}, &form, b, 1);
}

static const char *key_of(const review *r, const syntax *node)
{
    return arena_format(r->pool, "%p", (const void *)node);
}

bool review_is_inside(const review *r, const syntax *subscript)
{
    return names_get(&r->inside, key_of(r, subscript)) != NULL;
}

/* A standard kernel is in another source. A fn is inlined many times, and gets each warning once. */
static void warn(elaborator *e, const syntax *at, const char *message)
{
    review *r = e->review;
    const char *key = key_of(r, at);
    if (e->call_line || names_get(&r->warned, key))
        return;
    names_put(&r->warned, key, r);
    list_push(r->pool, &r->warnings, (review_warning){at, message});
}

void elab_review_range(elaborator *e, ir_range range)
{
    if (e->review)
        ir_map_put(&e->review->ranges, range.index, arena_copy(e->pool, &range, 1, sizeof range));
}

void elab_review_subscript(elaborator *e, const syntax *subscript, const ir_node *position, const ir_node *extent)
{
    review *r = e->review;
    if (r && !e->frame->caller && is_at_most(r, ir_int(e->g, IR_I64, 0), position, 0) &&
        is_at_most(r, position, extent, 1))
        names_put(&r->inside, key_of(r, subscript), r);
}

static bool rests_on_arguments(const elaborator *e, const syntax *node)
{
    if (node->kind == SYNTAX_NAME)
        return elab_local(e, node->name) && !elab_local(e, node->name)->constant;
    list_each (item, node->items)
        if (rests_on_arguments(e, *item))
            return true;
    return node->value != NULL;
}

void elab_review_bounds(elaborator *e, const syntax *range, const ir_node *lo, const ir_node *hi)
{
    if (!e->review || range->step || !range->target || lo == hi)
        return;
    /* Only this use of the callee may be empty. */
    if (e->frame->caller && (rests_on_arguments(e, range->target) || rests_on_arguments(e, range->value)))
        return;
    if (is_at_most(e->review, hi, lo, 0))
        warn(e, range,
             arena_format(
                 e->pool,
                 "the range of `%s` is always empty, since it starts at or above its end; to count down, add `step -1`",
                 range->name));
}

void elab_review_argument(elaborator *e, const syntax *at, const elab_value *value, const elab_instance *callee,
                          int position)
{
    if (!e->review || ir_part_type(value->type) != IR_F64)
        return;
    ir_type type = elab_parameter_type(e, callee, position);
    if (!ir_type_is_float(ir_part_type(type)) || ir_part_type(type) == IR_F64)
        return;
    warn(e, at,
         arena_format(e->pool,
                      "this is %s, and `%s` rounds it to %s; give `%s` a type parameter, or cast it with %s(...) if "
                      "that is meant",
                      ir_type_name(value->type), callee->definition->name, ir_type_name(type), callee->definition->name,
                      ir_type_name(type)));
}

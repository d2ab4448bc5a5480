/* `const`. Each element is folded in f64 or i64 and becomes a literal, which has no type until it meets one.
 *
 * An element that is chosen at run time is a literal too. In the type that it meets it becomes a tree of selects, which
 * folds away wherever a loop over the table is unrolled. A large table is instead written to scratch memory at the top
 * of the kernel, and read from there. */
#include "front/elaborate.h"

#include <math.h>

enum { MOST_ELEMENTS_SELECTED = 64 };

typedef struct elab_lookup {
    elab_constant *table;
    ir_node *subscripts[OCLK_MAX_RANK];
    bool reads_memory;
} elab_lookup;

static elab_literal literal_of(const ir_node *constant, const syntax *origin)
{
    elab_literal literal = {.origin = origin};
    ir_value value = constant->value;
    if (ir_type_is_float(constant->type)) {
        literal.negative = signbit(value.f) && !isnan(value.f);
        literal.as_f64 = fabs(value.f);
        literal.as_f32 = (double)(float)literal.as_f64;
    } else {
        literal.negative = constant->type != IR_U64 && value.i < 0;
        literal.magnitude = literal.negative ? 0 - value.u : value.u;
    }
    return literal;
}

static void add_element(elaborator *e, elab_constant *constant, const syntax *node)
{
    const elab_value *value = elab_scalar(e, node);
    if (value->imaginary)
        elab_fail(e, node->at.main, "a `const` is real: expected one for each part of this complex number");
    if (value->literal ? value->literal->lookup != NULL : !value->node || value->node->op != IR_CONST)
        elab_fail(e, node->at.main, "expected a constant, with no size, parameter, index, fold or `repeat`: use `let`");
    if (constant->elements.count == MAX_TABLE_ELEMENTS)
        elab_fail(e, constant->declaration->at.main, "`%s` has more than %d elements, which is the limit",
                  constant->declaration->name, MAX_TABLE_ELEMENTS);
    elab_literal literal = value->literal ? *value->literal : literal_of(value->node, node);
    if (elab_is_inexact(value)) {
        constant->kind = VALUE_FLOAT_LITERAL;
    } else {
        /* One float makes floats of all the elements. */
        literal.negative &= literal.magnitude != 0;
        literal.as_f64 = (double)literal.magnitude;
        literal.as_f32 = (double)(float)literal.magnitude;
    }
    list_push(e->pool, &constant->elements, literal);
}

static void add_elements(elaborator *e, elab_constant *constant, const syntax *node, int axis)
{
    if (axis == constant->rank && node->kind == SYNTAX_TABLE)
        elab_fail(e, node->at.main, "a table is rectangular: expected a number here, as in its first row");
    if (axis == constant->rank) {
        add_element(e, constant, node);
        return;
    }
    if (node->kind != SYNTAX_TABLE || node->items.count != constant->extents[axis])
        elab_fail(e, node->at.main, "a table is rectangular: expected a row of %d here, like its first",
                  constant->extents[axis]);
    list_each (item, node->items)
        add_elements(e, constant, *item, axis + 1);
}

static elab_constant *evaluate(elaborator *e, const syntax *declaration)
{
    elab_constant *constant = arena_new(e->pool, elab_constant);
    *constant = (elab_constant){.declaration = declaration, .kind = VALUE_INTEGER_LITERAL};
    for (const syntax *row = declaration->value; row->kind == SYNTAX_TABLE; row = row->items.items[0])
        constant->extents[constant->rank++] = row->items.count;
    elab_frame *frame = e->frame;
    ir_type outer_float = frame->default_float;
    frame->default_float = IR_F64;
    frame->default_integer = IR_I64;
    add_elements(e, constant, declaration->value, 0);
    frame->default_float = outer_float;
    frame->default_integer = IR_I32;
    return constant;
}

void elab_declare_constant(elaborator *e, const syntax *declaration)
{
    elab_constant *constant = evaluate(e, declaration);
    elab_declare(e, SYMBOL_CONSTANT, declaration, NULL)->constant = constant;
}

elab_constant *elab_constant_named(elaborator *e, const syntax *use)
{
    const elab_symbol *symbol = elab_local(e, use->name);
    const syntax_definition *definition = elab_function(e, use->name);
    if (!definition || !definition->constant)
        return symbol ? symbol->constant : NULL;
    const char *key = arena_format(e->pool, "%p", (const void *)definition);
    elab_constant *constant = names_get(&e->constants, key);
    if (!constant) {
        elab_frame frame;
        elab_enter(e, &frame, definition);
        constant = evaluate(e, definition->constant);
        elab_leave(e);
        names_put(&e->constants, key, constant);
    }
    return constant;
}

/* Neither the host nor an op can read memory. */
static bool may_read_memory(const elaborator *e)
{
    for (const elab_frame *frame = e->frame; frame; frame = frame->caller)
        if (frame->definition->kind == DEFINITION_OP)
            return false;
    return e->kernel && e->stage == KNOWN_ON_DEVICE;
}

const elab_value *elab_read_constant(elaborator *e, elab_constant *constant, const syntax *use)
{
    int rank = constant->rank;
    if (use->items.count != rank || (rank == 0 && use->kind == SYNTAX_ELEMENT))
        elab_fail(e, use->at.main, "`%s` is a constant of rank %d: expected %s", use->name, rank,
                  rank ? arena_format(e->pool, "%d subscript%s", rank, rank == 1 ? "" : "s") : "no brackets");
    elab_lookup lookup = {.table = constant};
    bool is_chosen = true, is_inside = true;
    int position = 0;
    for (int axis = 0; axis < rank; axis++) {
        const ir_node *subscript = lookup.subscripts[axis] = elab_index(e, use->items.items[axis], "a subscript");
        is_chosen &= subscript->op == IR_CONST;
        is_inside &= is_chosen && subscript->value.u < (uint64_t)constant->extents[axis];
        position = is_inside ? position * constant->extents[axis] + (int)subscript->value.i : 0;
    }
    elab_literal literal = is_inside ? constant->elements.items[position] : (elab_literal){0};
    literal.origin = use;
    if (!is_chosen) {
        lookup.reads_memory = constant->elements.count > MOST_ELEMENTS_SELECTED && may_read_memory(e);
        /* This keeps the result of a fn that reads memory from being reused in a bound. */
        e->binders += lookup.reads_memory;
        literal.lookup = arena_copy(e->pool, &lookup, 1, sizeof lookup);
    }
    return elab_literal_value(e, constant->kind, literal);
}

typedef struct selection {
    elaborator *e;
    const elab_literal *use;
    ir_type type;
    ir_node *const *subscripts;
} selection;

static ir_node *element_in_type(const selection *s, int position)
{
    const elab_constant *table = s->use->lookup->table;
    elab_literal literal = table->elements.items[position];
    literal.negative ^= s->use->negative;
    literal.origin = s->use->origin;
    ir_nodes nodes = {0};
    elab_store(s->e, elab_literal_value(s->e, table->kind, literal), s->type, literal.origin, &nodes);
    return nodes.items[0];
}

/* Bisects lo..hi on `axis` of the part of the table that is number `row` over the axes before it. */
static ir_node *select_element(const selection *s, int axis, int row, int lo, int hi)
{
    const elab_constant *table = s->use->lookup->table;
    ir_graph *g = s->e->g;
    if (hi - lo == 1) {
        row = row * table->extents[axis] + lo;
        return axis + 1 == table->rank ? element_in_type(s, row)
                                       : select_element(s, axis + 1, row, 0, table->extents[axis + 1]);
    }
    int middle = (lo + hi) / 2;
    ir_node *is_lower = ir_lt(g, s->subscripts[axis], ir_int(g, IR_I64, middle));
    ir_node *lower = select_element(s, axis, row, lo, middle);
    return ir_select(g, is_lower, lower, select_element(s, axis, row, middle, hi));
}

static ir_node *select_inside(const selection *s)
{
    const elab_constant *table = s->use->lookup->table;
    elab_spend(s->e, 3 * table->elements.count);
    return select_element(s, 0, 0, 0, table->extents[0]);
}

static const ir_array *copy_to_memory(elaborator *e, const elab_literal *use, ir_type type)
{
    const elab_constant *table = use->lookup->table;
    ir_array shape = {.name = table->declaration->name};
    for (int axis = 0; axis < table->rank; axis++)
        shape.extents[axis] = ir_int(e->g, IR_I64, table->extents[axis]);
    elab_array model = {.rank = table->rank, .real = &shape};
    const ir_array *copy = elab_scratch_like(e, &model, type, use->origin, &e->tables)->real;
    ir_store *store = elab_assign_all(e, elab_add_statement(e, IR_ASSIGN, use->origin, &e->tables), copy, copy->rank);
    store->value = select_inside(&(selection){e, use, type, store->subscripts});
    return copy;
}

ir_node *elab_look_up(elaborator *e, const elab_literal *literal, ir_type type)
{
    ir_graph *g = e->g;
    const elab_lookup *lookup = literal->lookup;
    elab_constant *table = lookup->table;
    if (lookup->reads_memory) {
        const ir_array **copy = &table->copies[type][literal->negative];
        if (!*copy)
            *copy = copy_to_memory(e, literal, type);
        return ir_opaque(g, IR_READ, type, *copy, elab_line(e, literal->origin), lookup->subscripts, table->rank);
    }
    ir_node *is_inside = ir_bool(g, true);
    for (int axis = 0; axis < table->rank; axis++) {
        is_inside = ir_and(g, is_inside, ir_le(g, ir_int(g, IR_I64, 0), lookup->subscripts[axis]));
        is_inside = ir_and(g, is_inside, ir_lt(g, lookup->subscripts[axis], ir_int(g, IR_I64, table->extents[axis])));
    }
    ir_node *element = select_inside(&(selection){e, literal, type, lookup->subscripts});
    return ir_select(g, is_inside, element, ir_int(g, type, 0));
}

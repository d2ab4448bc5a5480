/* A kernel's statements, other than assignments. */
#include "front/elaborate.h"

/* In operations, for each statement of a called kernel. */
enum { INLINED_STATEMENT_COST = 25 };

ir_statement *elab_add_statement(elaborator *e, ir_statement_kind kind, const syntax *at, ir_statements *body)
{
    elab_statement *added = arena_new(e->pool, elab_statement);
    *added = (elab_statement){{.kind = kind, .line = elab_line(e, at), .condition = ir_bool(e->g, true)},
                              at,
                              e->module,
                              e->block_indices.count};
    list_push(e->pool, body, &added->statement);
    return &added->statement;
}

/* In a `for` block, each point may have bounds of its own. */
static elab_range early_bounds(elaborator *e, const syntax *range, const char *owner, ir_statements *body)
{
    elab_begin_early(e);
    e->bounds_body = e->block_indices.count ? body : NULL;
    elab_range bounds = elab_bounds(e, range, ORDER_KEPT);
    if (e->stage > KNOWN_EACH_ROUND && !e->block_indices.count)
        elab_end_early(
            e, KNOWN_EACH_ROUND,
            arena_format(
                e->pool,
                "outside a `for` block, the bounds of a `%s` use only sizes, scalars and outer `repeat` indices",
                owner));
    return bounds;
}

static void refuse_earlier_axes(const elaborator *e, const syntax *node, const syntax_list *axes, int earlier)
{
    if (!node)
        return;
    for (int axis = 0; axis < earlier; axis++)
        if (syntax_is_name(node, axes->items[axis]->name))
            elab_fail(e, node->at.main, "the bounds of a `let` do not use its own indices, but `%s` is one",
                      node->name);
    const syntax *parts[] = {node->target, node->value, node->condition, node->step};
    for (int k = 0; k < COUNT_OF(parts); k++)
        refuse_earlier_axes(e, parts[k], axes, earlier);
    list_each (item, node->items)
        refuse_earlier_axes(e, *item, axes, earlier);
}

static bool is_size(const elaborator *e, const ir_node *node)
{
    const elab_symbol *symbol = node->op == IR_VAR ? elab_local(e, node->name) : NULL;
    return symbol && symbol->kind == SYMBOL_SIZE && symbol->value->node == node;
}

/* The axis of a `let` starts at 0, and the name of its index stands for that plus the lower bound. */
static void add_let_axis(elaborator *e, const syntax *range, elab_array *shape, ir_ranges *axes, ir_statements *body)
{
    ir_range bounds = early_bounds(e, range, "let", body).counter;
    ir_node *zero = ir_int(e->g, IR_I64, 0), *extent = bounds.hi, *index = bounds.index;
    if (bounds.lo != zero) {
        shape->origins[axes->count] = bounds.lo;
        index = ir_add(e->g, index, bounds.lo);
        extent = ir_sub(e->g, ir_max(e->g, bounds.hi, bounds.lo), bounds.lo);
    } else if (!is_size(e, extent)) {
        extent = ir_max(e->g, extent, zero);
    }
    elab_review_range(e, (ir_range){bounds.index, zero, ir_sub(e->g, bounds.hi, bounds.lo)});
    shape->stages[axes->count] = e->stage;
    elab_declare_index(e, range, index, KNOWN_ON_DEVICE);
    list_push(e->pool, axes, (ir_range){bounds.index, zero, extent});
}

static ir_array *store_let_part(elaborator *e, const char *name, ir_node *value, ir_statement *statement)
{
    ir_array *array = elab_add_array(e, name, IR_ROLE_LET, value ? value->type : IR_NO_TYPE, statement->ranges.count);
    ir_store store = {.array = array, .value = value};
    for (int axis = 0; axis < statement->ranges.count; axis++) {
        array->extents[axis] = statement->ranges.items[axis].hi;
        store.subscripts[axis] = statement->ranges.items[axis].index;
    }
    list_push(e->pool, &statement->stores, store);
    return array;
}

static elab_array *store_let(elaborator *e, const char *name, const elab_value *value, const elab_array *shape,
                             ir_statement *statement)
{
    elab_array *array = arena_copy(e->pool, shape, 1, sizeof *shape);
    array->type = value->type;
    if (value->imaginary) {
        array->real = store_let_part(e, arena_format(e->pool, "%s_real", name), value->node, statement);
        array->imaginary = store_let_part(e, arena_format(e->pool, "%s_imag", name), value->imaginary, statement);
    } else {
        array->real = store_let_part(e, name, value->node, statement);
    }
    return array;
}

elab_array *elab_keep_scalar(elaborator *e, const char *name, const elab_value *value, const syntax *at,
                             ir_statements *body)
{
    ir_statement *statement = elab_add_statement(e, IR_ASSIGN, at, body);
    return store_let(e, name, elab_settle(e, value), &(elab_array){.role = IR_ROLE_LET}, statement);
}

/* An integer over the indices of `for` blocks needs no storage, and so stays plain to see in bounds and subscripts. */
static bool is_block_arithmetic(elaborator *e, const elab_value *value)
{
    return e->block_indices.count && value->node && !elab_is_inexact(value) && !elab_is_loaded(e, value->node);
}

static void let(elaborator *e, const syntax *node, ir_statements *body)
{
    elab_array shape = {.role = IR_ROLE_LET, .rank = node->items.count};
    int mark = elab_mark(e), count = syntax_part_count(node->target);
    ir_ranges axes = {0};
    list_each (range, node->items) {
        if (e->block_indices.count)
            refuse_earlier_axes(e, *range, &node->items, axes.count);
        add_let_axis(e, *range, &shape, &axes, body);
    }
    ir_statement *statement = elab_add_statement(e, IR_ASSIGN, node, body);
    statement->ranges = axes;
    elab_begin_early(e);
    elab_values parts = elab_parts(e, elab_expression(e, node->value), count, node->value,
                                   count == 1 ? "one name, since a tuple needs a name for each part" : "these names");
    elab_forget(e, mark);

    for (int k = 0; k < count; k++) {
        const syntax *name = syntax_part(node->target, k);
        if (syntax_is_name(name, "_"))
            continue;
        const elab_value *value = elab_settle(e, parts.items[k]);
        elab_symbol *symbol = elab_declare(e, shape.rank ? SYMBOL_ARRAY : SYMBOL_LET, name, NULL);
        symbol->stage = e->stage;
        if (shape.rank || (e->stage == KNOWN_ON_DEVICE && !is_block_arithmetic(e, value)))
            symbol->array = store_let(e, name->name, value, &shape, statement);
        else
            symbol->value = value;
    }
}

static void var(elaborator *e, const syntax *node, ir_statements *body)
{
    elab_array *array = elab_create_array(e, node, body);
    elab_set_dimensions(e, node, array);
    elab_declare(e, SYMBOL_ARRAY, node, NULL)->array = array;
}

static void nest_deeper(elaborator *e, const syntax *node)
{
    if (++e->repeats > MAX_REPEAT_NESTING)
        elab_fail(e, node->at.main,
                  "with kernels inlined, `repeat` or `for` is nested more than %d deep, which is the limit",
                  MAX_REPEAT_NESTING);
}

static void repeat(elaborator *e, const syntax *node, ir_statements *body)
{
    elab_range range = early_bounds(e, node->items.items[0], "repeat", body);
    ir_statement *statement = elab_add_statement(e, IR_REPEAT, node, body);
    elab_review_range(e, range.counter);
    ir_in_slot(range.counter.index, e->kernel->slot_count++);
    list_push(e->pool, &statement->ranges, range.counter);
    int mark = elab_mark(e);
    elab_declare_index(e, node->items.items[0], range.index, e->stage == KNOWN_ON_DEVICE ? e->stage : KNOWN_EACH_ROUND);
    statement->condition = elab_condition(e, node->condition);
    e->has_blocks |= node->condition != NULL;
    nest_deeper(e, node);
    elab_statements(e, &node->body, &statement->body);
    e->repeats--;
    elab_forget(e, mark);
}

/* Each range is a block of its own, inside that of the one before. */
static void for_block(elaborator *e, const syntax *node, ir_statements *body)
{
    int mark = elab_mark(e);
    e->has_blocks = true;
    nest_deeper(e, node);
    list_each (item, node->items) {
        if (e->block_indices.count == IR_MAX_BLOCK_RANGES)
            elab_fail(e, (*item)->at.main, "the `for` blocks here have more than %d indices, which is the limit",
                      IR_MAX_BLOCK_RANGES);
        e->bounds_body = body;
        elab_range range = elab_bounds(e, *item, ORDER_EITHER);
        ir_statement *block = elab_add_statement(e, IR_ASSIGN, *item, body);
        list_push(e->pool, &block->ranges, range.counter);
        elab_review_range(e, range.counter);
        elab_declare_index(e, *item, range.index, KNOWN_ON_DEVICE);
        list_push(e->pool, &e->block_indices, elab_real(e, range.index));
        body = &block->body;
    }
    elab_statements(e, &node->body, body);
    e->block_indices.count -= node->items.count;
    e->repeats--;
    elab_forget(e, mark);
}

/* The condition as it was written, on one line. */
static const char *requirement_text(const elaborator *e, const syntax *node)
{
    char *line = arena_alloc(e->pool, (size_t)(node->at.end - node->at.start) + 1, 1);
    size_t length = 0;
    for (int k = node->at.start; k < node->at.end; k++) {
        char c = e->module->file.chars[k];
        if ((unsigned char)c > ' ')
            line[length++] = c;
        else if (line[length - 1] != ' ')
            line[length++] = ' ';
    }
    return line;
}

void elab_require(elaborator *e, ir_node *condition, const syntax *at, const char *words)
{
    if (e->types_unknown)
        return;
    ir_requirement requirement = {elab_line(e, at), words, ir_formula_create(e->pool, condition)};
    list_push(e->pool, &e->kernel->requirements, requirement);
}

static void require(elaborator *e, const syntax *node)
{
    elab_begin_early(e);
    ir_node *condition = elab_condition(e, node->value);
    elab_end_early(e, KNOWN_AT_LAUNCH, "`require` uses only sizes and scalars");
    elab_require(e, condition, node, requirement_text(e, node));
}

void elab_statements(elaborator *e, const syntax_list *statements, ir_statements *body)
{
    list_each (item, *statements) {
        e->at = *item;
        e->reads = (ir_map){.pool = e->pool};
        elab_spend(e, e->frame->caller ? INLINED_STATEMENT_COST : 0);
        switch ((*item)->kind) {
        case SYNTAX_CONST: elab_declare_constant(e, *item); break;
        case SYNTAX_KERNEL_CALL: elab_kernel_call(e, (*item)->value, body); break;
        case SYNTAX_LET: let(e, *item, body); break;
        case SYNTAX_ARRAY: var(e, *item, body); break;
        case SYNTAX_REPEAT: repeat(e, *item, body); break;
        case SYNTAX_FOR: for_block(e, *item, body); break;
        case SYNTAX_REQUIRE: require(e, *item); break;
        default: elab_assignment(e, *item, body);
        }
    }
    int kept = 0;
    list_each (statement, *body)
        if ((*statement)->kind != IR_ASSIGN || (*statement)->stores.count || (*statement)->body.count)
            body->items[kept++] = *statement;
    body->count = kept;
}

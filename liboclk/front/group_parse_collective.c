/* The parser of group IR: operators, and the group operations. */
#include "front/group_parser.h"
#include "ir/group/collective.h"

#include <string.h>

enum { MAX_COMPONENTS = 64 };

typedef LIST(const group_given *) given_arrays;

void gp_operator(group_parser *p, bool commutative)
{
    token name = gp_name(p);
    gp_names operands = {0};
    LIST(ir_type) types = {0};
    gp_expect(p, "(");
    int count = 0;
    do {
        list_push(p->pool, &operands, gp_name(p));
        gp_expect(p, ":");
        list_push(p->pool, &types, gp_type(p));
        count = count == 0 && gp_at(p, ";") ? types.count : count;
    } while (gp_accept(p, count == types.count ? ";" : ","));
    gp_expect(p, ")");
    if (count > MAX_COMPONENTS || types.count != 2 * count ||
        memcmp(types.items, types.items + count, (size_t)count * sizeof *types.items) != 0)
        GP_FAIL(p, name.place, "expected two lists of the same types, at most %d in each, with `;` between",
                MAX_COMPONENTS);

    ir_operator *op = ir_operator_create(p->graph, name.text, types.items, count);
    op->commutative = commutative;
    gp_expect(p, "neutral");
    for (int k = 0; k < count; k++) {
        gp_expect(p, k == 0 ? "(" : ",");
        op->neutral[k] = gp_value(p, types.items[k]);
        if (op->neutral[k]->op != IR_CONST)
            GP_FAIL(p, p->blame, "a neutral element is a constant");
    }
    gp_expect(p, ")");
    gp_expect(p, "{");

    /* Its body sees types, but none of the kernel's values. */
    name_table outer = p->symbols;
    int outer_names = p->declared.count, statements = p->b->block->statements.count;
    p->symbols = (name_table){.pool = p->pool};
    for (int k = 0; p->host && k < p->host->given.count; k++)
        if (p->host->given.items[k].type != IR_NO_TYPE)
            names_put(&p->symbols, p->host->given.items[k].name, names_get(&outer, p->host->given.items[k].name));
    for (int k = 0; k < 2 * count; k++)
        gp_declare_variable(p, operands.items[k], k < count ? op->left[k] : op->right[k - count]);
    op->results = gp_block_rest(p, count, op->left);
    bool scalars = true;
    for (int k = 0; k < count; k++)
        scalars &= op->results[k]->lanes == 1;
    if (p->b->block->statements.count != statements || !scalars)
        GP_FAIL(p, name.place, "an operator has only pure values, and yields scalars");
    p->declared.count = outer_names;
    p->symbols = outer;
    gp_declare(p, name)->op = op;
}

static const ir_operator *built_in(group_parser *p, token name, const ir_type *types, int count)
{
    static const struct {
        const char *name;
        ir_op op;
    } known[] = {{"sum", IR_ADD},   {"prod", IR_MUL},  {"min", IR_MIN}, {"max", IR_MAX},
                 {"fmin", IR_FMIN}, {"fmax", IR_FMAX}, {"any", IR_OR},  {"all", IR_AND}};
    for (int k = 0; k < COUNT_OF(known); k++) {
        if (strcmp(name.text, known[k].name) != 0)
            continue;
        ir_op *ops = arena_array(p->pool, ir_op, count);
        for (int component = 0; component < count; component++)
            ops[component] = known[k].op;
        p->blame = name.place;
        return ir_operator_simple(p->graph, name.text, ops, types, count);
    }
    GP_FAIL(p, name.place, "`%s` is not an operator: expected sum, prod, min, max, fmin, fmax, any, all or an `op`",
            name.text);
}

/* An operator with a value for each component, or a local array for each. */
typedef struct application {
    const ir_operator *op;
    ir_nodes values;
    LIST(const group_buffer *) arrays;
} application;

static ir_type operand(group_parser *p, application *found, ir_type expected, bool may_be_array)
{
    const group_symbol *symbol = names_get(&p->symbols, p->next.text);
    if (found->arrays.count == 0 && !(may_be_array && found->values.count == 0 && symbol && symbol->is.buffer)) {
        ir_node *value = gp_value(p, expected);
        list_push(p->pool, &found->values, value);
        return value->type;
    }
    source_place place = p->next.place;
    const group_buffer *array = gp_array(p)->is.buffer;
    if (array->space != GROUP_LOCAL || array->rank != 1)
        GP_FAIL(p, place, "expected a local array with one axis");
    list_push(p->pool, &found->arrays, array);
    return array->type;
}

static application applied(group_parser *p, bool takes_arrays)
{
    gp_expect(p, "(");
    token name = gp_name(p);
    const group_symbol *symbol = names_get(&p->symbols, name.text);
    application found = {.op = symbol ? symbol->op : NULL};
    ir_type types[MAX_COMPONENTS];
    int count = 0;
    do {
        gp_expect(p, ",");
        types[count] = operand(p, &found, found.op ? found.op->left[count]->type : IR_NO_TYPE, takes_arrays);
        count++;
    } while (found.op ? count < found.op->count : count < MAX_COMPONENTS && gp_at(p, ","));
    gp_expect(p, ")");
    if (!found.op)
        found.op = built_in(p, name, types, count);
    return found;
}

static void fold_arrays(group_parser *p, const gp_names *names, const application *found, ir_node *width, bool scans)
{
    width = width ? width : ir_index(p->graph, found->arrays.items[0]->extents[0]);
    list_each (array, found->arrays)
        if (width->range.max > (*array)->extents[0])
            GP_FAIL(p, p->blame, "the width may be larger than `%s`", (*array)->name);
    if (scans) {
        group_scan_arrays(p->b, found->op, found->arrays.items, width);
        gp_bind(p, names, NULL, 0);
    } else {
        gp_bind(p, names, group_reduce_arrays(p->b, found->op, found->arrays.items, width), found->op->count);
    }
}

void gp_fold(group_parser *p, const gp_names *names, bool scans)
{
    application found = applied(p, true);
    int count = found.op->count;
    group_span span = {0};
    if (found.arrays.count == 0 && gp_accept(p, "segment"))
        span.segment = (int)gp_constant(p, 1, p->b->kernel->group_size);
    if (gp_accept(p, "width"))
        span.width = gp_index(p);
    gp_expect(p, ";");
    if (found.arrays.count > 0)
        fold_arrays(p, names, &found, span.width, scans);
    else if (scans)
        gp_bind(p, names, group_scan(p->b, found.op, found.values.items, span).inclusive,
                names->count == count ? count : 3 * count);
    else
        gp_bind(p, names, group_reduce(p->b, found.op, found.values.items, span), count);
}

static given_arrays destinations(group_parser *p, const group_buffer ***buffers)
{
    given_arrays arrays = {0};
    bool several = gp_accept(p, "(");
    do {
        source_place place = p->next.place;
        const group_given *array = &gp_array(p)->is, *first = arrays.count > 0 ? arrays.items[0] : array;
        if (!array->writable)
            GP_FAIL(p, place, "`%s` is read-only: mark it `out` or `inout`", array->name);
        if (array->rank != first->rank || array->buffer->space != first->buffer->space)
            GP_FAIL(p, place, "`%s` differs from `%s` in its rank or its kind of memory", array->name, first->name);
        list_push(p->pool, &arrays, array);
    } while (several && gp_accept(p, ","));
    if (several)
        gp_expect(p, ")");
    *buffers = arena_array(p->pool, const group_buffer *, arrays.count);
    for (int k = 0; k < arrays.count; k++)
        (*buffers)[k] = arrays.items[k]->buffer;
    return arrays;
}

/* After `in`, or the arrays' own. A given array's is never passed. */
static ir_node *extent(group_parser *p, const given_arrays *arrays, int axis)
{
    const group_given *first = arrays->items[0];
    bool optional = axis < first->rank && (first->placement[0] || first->buffer->space != GROUP_GLOBAL);
    ir_node *found;
    if (optional && !gp_at(p, "in")) {
        found = first->placement[0] ? first->extents[axis] : ir_index(p->graph, first->buffer->extents[axis]);
    } else {
        gp_expect(p, "in");
        found = gp_index(p);
    }
    for (int k = 0; optional && first->placement[0] && k < arrays->count; k++)
        found = ir_min(p->graph, found, arrays->items[k]->extents[axis]);
    return found;
}

void gp_combine(group_parser *p)
{
    const group_buffer **buffers;
    source_place place = p->next.place;
    given_arrays arrays = destinations(p, &buffers);
    if (buffers[0]->space != GROUP_LOCAL)
        GP_FAIL(p, place, "a combine fills local arrays");
    int rank = buffers[0]->rank, outer_names = p->declared.count;
    token indices[IR_MAX_RANK];
    ir_node *extents[IR_MAX_RANK], **models = arena_array(p->pool, ir_node *, arrays.count);
    gp_expect(p, "[");
    for (int axis = 0; axis < rank; axis++) {
        if (axis > 0)
            gp_expect(p, ",");
        indices[axis] = gp_name(p);
        extents[axis] = extent(p, &arrays, axis);
    }
    gp_expect(p, "]");
    gp_expect(p, "{");

    group_statement *made = group_combine(p->b, buffers, arrays.count, extents);
    for (int axis = 0; axis < rank; axis++)
        gp_declare_variable(p, indices[axis], made->collective->indices.items[axis]);
    while (gp_accept(p, "let"))
        gp_let(p);
    if (made->body.statements.count == 0 && gp_accept(p, "where")) {
        made->condition = gp_value(p, IR_BOOL);
        gp_expect(p, ";");
    }
    for (int k = 0; k < arrays.count; k++)
        models[k] = ir_int(p->graph, buffers[k]->type, 0);
    group_end_combine(p->b, made, gp_block_rest(p, arrays.count, models));
    gp_forget(p, outer_names);
}

static ir_nodes placement(group_parser *p, const given_arrays *arrays, int rank)
{
    ir_nodes nodes = {0};
    if (arrays->items[0]->placement[0]) {
        list_each (array, *arrays)
            for (int k = 0; k <= (*array)->rank; k++)
                list_push(p->pool, &nodes, (*array)->placement[k]);
    } else if (gp_accept(p, "at")) {
        for (int k = 0; k < arrays->count * (rank + 1); k++) {
            gp_expect(p, k == 0 ? "(" : ",");
            list_push(p->pool, &nodes, gp_index(p));
        }
        gp_expect(p, ")");
    }
    return nodes;
}

void gp_gen_reduce(group_parser *p)
{
    application found = applied(p, false);
    gp_expect(p, "into");
    const group_buffer **buffers;
    source_place place = p->next.place;
    given_arrays arrays = destinations(p, &buffers);
    ir_node *bucket[IR_MAX_RANK], *extents[IR_MAX_RANK];
    group_update update = {.op = found.op,
                           .arrays = buffers,
                           .array_count = arrays.count,
                           .bucket = bucket,
                           .extents = extents,
                           .values = found.values.items};
    gp_expect(p, "[");
    for (; update.rank < OCLK_MAX_RANK && !gp_at(p, "]"); update.rank++) {
        if (update.rank > 0)
            gp_expect(p, ",");
        bucket[update.rank] = gp_index(p);
        extents[update.rank] = extent(p, &arrays, update.rank);
    }
    gp_expect(p, "]");
    if (update.rank != arrays.items[0]->rank && (arrays.items[0]->placement[0] || !gp_at(p, "at")))
        GP_FAIL(p, place, "there are %d subscripts for %d axes", update.rank, arrays.items[0]->rank);
    update.placement = placement(p, &arrays, update.rank).items;
    update.copies = gp_accept(p, "copies") ? (int)gp_constant(p, 1, p->b->kernel->group_size) : 0;
    update.gate = gp_gate(p);
    gp_expect(p, ";");
    group_gen_reduce(p->b, &update);
}

/* The parser of group IR: accesses, loops and branches. */
#include "front/group_parser.h"
#include "ir/group/collective.h"
#include "ir/group/walk.h"

enum { MAX_UNROLL = 1024 };

void gp_bind(group_parser *p, const gp_names *names, ir_node *const *results, int count)
{
    if (names->count > 0 && names->count != count)
        GP_FAIL(p, names->items[0].place, "there are %d names for %d values", names->count, count);
    for (int k = 0; k < names->count; k++) {
        /* A builder that drops a statement gives back nodes that already have names. */
        const group_block *block = p->b->block;
        const group_statement *last =
            block->statements.count ? block->statements.items[block->statements.count - 1] : NULL;
        bool is_new = last && ((k < last->results.count && last->results.items[k] == results[k]) ||
                               (last->kind == GROUP_LOAD && last->access.value == results[k]));
        (is_new ? gp_declare_variable : gp_declare_value)(p, names->items[k], results[k]);
    }
}

ir_node *gp_gate(group_parser *p)
{
    return gp_accept(p, "if") ? gp_value(p, IR_BOOL) : ir_bool(p->graph, true);
}

/* An element of a given array becomes one of its buffer, under a gate. */
static void flatten(ir_graph *g, const group_given *array, group_access *access)
{
    ir_node *address = array->placement[0];
    for (int axis = 0; axis < array->rank; axis++) {
        ir_node *subscript = access->subscripts[axis];
        access->gate = ir_and(g, access->gate, ir_le(g, ir_index(g, 0), subscript));
        access->gate = ir_and(g, access->gate, ir_lt(g, subscript, array->extents[axis]));
        address = ir_add(g, address, ir_mul(g, subscript, array->placement[axis + 1]));
    }
    access->subscripts[0] = address;
}

static group_access element(group_parser *p, bool writes)
{
    source_place place = p->next.place;
    const group_given *array = &gp_array(p)->is;
    if (writes && !array->writable)
        GP_FAIL(p, place, "`%s` is read-only: mark it `out` or `inout`", array->name);
    group_access access = {.buffer = array->buffer, .gate = ir_bool(p->graph, true)};
    gp_expect(p, "[");
    for (int axis = 0; axis < array->rank; axis++) {
        if (axis > 0)
            gp_expect(p, ",");
        access.subscripts[axis] = gp_index(p);
    }
    gp_expect(p, "]");
    if (array->placement[0])
        flatten(p->graph, array, &access);
    return access;
}

static void finish_access(group_parser *p, group_access *access)
{
    access->aligned = !p->host && gp_accept(p, "aligned");
    access->is_async = !p->host && gp_accept(p, "async");
    if (!p->host && gp_accept(p, "dealt"))
        access->ldmatrix = gp_accept(p, "turned") ? GROUP_LDMATRIX_TRANSPOSED : GROUP_LDMATRIX;
    ir_node *gate = gp_gate(p);
    access->gate = ir_and(p->graph, access->gate, gate);
    gp_expect(p, ";");
}

/* The builders do not know of `aligned`, `async`, `shift` and `ldmatrix`, and may add no statement. */
static void keep_alignment(group_parser *p, const group_access *access, int count_before)
{
    if (p->b->block->statements.count == count_before)
        return;
    group_access *added = &p->b->block->statements.items[count_before]->access;
    added->aligned = access->aligned;
    added->is_async = access->is_async;
    added->shift = access->shift;
    added->ldmatrix = access->ldmatrix;
}

static void load(group_parser *p, const gp_names *names)
{
    int lanes = 1, count_before = p->b->block->statements.count;
    if (!p->host && gp_accept(p, "<")) {
        lanes = (int)gp_constant(p, 2, IR_MAX_LANES);
        gp_expect(p, ">");
    }
    group_access access = element(p, false);
    access.shift = !p->host && gp_accept(p, "shift") ? gp_index(p) : NULL;
    finish_access(p, &access);
    if (lanes == 1) {
        access.value = group_load(p->b, access.buffer, access.subscripts, access.gate);
        keep_alignment(p, &access, count_before);
    } else {
        group_statement *statement = group_new_statement(p->b, GROUP_LOAD);
        access.value = ir_var(p->graph, access.buffer->name, access.buffer->type, lanes);
        statement->access = access;
        group_append(p->b, statement);
    }
    gp_bind(p, names, &access.value, 1);
}

static void store(group_parser *p)
{
    int count_before = p->b->block->statements.count;
    group_access access = element(p, true);
    gp_expect(p, "=");
    access.value = gp_value(p, access.buffer->type);
    /* Consecutive elements from scalar subscripts would pass the bounds that were tested, and a stage's runs. */
    bool spread = access.gate->lanes != 1;
    for (int axis = 0; axis < access.buffer->rank; axis++)
        spread |= access.subscripts[axis] && access.subscripts[axis]->lanes != 1;
    if (p->host && access.value->lanes != 1 && !spread)
        GP_FAIL(p, p->blame, "a vector needs a vector subscript, such as `i + stepvector`");
    finish_access(p, &access);
    if (p->host && access.gate->lanes != 1 && access.buffer->rank > 0)
        access.subscripts[0] = ir_splat(p->graph, access.subscripts[0], access.gate->lanes);
    group_store(p->b, access.buffer, access.subscripts, access.gate, access.value);
    keep_alignment(p, &access, count_before);
}

static void prefetch(group_parser *p)
{
    group_access access = element(p, false);
    group_append(p->b, group_new_access(p->b, GROUP_PREFETCH, access.buffer, access.subscripts, gp_gate(p)));
    gp_expect(p, ";");
}

static ir_op atomic_operation(group_parser *p)
{
    static const ir_op known[] = {IR_ADD, IR_MIN, IR_MAX, IR_AND, IR_OR, IR_XOR};
    for (int k = 0; k < COUNT_OF(known); k++)
        if (gp_accept(p, ir_op_name(known[k])))
            return known[k];
    gp_expected(p, "`add`, `min`, `max`, `and`, `or` or `xor`");
}

static void atomic(group_parser *p, const gp_names *names, ir_op op)
{
    group_access access = element(p, true);
    ir_node *values[2];
    for (int k = 0; k < (op == GROUP_COMPARE_SWAP ? 2 : 1); k++) {
        gp_expect(p, ",");
        values[k] = gp_value(p, access.buffer->type);
    }
    finish_access(p, &access);
    ir_node *old = op == GROUP_COMPARE_SWAP
                       ? group_compare_swap(p->b, access.buffer, access.subscripts, access.gate, values[0], values[1])
                       : group_atomic(p->b, op, access.buffer, access.subscripts, access.gate, values[0]);
    gp_bind(p, names, &old, 1);
}

ir_node **gp_block_rest(group_parser *p, int count, ir_node *const *models)
{
    gp_descend(p);
    while (!gp_at(p, "}") && !gp_at(p, "yield"))
        gp_statement(p);
    ir_node **yields = arena_array(p->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        gp_expect(p, k == 0 ? "yield" : ",");
        yields[k] = gp_value(p, models ? models[k]->type : IR_NO_TYPE);
    }
    if (count > 0)
        gp_expect(p, ";");
    gp_expect(p, "}");
    p->depth--;
    return yields;
}

static ir_nodes initial_states(group_parser *p, gp_names *states)
{
    ir_nodes initial = {0};
    for (bool more = gp_accept(p, "with"); more; more = gp_accept(p, ",")) {
        list_push(p->pool, states, gp_name(p));
        gp_expect(p, "=");
        list_push(p->pool, &initial, gp_value(p, IR_NO_TYPE));
    }
    return initial;
}

static void loop(group_parser *p, const gp_names *names)
{
    int outer_names = p->declared.count;
    token index = gp_name(p);
    gp_expect(p, "in");
    ir_node *lo = ir_index(p->graph, 0), *hi = gp_index(p);
    if (gp_accept(p, "..")) {
        lo = hi;
        hi = gp_index(p);
    }
    int64_t step = gp_accept(p, "by") ? gp_constant(p, 1, INT32_MAX) : 1;
    int unroll = gp_accept(p, "unroll") ? (int)gp_constant(p, 1, MAX_UNROLL) : 0;
    gp_names states = {0};
    ir_nodes initial = initial_states(p, &states);
    gp_expect(p, "{");

    group_statement *made = group_loop(p->b, index.text, lo, hi, step, initial.items, initial.count);
    made->unroll = unroll;
    gp_declare_value(p, index, made->range.index);
    for (int k = 0; k < states.count; k++)
        gp_declare_variable(p, states.items[k], made->states.items[k]);
    while (gp_accept(p, "let"))
        gp_let(p);
    if (made->body.statements.count == 0 && gp_accept(p, "while")) {
        made->condition = gp_value(p, IR_BOOL);
        gp_expect(p, ";");
    }
    ir_node **results = group_end_loop(p->b, made, gp_block_rest(p, initial.count, initial.items));
    gp_forget(p, outer_names);
    gp_bind(p, names, results, initial.count);
}

static void branch(group_parser *p, const gp_names *names)
{
    int outer_names = p->declared.count;
    group_statement *made = group_if(p->b, gp_value(p, IR_BOOL));
    gp_expect(p, "{");
    ir_node **first = gp_block_rest(p, names->count, NULL), **second = NULL;
    gp_forget(p, outer_names);
    group_else(p->b, made, first, names->count);
    if (names->count > 0 || gp_at(p, "else")) {
        gp_expect(p, "else");
        gp_expect(p, "{");
        second = gp_block_rest(p, names->count, first);
        gp_forget(p, outer_names);
    }
    gp_bind(p, names, group_end_if(p->b, made, second), names->count);
}

static bool statement_with_results(group_parser *p, const gp_names *names)
{
    if (gp_accept(p, "load"))
        load(p, names);
    else if (gp_accept(p, "for"))
        loop(p, names);
    else if (gp_accept(p, "if"))
        branch(p, names);
    else if (gp_accept(p, "atomic"))
        atomic(p, names, atomic_operation(p));
    else if (gp_accept(p, "compare_swap"))
        atomic(p, names, GROUP_COMPARE_SWAP);
    else if (gp_accept(p, "group_reduce"))
        gp_fold(p, names, false);
    else if (gp_accept(p, "group_scan"))
        gp_fold(p, names, true);
    else if (gp_accept(p, "matrix_multiply"))
        gp_matrix(p, names);
    else if (!p->host && gp_accept(p, "mma"))
        gp_mma(p, names);
    else
        return false;
    return true;
}

void gp_let(group_parser *p)
{
    gp_names names = {0};
    bool several = gp_accept(p, "(");
    p->b->line = p->next.place.line;
    do
        list_push(p->pool, &names, gp_name(p));
    while (several && gp_accept(p, ","));
    if (several)
        gp_expect(p, ")");
    gp_expect(p, "=");
    if (statement_with_results(p, &names))
        return;
    ir_node *value = gp_value(p, IR_NO_TYPE);
    gp_expect(p, ";");
    if (names.count != 1)
        GP_FAIL(p, names.items[0].place, "there are %d names for one value", names.count);
    gp_declare_value(p, names.items[0], value);
}

void gp_statement(group_parser *p)
{
    p->blame = p->next.place;
    p->b->line = p->next.place.line;
    if (gp_accept(p, "let")) {
        gp_let(p);
    } else if (gp_accept(p, "store")) {
        store(p);
    } else if (gp_accept(p, "prefetch")) {
        prefetch(p);
    } else if (!p->host && gp_accept(p, "await")) {
        group_await(p->b, (int)gp_constant(p, 0, INT8_MAX));
        gp_expect(p, ";");
    } else if (gp_accept(p, "barrier")) {
        group_barrier(p->b);
        gp_expect(p, ";");
    } else if (gp_accept(p, "combine")) {
        gp_combine(p);
    } else if (gp_accept(p, "group_gen_reduce")) {
        gp_gen_reduce(p);
    } else if (!statement_with_results(p, &(gp_names){0})) {
        gp_expected(p, "a statement");
    }
}

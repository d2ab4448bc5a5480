/* Array IR for people. A value that is used more than once is written once, as `%1 = ...` after the first statement
 * that uses it, so the text is linear in the kernel. A variable whose name is taken gets a number: `k#2`. */
#include "ir/array/kernel.h"
#include "ir/value/op.h"
#include "ir/value/walk.h"

#include <stdlib.h>
#include <string.h>

enum { LOOSEST = 0, CHOICE = 1, LOGICAL_OR = 2, LOGICAL_AND = 3, SUM = 10, PRODUCT = 11, TIGHTEST = 13 };
enum { MAX_NAMES_TRACKED = 256 };

typedef struct node_notes {
    int uses;
    const char *name; /* of a variable, or the label of a shared value */
} node_notes;

typedef struct printer {
    text *out;
    arena *pool;
    ir_map notes;
    int labels, renamed;
    LIST(const char *) names; /* of the variables so far in this statement */
    ir_nodes shared;          /* labelled, and still to be written */
    LIST(const ir_operator *) operators;
} printer;

static node_notes *notes_of(printer *p, const ir_node *node)
{
    node_notes *notes = ir_map_get(&p->notes, node);
    if (!notes) {
        notes = arena_new(p->pool, node_notes);
        ir_map_put(&p->notes, node, notes);
    }
    return notes;
}

static void count_operator(printer *p, const ir_operator *op);

static void count_uses(printer *p, const ir_node *node)
{
    if (!node || notes_of(p, node)->uses++)
        return;
    for (int k = 0; k < node->arg_count; k++)
        count_uses(p, node->args[k]);
    if (node->op == IR_FOLD)
        count_operator(p, node->ref);
}

static void count_operator(printer *p, const ir_operator *op)
{
    for (int k = 0; op && k < op->count; k++)
        count_uses(p, op->results[k]);
}

static void count_statements(printer *p, const ir_statements *statements)
{
    list_each (item, *statements) {
        list_each (range, (*item)->ranges) {
            count_uses(p, range->lo);
            count_uses(p, range->hi);
        }
        count_uses(p, (*item)->condition);
        count_operator(p, (*item)->update);
        list_each (store, (*item)->stores) {
            count_uses(p, store->value);
            for (int axis = 0; axis < IR_MAX_RANK; axis++)
                count_uses(p, store->subscripts[axis]);
        }
        count_statements(p, &(*item)->body);
    }
}

static const char *variable_name(printer *p, const ir_node *variable)
{
    node_notes *notes = notes_of(p, variable);
    if (notes->name)
        return notes->name;
    bool is_taken = p->names.count >= MAX_NAMES_TRACKED;
    list_each (name, p->names)
        is_taken |= strcmp(*name, variable->name) == 0;
    if (!is_taken)
        list_push(p->pool, &p->names, variable->name);
    notes->name = is_taken ? arena_format(p->pool, "%s#%d", variable->name, ++p->renamed + 1) : variable->name;
    return notes->name;
}

static void print_node(printer *p, const ir_node *node, int context);

static void print_list(printer *p, const char *open, ir_node *const *nodes, int count, const char *close)
{
    text_add(p->out, open);
    for (int k = 0; k < count; k++) {
        text_add(p->out, k ? ", " : "");
        print_node(p, nodes[k], LOOSEST);
    }
    text_add(p->out, close);
}

static void print_tuple(printer *p, const char *before, ir_node *const *nodes, int count)
{
    text_add(p->out, before);
    print_list(p, count == 1 ? "" : "(", nodes, count, count == 1 ? "" : ")");
}

static void print_ranges(printer *p, const char *before, const ir_range *ranges, int count)
{
    for (int k = 0; k < count; k++) {
        text_format(p->out, "%s%s in ", k ? ", " : before, variable_name(p, ranges[k].index));
        if (!ir_is_int(ranges[k].lo, 0))
            print_list(p, "", &ranges[k].lo, 1, "..");
        print_node(p, ranges[k].hi, LOOSEST);
    }
}

static void print_condition(printer *p, const char *keyword, ir_node *condition)
{
    if (condition && !ir_is_true(condition))
        print_tuple(p, keyword, &condition, 1);
}

/* An operator that its name does not explain is written out after the statement. */
static void print_operator_name(printer *p, const ir_operator *op)
{
    bool is_simple = true;
    for (int k = 0; k < op->count; k++) {
        const ir_node *result = op->results[k];
        is_simple &= result->arg_count == 2 && result->args[0] == op->left[k] && result->args[1] == op->right[k] &&
                     result->op == op->results[0]->op;
    }
    if (!is_simple)
        list_push(p->pool, &p->operators, op);
    ir_op join = op->results[0]->op;
    text_add(p->out, !is_simple ? op->name : join == IR_ADD ? "sum" : join == IR_MUL ? "prod" : ir_op_name(join));
}

static void print_fold(printer *p, const ir_node *node)
{
    ir_fold fold = ir_fold_of(p->pool, node);
    print_operator_name(p, fold.op);
    print_tuple(p, "(", fold.values, fold.op->count);
    print_ranges(p, " for ", fold.ranges.items, fold.ranges.count);
    print_condition(p, " if ", fold.condition);
    text_add(p->out, ")");
}

static void print_loop(printer *p, const ir_node *node)
{
    ir_loop loop = ir_loop_of(node);
    print_tuple(p, "loop(", loop.states, loop.count);
    print_tuple(p, " = ", loop.initial, loop.count);
    print_ranges(p, "; ", &loop.range, 1);
    print_condition(p, " while ", loop.condition);
    print_tuple(p, "; ", loop.next, loop.count);
    text_add(p->out, ")");
}

static const char *symbol_of(const ir_node *node, int *precedence)
{
    *precedence = node->op == IR_SELECT           ? CHOICE
                  : node->op == IR_LINEAR         ? SUM
                  : ir_op_about(node->op)->symbol ? ir_op_about(node->op)->precedence
                                                  : TIGHTEST;
    if (node->type != IR_BOOL || (node->op != IR_AND && node->op != IR_OR))
        return node->type == IR_BOOL && node->op == IR_NOT ? "!" : ir_op_about(node->op)->symbol;
    *precedence = node->op == IR_AND ? LOGICAL_AND : LOGICAL_OR;
    return node->op == IR_AND ? "&&" : "||";
}

static void print_named(printer *p, const ir_node *node)
{
    if (node->op == IR_READ) {
        text_add(p->out, ((const ir_array *)node->ref)->name);
        print_list(p, "[", node->args, node->arg_count, "]");
    } else if (node->op == IR_PART) {
        const ir_node *whole = node->args[0];
        print_node(p, whole, TIGHTEST);
        if (whole->op == IR_FOLD ? ((const ir_operator *)whole->ref)->count > 1 : ir_loop_of(whole).count > 1)
            text_format(p->out, ".%d", (int)node->value.i);
    } else if (node->op == IR_FOLD) {
        print_fold(p, node);
    } else if (node->op == IR_LOOP) {
        print_loop(p, node);
    } else {
        text_add(p->out, node->op == IR_CAST ? ir_type_name(node->type) : ir_op_name(node->op));
        if (node->op == IR_BITCAST)
            text_format(p->out, "<%s>", ir_type_name(node->type));
        print_list(p, "(", node->args, node->arg_count, ")");
    }
}

/* Only steps have these. The terms that are added come first. */
static void print_linear(printer *p, const ir_node *node)
{
    const char *plus = "", *minus = "-";
    for (int at = 0; at < 2 * node->arg_count; at++) {
        int64_t factor = node->factors[at % node->arg_count];
        if ((factor < 0) != (at >= node->arg_count))
            continue;
        text_add(p->out, factor < 0 ? minus : plus);
        if (llabs(factor) != 1)
            text_format(p->out, "%lld * ", llabs(factor));
        print_node(p, node->args[at % node->arg_count], PRODUCT);
        plus = " + ";
        minus = " - ";
    }
    if (node->value.i)
        text_format(p->out, "%s%llu", node->value.i < 0 ? minus : plus,
                    (unsigned long long)(node->value.i < 0 ? -node->value.u : node->value.u));
}

static void print_in_full(printer *p, const ir_node *node, int context)
{
    int precedence;
    const char *symbol = symbol_of(node, &precedence);
    text_add(p->out, precedence < context ? "(" : "");
    if (node->op == IR_SELECT) {
        for (int k = 0; k < 3; k++) {
            text_add(p->out, k == 1 ? " ? " : k == 2 ? " : " : "");
            print_node(p, node->args[k], k == 2 ? CHOICE : CHOICE + 1);
        }
    } else if (node->op == IR_LINEAR) {
        print_linear(p, node);
    } else if (symbol) {
        if (node->arg_count == 2)
            print_node(p, node->args[0], precedence);
        text_format(p->out, node->arg_count == 2 ? " %s " : "%s", symbol);
        print_node(p, node->args[node->arg_count - 1], precedence + 1);
    } else {
        print_named(p, node);
    }
    text_add(p->out, precedence < context ? ")" : "");
}

/* Such as `x[i, j]` or `i + 1`, which read better where they stand. */
static bool is_short(const ir_node *node)
{
    for (int k = 0; k < node->arg_count; k++)
        if (node->args[k]->op != IR_VAR && node->args[k]->op != IR_CONST)
            return false;
    return node->op != IR_FOLD && node->op != IR_LOOP;
}

static void print_node(printer *p, const ir_node *node, int context)
{
    node_notes *notes = notes_of(p, node);
    if (node->op == IR_CONST) {
        ir_describe(p->out, node);
    } else if (node->op == IR_VAR) {
        text_add(p->out, variable_name(p, node));
    } else if (notes->uses < 2 || node->op == IR_PART || is_short(node)) {
        /* A part is written as its fold or loop, which therefore has all of its uses. */
        if (node->op == IR_PART && notes->uses > 1)
            notes_of(p, node->args[0])->uses++;
        print_in_full(p, node, context);
    } else {
        if (!notes->name) {
            notes->name = arena_format(p->pool, "%%%d", ++p->labels);
            list_push(p->pool, &p->shared, (ir_node *)node);
        }
        text_add(p->out, notes->name);
    }
}

static void print_operator(printer *p, const ir_operator *op)
{
    for (int k = 0; k < op->count; k++) {
        notes_of(p, op->left[k])->name = arena_format(p->pool, "left%d", k);
        notes_of(p, op->right[k])->name = arena_format(p->pool, "right%d", k);
    }
    text_format(p->out, "%sop %s", op->commutative ? "commutative " : "", op->name);
    print_list(p, "(", op->left, op->count, "; ");
    print_list(p, "", op->right, op->count, ")");
    print_tuple(p, " neutral ", op->neutral, op->count);
    print_tuple(p, " = ", op->results, op->count);
}

/* Ends a line, and writes what it referred to. */
static void end_line(printer *p, const char *ending, int indent)
{
    text_format(p->out, "%s\n", ending);
    for (int values = 0, operators = 0; values < p->shared.count || operators < p->operators.count;) {
        text_format(p->out, "%*swhere ", indent + 4, "");
        if (values < p->shared.count) {
            const ir_node *node = p->shared.items[values++];
            text_format(p->out, "%s = ", notes_of(p, node)->name);
            print_in_full(p, node, LOOSEST);
        } else {
            print_operator(p, p->operators.items[operators++]);
        }
        text_add(p->out, "\n");
    }
    p->shared.count = p->operators.count = 0;
}

static void print_array(printer *p, const ir_array *array)
{
    static const char *const marks[] = {[IR_ROLE_IN] = "",
                                        [IR_ROLE_OUT] = "out ",
                                        [IR_ROLE_INOUT] = "inout ",
                                        [IR_ROLE_LET] = "let ",
                                        [IR_ROLE_VAR] = "var "};
    text_format(p->out, "%s%s: %s", marks[array->role], array->name, ir_type_name(array->type));
    print_list(p, "[", array->extents, array->rank, "]");
}

static void print_assignment(printer *p, const ir_statement *statement)
{
    int count = statement->stores.count;
    ir_node **values = arena_array(p->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        const ir_store *store = &statement->stores.items[k];
        text_format(p->out, "%s%s", k ? ", " : count > 1 ? "(" : "", store->array ? store->array->name : "_");
        if (store->array)
            print_list(p, "[", store->subscripts, store->array->rank, "]");
        values[k] = store->value;
    }
    text_add(p->out, count > 1 ? ") " : " ");
    if (statement->update)
        print_operator_name(p, statement->update);
    print_tuple(p, "= ", values, count);
    print_ranges(p, " for ", statement->ranges.items, statement->ranges.count);
    print_condition(p, " if ", statement->condition);
}

static void print_statements(printer *p, const ir_statements *statements, int indent)
{
    int outer_names = p->names.count;
    list_each (item, *statements) {
        const ir_statement *statement = *item;
        p->names.count = outer_names;
        p->renamed = 0;
        list_each (store, statement->stores) {
            if (store->array && store->array->role == (statement->kind == IR_FILL ? IR_ROLE_VAR : IR_ROLE_LET)) {
                text_format(p->out, "%*s", indent, "");
                print_array(p, store->array);
                end_line(p, ";", indent);
            }
        }
        text_format(p->out, "%*s", indent, "");
        if (statement->kind == IR_REPEAT) {
            print_ranges(p, "repeat ", statement->ranges.items, 1);
            print_ranges(p, " for ", statement->ranges.items + 1, statement->ranges.count - 1); /* only in steps */
            if (statement->flags)
                text_format(p->out, " while any of %s", statement->flags->name);
            end_line(p, " {", indent);
            print_statements(p, &statement->body, indent + 4);
            text_format(p->out, "%*s}\n", indent, "");
            continue;
        }
        if (statement->kind == IR_FILL) {
            text_format(p->out, "fill %s", statement->stores.items[0].array->name);
            print_tuple(p, " = ", &statement->stores.items[0].value, 1);
        } else {
            print_assignment(p, statement);
        }
        end_line(p, ";", indent);
    }
}

void ir_statements_print(text *out, const ir_statements *statements)
{
    printer p = {.out = out, .pool = out->pool, .notes = {.pool = out->pool}};
    count_statements(&p, statements);
    print_statements(&p, statements, 0);
}

void ir_kernel_print(text *out, const ir_kernel *kernel)
{
    printer p = {.out = out, .pool = out->pool, .notes = {.pool = out->pool}};
    list_each (array, kernel->arrays)
        for (int axis = 0; axis < (*array)->rank; axis++)
            count_uses(&p, (*array)->extents[axis]);
    count_statements(&p, &kernel->body);

    text_format(out, "kernel %s(", kernel->name);
    list_each (parameter, kernel->parameters) {
        text_add(out, parameter == kernel->parameters.items ? "" : ", ");
        if (parameter->array) {
            print_array(&p, parameter->array);
            continue;
        }
        text_format(out, "%s: %s", parameter->name, ir_type_name(parameter->type));
        if (parameter->parts[1]) {
            notes_of(&p, parameter->parts[0])->name = arena_format(p.pool, "real(%s)", parameter->name);
            notes_of(&p, parameter->parts[1])->name = arena_format(p.pool, "imag(%s)", parameter->name);
        } else {
            variable_name(&p, parameter->parts[0]);
        }
    }
    end_line(&p, ") {", 0);
    list_each (requirement, kernel->requirements)
        text_format(out, "    require %s;\n", requirement->text);
    print_statements(&p, &kernel->body, 4);
    text_format(out, "%s}\n", kernel->group_text ? kernel->group_text : "");
}

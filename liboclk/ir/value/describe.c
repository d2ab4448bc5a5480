/* Values as infix expressions, for people. */
#include "base/number.h"
#include "ir/value/op.h"

#include <inttypes.h>

enum { MAX_NODES = 200 };
enum { LOOSEST = 0, CHOICE = 1, LOGICAL_OR = 2, LOGICAL_AND = 3, SUM = 10, PRODUCT = 11, PREFIX = 12, TIGHTEST = 13 };

typedef struct describer {
    text *out;
    int nodes_left;
} describer;

static void describe(describer *d, const ir_node *node, int context);

static void describe_constant(text *out, const ir_node *node)
{
    char digits[NUMBER_TEXT_SIZE];
    if (node->type == IR_BOOL)
        text_add(out, node->value.i ? "true" : "false");
    else if (ir_type_is_float(node->type))
        text_add(out, number_format(digits, ir_value_cast(node->type, IR_F64, node->value).f, node->type != IR_F64));
    else if (node->type == IR_U64)
        text_format(out, "%" PRIu64, node->value.u);
    else
        text_format(out, "%" PRId64, node->value.i);
}

/* Writes the sign of a term, and returns its magnitude. */
static uint64_t describe_sign(text *out, int64_t factor, bool first)
{
    text_add(out, factor < 0 ? (first ? "-" : " - ") : (first ? "" : " + "));
    return factor < 0 ? 0 - (uint64_t)factor : (uint64_t)factor;
}

static void describe_linear(describer *d, const ir_node *node)
{
    bool first = true;
    for (int negative = 0; negative < 2; negative++) {
        for (int k = 0; k < node->arg_count; k++) {
            if ((node->factors[k] < 0) != negative)
                continue;
            uint64_t magnitude = describe_sign(d->out, node->factors[k], first);
            if (magnitude != 1)
                text_format(d->out, "%" PRIu64 " * ", magnitude);
            describe(d, node->args[k], node->args[k]->op == IR_MUL ? PRODUCT : PREFIX);
            first = false;
        }
    }
    if (node->value.i) {
        uint64_t magnitude = describe_sign(d->out, node->value.i, false);
        text_format(d->out, "%" PRIu64, magnitude);
    }
}

static void describe_call(describer *d, const ir_node *node)
{
    if (node->op == IR_BITCAST)
        text_format(d->out, "bitcast<%s>(", ir_type_name(node->type));
    else
        text_format(d->out, "%s(", node->op == IR_CAST ? ir_type_name(node->type) : ir_op_name(node->op));
    for (int k = 0; k < node->arg_count; k++) {
        text_add(d->out, k ? ", " : "");
        describe(d, node->args[k], LOOSEST);
    }
    for (int l = 0; node->op == IR_SHUFFLE && l < node->lanes; l++)
        text_format(d->out, "%s%" PRId64, l ? ", " : "; ", node->factors[l]);
    if (node->op == IR_PART)
        text_format(d->out, "; %" PRId64, node->value.i);
    text_add(d->out, ")");
}

static bool is_logical(const ir_node *node)
{
    return node->type == IR_BOOL && (node->op == IR_AND || node->op == IR_OR || node->op == IR_NOT);
}

static int precedence_of(const ir_node *node)
{
    if (is_logical(node) && node->op != IR_NOT)
        return node->op == IR_AND ? LOGICAL_AND : LOGICAL_OR;
    if (node->op == IR_SELECT || node->op == IR_LINEAR)
        return node->op == IR_SELECT ? CHOICE : SUM;
    return ir_op_about(node->op)->symbol ? ir_op_about(node->op)->precedence : TIGHTEST;
}

static void describe_operator(describer *d, const ir_node *node)
{
    const char *symbol = ir_op_about(node->op)->symbol;
    int precedence = precedence_of(node);
    if (is_logical(node))
        symbol = node->op == IR_AND ? "&&" : node->op == IR_OR ? "||" : "!";
    if (node->arg_count == 2)
        describe(d, node->args[0], precedence);
    text_format(d->out, node->arg_count == 2 ? " %s " : "%s", symbol);
    describe(d, node->args[node->arg_count - 1], precedence + !is_logical(node));
}

static void describe_bare(describer *d, const ir_node *node)
{
    if (node->op == IR_CONST) {
        describe_constant(d->out, node);
    } else if (node->op == IR_VAR || node->op == IR_STEP) {
        text_add(d->out, node->op == IR_VAR ? node->name : "step");
    } else if (node->op == IR_LINEAR) {
        describe_linear(d, node);
    } else if (node->op == IR_SELECT) {
        describe(d, node->args[0], CHOICE + 1);
        text_add(d->out, " ? ");
        describe(d, node->args[1], CHOICE + 1);
        text_add(d->out, " : ");
        describe(d, node->args[2], CHOICE);
    } else if (ir_op_about(node->op)->symbol) {
        describe_operator(d, node);
    } else {
        describe_call(d, node);
    }
}

static void describe(describer *d, const ir_node *node, int context)
{
    bool bracketed = precedence_of(node) < context;
    if (d->nodes_left-- <= 0) {
        text_add(d->out, "...");
        return;
    }
    text_add(d->out, bracketed ? "(" : "");
    describe_bare(d, node);
    text_add(d->out, bracketed ? ")" : "");
}

void ir_describe(text *out, const ir_node *node)
{
    describe(&(describer){out, MAX_NODES}, node, LOOSEST);
}

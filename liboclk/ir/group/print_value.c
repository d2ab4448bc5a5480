/* Names and pure values of printed group IR. A long value that is shared gets a `let`. */
#include "base/number.h"
#include "ir/group/printer.h"
#include "ir/value/op.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 40, LONGEST_SHARED = 24, LONGEST_INLINE = 90 };
enum { LOOSEST = 0, CHOICE = 1, LOGICAL_OR = 2, LOGICAL_AND = 3, SUM = 10, PRODUCT = 11, PREFIX = 12, TIGHTEST = 13 };

typedef struct printed {
    const char *text;
    int precedence;
    const printed_block *block; /* within which its names mean something; NULL for everywhere */
} printed;

static bool is_syntax(const char *name, arena *pool)
{
    static const char words[] =
        " kernel fn op commutative neutral out inout let var repeat require return for in if while"
        " const else import step loop load atomic compare_swap group_reduce group_scan true"
        " false inf nan stepvector lane ceildiv split_space index _ ";
    for (ir_op op = 0; op < IR_OP_COUNT; op++)
        if (strcmp(name, ir_op_name(op)) == 0 && op >= IR_NEG && op <= IR_SHUFFLE && !ir_op_about(op)->symbol)
            return true;
    return strstr(words, arena_format(pool, " %s ", name)) || ir_type_named(name, strlen(name)) != IR_NO_TYPE;
}

const char *printer_new_name(group_printer *p, const char *hint)
{
    bool has_start = hint && *hint && !strchr("0123456789", *hint);
    char *stem = arena_format(p->pool, "%s%.*s", has_start ? "" : "v", LONGEST_NAME, hint ? hint : "");
    for (char *c = stem; *c; c++)
        if (!((*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || (*c >= '0' && *c <= '9')))
            *c = '_';
    int *count = names_get(&p->taken, stem);
    if (!count) {
        names_put(&p->taken, stem, count = arena_new(p->pool, int));
        if (!is_syntax(stem, p->pool))
            return stem;
    }
    const char *name;
    do
        name = arena_format(p->pool, "%s_%d", stem, ++*count);
    while (names_get(&p->taken, name));
    names_put(&p->taken, name, arena_new(p->pool, int));
    return name;
}

static printed remember(group_printer *p, const ir_node *node, printed value)
{
    ir_map_put(&p->printed, node, arena_copy(p->pool, &value, 1, sizeof value));
    return value;
}

void printer_name_as(group_printer *p, const ir_node *variable, const char *name)
{
    remember(p, variable, (printed){name, TIGHTEST, NULL});
}

void printer_count_use(ir_node **node, void *printer)
{
    group_printer *p = printer;
    bool met = ir_map_get(&p->met, *node);
    ir_map_put(met ? &p->shared : &p->met, *node, *node);
    for (int k = 0; !met && k < (*node)->arg_count; k++)
        printer_count_use(&(*node)->args[k], p);
}

void printer_indent(group_printer *p)
{
    text_format(p->out, "%*s", 4 * p->block->depth, "");
}

void printer_line(group_printer *p, const char *line)
{
    printer_indent(p);
    text_format(p->out, "%s\n", line);
}

static const char *number(group_printer *p, const ir_node *node)
{
    char digits[NUMBER_TEXT_SIZE];
    if (node->type == IR_BOOL)
        return node->value.i ? "true" : "false";
    if (!ir_type_is_float(node->type))
        return node->type == IR_U64 ? arena_format(p->pool, "%" PRIu64, node->value.u)
                                    : arena_format(p->pool, "%" PRId64, node->value.i);
    double value = ir_value_cast(node->type, IR_F64, node->value).f;
    uint64_t bits = ir_value_bits(node->type, node->value);
    if (isnan(value) && bits != ir_value_bits(node->type, ir_value_cast(IR_F64, node->type, (ir_value){.f = NAN})))
        return arena_format(p->pool, "bitcast<%s>(u%d(0x%" PRIx64 "))", ir_type_name(node->type),
                            8 * ir_type_bytes(node->type), bits);
    return arena_format(p->pool, "%s", number_format(digits, value, node->type == IR_F32));
}

static printed value_of(group_printer *p, ir_node *node);

static const char *operand(group_printer *p, ir_node *node, int precedence, bool typed_by_context)
{
    printed value =
        node->op == IR_CONST && typed_by_context ? (printed){number(p, node), PREFIX, NULL} : value_of(p, node);
    return value.precedence < precedence ? arena_format(p->pool, "(%s)", value.text) : value.text;
}

/* Whether an operand from `first` on shows the type of the constants among them. */
static bool shows_type(const ir_node *node, int first)
{
    for (int k = first; k < node->arg_count; k++)
        if (node->args[k]->op != IR_CONST)
            return true;
    return false;
}

static void add_term(text *sum, int64_t factor, const char *term)
{
    bool subtracts = factor < 0 && factor != INT64_MIN;
    text_add(sum, sum->length > 0 ? (subtracts ? " - " : " + ") : subtracts ? "-" : "");
    if (!term || (factor != 1 && factor != -1))
        text_format(sum, "%" PRId64 "%s", subtracts ? -factor : factor, term ? " * " : "");
    text_add(sum, term ? term : "");
}

static printed linear(group_printer *p, const ir_node *node)
{
    text sum = {.pool = p->pool};
    for (int negative = 0; negative < 2; negative++)
        for (int k = 0; k < node->arg_count; k++)
            if ((node->factors[k] < 0) == negative)
                add_term(&sum, node->factors[k],
                         operand(p, node->args[k], node->args[k]->op == IR_MUL ? PRODUCT : PREFIX, false));
    if (node->value.i != 0)
        add_term(&sum, node->value.i, NULL);
    return (printed){text_string(&sum), SUM, NULL};
}

static printed operation(group_printer *p, const ir_node *node)
{
    const char *symbol = ir_op_about(node->op)->symbol;
    int precedence = ir_op_about(node->op)->precedence;
    if (node->arg_count == 1)
        return (printed){arena_format(p->pool, "%s%s", node->type == IR_BOOL ? "!" : symbol,
                                      operand(p, node->args[0], TIGHTEST, false)),
                         PREFIX, NULL};
    if (node->type == IR_BOOL && (node->op == IR_AND || node->op == IR_OR)) {
        symbol = node->op == IR_AND ? "&&" : "||";
        precedence = node->op == IR_AND ? LOGICAL_AND : LOGICAL_OR;
    }
    const char *left = operand(p, node->args[0], precedence, shows_type(node, 0));
    const char *right = operand(p, node->args[1], precedence + 1, shows_type(node, 0));
    return (printed){arena_format(p->pool, "%s %s %s", left, symbol, right), precedence, NULL};
}

static printed choice(group_printer *p, const ir_node *node)
{
    const char *condition = operand(p, node->args[0], CHOICE + 1, false);
    const char *if_true = operand(p, node->args[1], CHOICE + 1, shows_type(node, 1));
    const char *if_false = operand(p, node->args[2], CHOICE, shows_type(node, 1));
    return (printed){arena_format(p->pool, "%s ? %s : %s", condition, if_true, if_false), CHOICE, NULL};
}

static printed call(group_printer *p, const ir_node *node)
{
    text out = {.pool = p->pool};
    bool extracts = node->op == IR_SHUFFLE && node->lanes == 1;
    if (node->op == IR_BITCAST)
        text_format(&out, "bitcast<%s>(", ir_type_name(node->type));
    else
        text_format(&out, "%s(",
                    node->op == IR_CAST ? ir_type_name(node->type)
                    : extracts          ? "lane"
                                        : ir_op_name(node->op));
    for (int k = 0; k < node->arg_count; k++)
        text_format(&out, "%s%s", k > 0 ? ", " : "", operand(p, node->args[k], LOOSEST, shows_type(node, 0)));
    for (int lane = 0; node->op == IR_SHUFFLE && lane < node->lanes; lane++)
        text_format(&out, "%s%" PRId64, lane > 0 || extracts ? ", " : "; ", node->factors[lane]);
    if (node->op == IR_SPLAT && node->lanes != IR_OPEN_LANES)
        text_format(&out, ", %d", node->lanes);
    text_add(&out, ")");
    return (printed){text_string(&out), TIGHTEST, NULL};
}

static printed leaf(group_printer *p, const ir_node *node)
{
    const char *type = ir_type_name(node->type);
    if (node->op == IR_VAR)
        return (printed){printer_new_name(p, node->name), TIGHTEST, NULL};
    if (node->op == IR_STEP)
        return (printed){arena_format(p->pool, "stepvector%s%s",
                                      node->type == IR_INDEX ? "" : arena_format(p->pool, "<%s>", type),
                                      node->lanes == IR_OPEN_LANES ? "" : arena_format(p->pool, "(%d)", node->lanes)),
                         TIGHTEST, NULL};
    if (node->type == IR_INDEX || node->type == IR_F32 || node->type == IR_BOOL)
        return (printed){number(p, node), PREFIX, NULL};
    return (printed){arena_format(p->pool, "%s(%s)", type, number(p, node)), TIGHTEST, NULL};
}

static printed value_of(group_printer *p, ir_node *node)
{
    const printed *known = ir_map_get(&p->printed, node);
    if (known && !(known->block && known->block->closed))
        return *known;
    if (node->op <= IR_STEP)
        return remember(p, node, leaf(p, node));
    printed value = node->op == IR_LINEAR           ? linear(p, node)
                    : node->op == IR_SELECT         ? choice(p, node)
                    : ir_op_about(node->op)->symbol ? operation(p, node)
                                                    : call(p, node);
    if (strlen(value.text) > (ir_map_get(&p->shared, node) ? LONGEST_SHARED : LONGEST_INLINE)) {
        const char *name = printer_new_name(p, "t");
        printer_line(p, arena_format(p->pool, "let %s = %s;", name, value.text));
        value = (printed){name, TIGHTEST, NULL};
    }
    value.block = p->block;
    return remember(p, node, value);
}

const char *printer_value(group_printer *p, ir_node *node)
{
    return operand(p, node, LOOSEST, false);
}

const char *printer_expected(group_printer *p, ir_node *node)
{
    return operand(p, node, LOOSEST, true);
}

const char *printer_values(group_printer *p, ir_node *const *nodes, int count)
{
    text list = {.pool = p->pool};
    for (int k = 0; k < count; k++)
        text_format(&list, "%s%s", k > 0 ? ", " : "", printer_value(p, nodes[k]));
    return text_string(&list);
}

/* The parser of group IR: pure values. Nothing converts unasked, but a bare number takes the type that it meets. */
#include "base/number.h"
#include "front/group_parser.h"
#include "ir/group/collective.h"
#include "ir/value/op.h"

#include <inttypes.h>
#include <string.h>

enum { LOGICAL_OR = 2, LOGICAL_AND = 3 };

/* A node, or a number that has no type yet. */
typedef struct parsed {
    ir_node *node;
    token number;
    bool negative;
} parsed;

typedef LIST(parsed) parsed_list;

static parsed expression(group_parser *p);

static bool is_float(const parsed *value, uint64_t *integer, size_t *length)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a value with no node always has a number
    *length = strlen(value->number.text);
    return value->number.kind == TOKEN_NAME || lex_number_is_float(value->number.text, integer, length);
}

static ir_node *integer_as(group_parser *p, const parsed *value, uint64_t size, ir_type type)
{
    ir_value bits = {.u = value->negative ? 0 - size : size};
    bool negative = value->negative && size > 0;
    ir_value converted = ir_value_cast(negative ? IR_I64 : IR_U64, type, bits);
    bool keeps_sign = negative ? ir_type_is_signed(type) && bits.i < 0 : type == IR_U64 || bits.i >= 0;
    if (ir_type_is_float(type) ? negative && bits.i >= 0 : converted.u != bits.u || !keeps_sign)
        GP_FAIL(p, value->number.place, "%s%" PRIu64 " does not fit in %s", negative ? "-" : "", size,
                ir_type_name(type));
    return ir_const(p->graph, type, converted);
}

static ir_node *settle(group_parser *p, parsed value, ir_type type)
{
    uint64_t integer = 0;
    size_t length;
    if (value.node)
        return value.node;
    if (!is_float(&value, &integer, &length))
        return integer_as(p, &value, integer, type == IR_NO_TYPE ? IR_INDEX : type);
    type = type == IR_NO_TYPE ? IR_F32 : type;
    if (!ir_type_is_float(type))
        GP_FAIL(p, value.number.place, "`%s` is a float: expected %s", value.number.text, ir_type_name(type));
    double real = 0;
    number_parse(value.number.text, length, type == IR_F32, &real);
    return ir_float(p->graph, type, value.negative ? -real : real);
}

/* Gives the numbers among them the type of the others. */
static ir_node **settle_together(group_parser *p, const parsed *values, int count)
{
    ir_type type = IR_NO_TYPE;
    uint64_t integer;
    size_t length;
    for (int k = 0; k < count; k++)
        if (values[k].node || (type == IR_NO_TYPE && is_float(&values[k], &integer, &length)))
            type = values[k].node ? values[k].node->type : IR_F32;
    ir_node **nodes = arena_array(p->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        nodes[k] = settle(p, values[k], type);
    return nodes;
}

static ir_type type_named(group_parser *p, const char *name)
{
    const group_symbol *symbol = names_get(&p->symbols, name);
    if (symbol)
        return symbol->is.type;
    ir_type type = strcmp(name, "index") == 0 ? IR_INDEX : ir_type_named(name, strlen(name));
    return type == IR_C64 || type == IR_C128 || type == IR_TUPLE ? IR_NO_TYPE : type;
}

ir_type gp_type(group_parser *p)
{
    ir_type type = p->next.kind == TOKEN_NAME ? type_named(p, p->next.text) : IR_NO_TYPE;
    if (type == IR_NO_TYPE)
        gp_expected(p, "a real or integer type");
    gp_take(p);
    return type;
}

static ir_type type_argument(group_parser *p)
{
    gp_expect(p, "<");
    ir_type type = gp_type(p);
    gp_expect(p, ">");
    return type;
}

static parsed_list arguments(group_parser *p, token name, int least, int most)
{
    parsed_list list = {0};
    do {
        parsed argument = expression(p);
        list_push(p->pool, &list, argument);
    } while (gp_accept(p, ","));
    if (list.count < least || list.count > most)
        GP_FAIL(p, name.place, "`%s` does not take %d value%s here", name.text, list.count, list.count == 1 ? "" : "s");
    p->blame = name.place;
    return list;
}

static ir_node **operands(group_parser *p, token name, int count)
{
    return settle_together(p, arguments(p, name, count, count).items, count);
}

static ir_node *stepvector(group_parser *p)
{
    lexer ahead = p->lex;
    bool typed = gp_at(p, "<") && type_named(p, lex_next(&ahead).text) != IR_NO_TYPE && *lex_next(&ahead).text == '>';
    ir_type type = typed ? type_argument(p) : IR_INDEX;
    int lanes = IR_OPEN_LANES;
    if (gp_accept(p, "(")) {
        lanes = (int)gp_constant(p, 1, IR_MAX_LANES);
        gp_expect(p, ")");
    }
    return ir_step(p->graph, type, lanes);
}

static ir_node *shuffle(group_parser *p, token name)
{
    parsed_list sources = arguments(p, name, 1, 2);
    ir_node **nodes = settle_together(p, sources.items, sources.count);
    int64_t picks[IR_MAX_LANES];
    int lanes = 0;
    gp_expect(p, ";");
    do
        picks[lanes++] = gp_constant(p, 0, 2 * IR_MAX_LANES - 1);
    while (lanes < IR_MAX_LANES && gp_accept(p, ","));
    p->blame = name.place;
    return ir_shuffle(p->graph, nodes[0], sources.count == 2 ? nodes[1] : NULL, picks, lanes);
}

static ir_node *split_space(group_parser *p)
{
    ir_node *stride = NULL, *given[3];
    if (gp_accept(p, "strided")) {
        gp_expect(p, "(");
        stride = gp_index(p);
        gp_expect(p, ")");
    } else if (!gp_accept(p, "contiguous")) {
        gp_expected(p, "`contiguous` or `strided`");
    }
    for (int k = 0; k < COUNT_OF(given); k++) {
        gp_expect(p, ",");
        given[k] = gp_index(p);
    }
    return group_split_space(p->graph, given[0], given[1], given[2], stride).count;
}

/* splat(x), splat(x, lanes) or lane(x, lane). */
static ir_node *with_count(group_parser *p, token name, bool splats)
{
    ir_node *value = gp_value(p, IR_NO_TYPE);
    int count = IR_OPEN_LANES;
    if (!splats || gp_at(p, ",")) {
        gp_expect(p, ",");
        count = (int)gp_constant(p, splats, IR_MAX_LANES);
    }
    p->blame = name.place;
    if (!splats && value->lanes == IR_OPEN_LANES && count >= p->b->kernel->width)
        GP_FAIL(p, name.place, "at a width of %d there is no lane %d", p->b->kernel->width, count);
    return splats ? ir_splat(p->graph, value, count) : ir_lane(p->graph, value, count);
}

static ir_node *operation(group_parser *p, token name)
{
    name_guess guess = {.wanted = name.text};
    for (ir_op op = IR_NEG; op <= IR_NE; op++) {
        const ir_op_info *about = ir_op_about(op);
        if (about->symbol)
            continue;
        names_offer(&guess, about->name);
        if (strcmp(about->name, name.text) != 0)
            continue;
        ir_node **args = operands(p, name, about->arity);
        return about->arity == 1   ? ir_unary(p->graph, op, args[0])
               : about->arity == 2 ? ir_binary(p->graph, op, args[0], args[1])
                                   : ir_fma(p->graph, args[0], args[1], args[2]);
    }
    GP_FAIL(p, name.place, "`%s` is not a function%s", name.text, names_hint(p->pool, &guess));
}

/* What stands between the brackets of a call. */
static ir_node *call(group_parser *p, token name, ir_type bitcast_to)
{
    ir_graph *g = p->graph;
    ir_type type = type_named(p, name.text);
    if (bitcast_to != IR_NO_TYPE)
        return ir_bitcast(g, bitcast_to, operands(p, name, 1)[0]);
    if (type != IR_NO_TYPE)
        return ir_cast(g, type, settle(p, arguments(p, name, 1, 1).items[0], type));
    if (strcmp(name.text, "splat") == 0 || strcmp(name.text, "lane") == 0)
        return with_count(p, name, name.text[0] == 's');
    if (strcmp(name.text, "shuffle") == 0)
        return shuffle(p, name);
    if (strcmp(name.text, "split_space") == 0)
        return split_space(p);
    if (strcmp(name.text, "ceildiv") == 0) {
        ir_node **args = operands(p, name, 2);
        return ir_ceildiv(g, args[0], args[1]);
    }
    if (strcmp(name.text, "pack") == 0) {
        parsed_list lanes = arguments(p, name, 2, IR_MAX_LANES);
        return ir_pack(g, settle_together(p, lanes.items, lanes.count), lanes.count);
    }
    return operation(p, name);
}

static parsed named(group_parser *p)
{
    token name = gp_take(p);
    const group_symbol *symbol = names_get(&p->symbols, name.text);
    ir_type bitcast_to = !symbol && strcmp(name.text, "bitcast") == 0 ? type_argument(p) : IR_NO_TYPE;
    p->blame = name.place;
    if (!symbol && strcmp(name.text, "stepvector") == 0)
        return (parsed){.node = stepvector(p)};
    if (gp_accept(p, "(")) {
        ir_node *result = call(p, name, bitcast_to);
        gp_expect(p, ")");
        return (parsed){.node = result};
    }
    if (!symbol && (strcmp(name.text, "inf") == 0 || strcmp(name.text, "nan") == 0))
        return (parsed){.number = name};
    if (!symbol && (strcmp(name.text, "true") == 0 || strcmp(name.text, "false") == 0))
        return (parsed){.node = ir_bool(p->graph, name.text[0] == 't')};
    symbol = gp_find(p, name);
    if (!symbol->is.value)
        GP_FAIL(p, name.place, "`%s` is not a value%s", name.text,
                symbol->is.buffer ? ": read an array with `let x = load a[i];`" : "");
    return (parsed){.node = symbol->is.value};
}

static parsed unary(group_parser *p);

static parsed prefixed(group_parser *p)
{
    token symbol = gp_take(p);
    parsed value = unary(p);
    if (symbol.text[0] == '-' && !value.node) {
        value.negative = !value.negative;
        return value;
    }
    ir_node *node = settle(p, value, IR_NO_TYPE);
    if (symbol.text[0] == '!' && node->type != IR_BOOL)
        GP_FAIL(p, symbol.place, "`!` takes a bool, not %s", ir_type_name(node->type));
    p->blame = symbol.place;
    return (parsed){.node = ir_unary(p->graph, symbol.text[0] == '-' ? IR_NEG : IR_NOT, node)};
}

static parsed unary(group_parser *p)
{
    parsed value;
    gp_descend(p);
    if (p->next.kind == TOKEN_NUMBER) {
        value = (parsed){.number = gp_take(p)};
    } else if (p->next.kind == TOKEN_NAME) {
        value = named(p);
    } else if (gp_at(p, "-") || gp_at(p, "!") || gp_at(p, "~")) {
        value = prefixed(p);
    } else if (gp_accept(p, "(")) {
        value = expression(p);
        gp_expect(p, ")");
    } else {
        gp_expected(p, "a value");
    }
    p->depth--;
    return value;
}

typedef struct infix {
    ir_op op;
    int precedence; /* 0 if the token is no operator */
    bool swaps;
} infix;

static infix infix_at(const group_parser *p)
{
    if (p->next.kind != TOKEN_SYMBOL)
        return (infix){0};
    if (gp_at(p, "&&") || gp_at(p, "||"))
        return gp_at(p, "&&") ? (infix){IR_AND, LOGICAL_AND, false} : (infix){IR_OR, LOGICAL_OR, false};
    if (gp_at(p, ">") || gp_at(p, ">="))
        return (infix){gp_at(p, ">") ? IR_LT : IR_LE, ir_op_about(IR_LT)->precedence, true};
    for (ir_op op = IR_ADD; op <= IR_NE; op++)
        if (ir_op_about(op)->symbol && gp_at(p, ir_op_about(op)->symbol))
            return (infix){op, ir_op_about(op)->precedence, false};
    return (infix){0};
}

static parsed binary(group_parser *p, int loosest)
{
    parsed sides[2] = {unary(p)};
    for (infix found = infix_at(p); found.precedence >= loosest; found = infix_at(p)) {
        token symbol = gp_take(p);
        sides[1] = binary(p, found.precedence + 1);
        ir_node **args = settle_together(p, sides, 2);
        if (found.precedence <= LOGICAL_AND && args[0]->type != IR_BOOL)
            GP_FAIL(p, symbol.place, "`%s` takes bools, not %s", symbol.text, ir_type_name(args[0]->type));
        p->blame = symbol.place;
        sides[0] = (parsed){.node = ir_binary(p->graph, found.op, args[found.swaps], args[!found.swaps])};
    }
    return sides[0];
}

static parsed expression(group_parser *p)
{
    parsed condition = binary(p, LOGICAL_OR), arms[2];
    source_place place = p->next.place;
    if (!gp_accept(p, "?"))
        return condition;
    gp_descend(p);
    arms[0] = expression(p);
    gp_expect(p, ":");
    arms[1] = expression(p);
    p->depth--;
    ir_node **chosen = settle_together(p, arms, 2);
    p->blame = place;
    return (parsed){.node = ir_select(p->graph, settle(p, condition, IR_NO_TYPE), chosen[0], chosen[1])};
}

ir_node *gp_value(group_parser *p, ir_type expected)
{
    source_place place = p->next.place;
    ir_node *node = settle(p, expression(p), expected);
    if (expected != IR_NO_TYPE && node->type != expected)
        GP_FAIL(p, place, "this is %s: expected %s", ir_type_name(node->type), ir_type_name(expected));
    p->blame = place;
    return node;
}

ir_node *gp_index(group_parser *p)
{
    ir_node *node = gp_value(p, IR_NO_TYPE);
    if (!ir_type_is_integer(node->type))
        GP_FAIL(p, p->blame, "this is %s: expected an index", ir_type_name(node->type));
    return ir_cast(p->graph, IR_INDEX, node);
}

int64_t gp_constant(group_parser *p, int64_t least, int64_t most)
{
    source_place place = p->next.place;
    const ir_node *node = settle(p, binary(p, ir_op_about(IR_ADD)->precedence), IR_NO_TYPE);
    if (node->op != IR_CONST || !ir_type_is_integer(node->type) || node->value.i < least || node->value.i > most)
        GP_FAIL(p, place, "expected a constant from %" PRId64 " to %" PRId64, least, most);
    return node->value.i;
}

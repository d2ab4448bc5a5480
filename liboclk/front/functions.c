/* All that is written as a call: built-in functions, casts, bitcasts and the user's fns. */
#include "front/elaborate.h"

#include <string.h>

typedef enum function_class {
    KEEPS_INTEGERS,
    NEEDS_INTEGERS,
    OF_FLOATS,
    MAGNITUDE,
    CLAMP,
    SIGN,
    RANDOM,
    MAKE_COMPLEX,
    REAL_PART,
    IMAGINARY_PART,
    CONJUGATE
} function_class;

typedef struct builtin {
    const char *name;
    int arity;
    function_class class;
    ir_op op;
} builtin;

static const builtin builtins[] = {
    {"abs", 1, MAGNITUDE, IR_ABS},
    {"min", 2, KEEPS_INTEGERS, IR_MIN},
    {"max", 2, KEEPS_INTEGERS, IR_MAX},
    {"floordiv", 2, KEEPS_INTEGERS, IR_FLOORDIV},
    {"mod", 2, KEEPS_INTEGERS, IR_MOD},
    {"clamp", 3, CLAMP, IR_MIN},
    {"popcount", 1, NEEDS_INTEGERS, IR_POPCOUNT},
    {"clz", 1, NEEDS_INTEGERS, IR_CLZ},
    {"mulhi", 2, NEEDS_INTEGERS, IR_MULHI},
    {"fmin", 2, OF_FLOATS, IR_FMIN},
    {"fmax", 2, OF_FLOATS, IR_FMAX},
    {"floor", 1, OF_FLOATS, IR_FLOOR},
    {"ceil", 1, OF_FLOATS, IR_CEIL},
    {"round", 1, OF_FLOATS, IR_ROUND},
    {"rint", 1, OF_FLOATS, IR_RINT},
    {"trunc", 1, OF_FLOATS, IR_TRUNC},
    {"sqrt", 1, OF_FLOATS, IR_SQRT},
    {"rsqrt", 1, OF_FLOATS, IR_RSQRT},
    {"exp", 1, OF_FLOATS, IR_EXP},
    {"exp2", 1, OF_FLOATS, IR_EXP2},
    {"expm1", 1, OF_FLOATS, IR_EXPM1},
    {"log", 1, OF_FLOATS, IR_LOG},
    {"log2", 1, OF_FLOATS, IR_LOG2},
    {"log1p", 1, OF_FLOATS, IR_LOG1P},
    {"pow", 2, OF_FLOATS, IR_POW},
    {"sin", 1, OF_FLOATS, IR_SIN},
    {"cos", 1, OF_FLOATS, IR_COS},
    {"tan", 1, OF_FLOATS, IR_TAN},
    {"tanh", 1, OF_FLOATS, IR_TANH},
    {"atan2", 2, OF_FLOATS, IR_ATAN2},
    {"erf", 1, OF_FLOATS, IR_ERF},
    {"asin", 1, OF_FLOATS, IR_ASIN},
    {"acos", 1, OF_FLOATS, IR_ACOS},
    {"atan", 1, OF_FLOATS, IR_ATAN},
    {"sinh", 1, OF_FLOATS, IR_SINH},
    {"cosh", 1, OF_FLOATS, IR_COSH},
    {"asinh", 1, OF_FLOATS, IR_ASINH},
    {"acosh", 1, OF_FLOATS, IR_ACOSH},
    {"atanh", 1, OF_FLOATS, IR_ATANH},
    {"erfc", 1, OF_FLOATS, IR_ERFC},
    {"cbrt", 1, OF_FLOATS, IR_CBRT},
    {"log10", 1, OF_FLOATS, IR_LOG10},
    {"lgamma", 1, OF_FLOATS, IR_LGAMMA},
    {"tgamma", 1, OF_FLOATS, IR_TGAMMA},
    {"hypot", 2, OF_FLOATS, IR_HYPOT},
    {"copysign", 2, OF_FLOATS, IR_COPYSIGN},
    {"fma", 3, OF_FLOATS, IR_FMA},
    {"isnan", 1, OF_FLOATS, IR_ISNAN},
    {"isinf", 1, OF_FLOATS, IR_ISINF},
    {.name = "sign", 1, SIGN},
    {.name = "random_bits", 2, RANDOM},
    {.name = "uniform", 2, RANDOM},
    {.name = "normal", 2, RANDOM},
    {.name = "complex", 2, MAKE_COMPLEX},
    {.name = "real", 1, REAL_PART},
    {.name = "imag", 1, IMAGINARY_PART},
    {.name = "conj", 1, CONJUGATE},
};

static const builtin *find_builtin(const char *name)
{
    for (int k = 0; k < COUNT_OF(builtins); k++)
        if (strcmp(builtins[k].name, name) == 0)
            return &builtins[k];
    return NULL;
}

static elab_values arguments_of(elaborator *e, const syntax *call, int arity)
{
    if (call->items.count != arity)
        elab_fail(e, call->at.main, "`%s` expected %d argument%s, but was given %d%s", call->name, arity,
                  arity == 1 ? "" : "s", call->items.count,
                  call->items.count == 1 && elab_is_builtin_fold(call->name) ? "; a fold needs `for` and a range" : "");
    elab_values arguments = {arena_array(e->pool, const elab_value *, arity), 0, arity};
    list_each (argument, call->items)
        list_push(e->pool, &arguments, elab_scalar(e, *argument));
    e->at = call;
    return arguments;
}

static const elab_value *of_complex(elaborator *e, const builtin *function, const elab_value *z)
{
    switch (function->class) {
    case MAGNITUDE: return elab_real(e, ir_binary(e->g, IR_HYPOT, z->node, z->imaginary));
    case OF_FLOATS: return elab_complex_function(e, function->op, z);
    case REAL_PART: return elab_real(e, z->node);
    case IMAGINARY_PART: return elab_real(e, z->imaginary);
    default: return elab_complex(e, z->node, ir_unary(e->g, IR_NEG, z->imaginary));
    }
}

static bool takes_complex(const builtin *function)
{
    ir_op op = function->op;
    return function->class == MAGNITUDE || function->class >= REAL_PART || op == IR_EXP || op == IR_LOG ||
           op == IR_SQRT;
}

/* A zero and a NaN are their own signs. */
static ir_node *sign_of(ir_graph *g, ir_node *x)
{
    ir_node *zero = ir_int(g, x->type, 0);
    ir_node *unless_positive = ir_select(g, ir_lt(g, x, zero), ir_int(g, x->type, -1), x);
    return ir_select(g, ir_lt(g, zero, x), ir_int(g, x->type, 1), unless_positive);
}

static const elab_value *of_reals(elaborator *e, const builtin *function, ir_node *const *x)
{
    ir_graph *g = e->g;
    switch (function->class) {
    case CLAMP: return elab_real(e, ir_min(g, ir_max(g, x[0], x[1]), x[2]));
    case SIGN: return elab_real(e, sign_of(g, x[0]));
    case MAKE_COMPLEX: return elab_complex(e, x[0], x[1]);
    case REAL_PART:
    case CONJUGATE: return elab_real(e, x[0]);
    case IMAGINARY_PART: return elab_real(e, ir_int(g, x[0]->type, 0));
    default: break;
    }
    if (function->arity == 3)
        return elab_real(e, ir_fma(g, x[0], x[1], x[2]));
    return elab_real(e,
                     function->arity == 2 ? ir_binary(g, function->op, x[0], x[1]) : ir_unary(g, function->op, x[0]));
}

static const elab_value *call_builtin(elaborator *e, const syntax *call, const builtin *function)
{
    elab_values arguments = arguments_of(e, call, function->arity);
    function_class class = function->class;
    if (takes_complex(function) && arguments.items[0]->imaginary)
        return of_complex(e, function, arguments.items[0]);
    ir_type type = elab_real_type(e, arguments.items, arguments.count, class == NEEDS_INTEGERS || class == RANDOM,
                                  call->name, call);
    if (class == RANDOM)
        return elab_random(e, call, arguments.items[0], arguments.items[1]);
    if (type == IR_NO_TYPE)
        return elab_unknown();
    if (class == OF_FLOATS || class >= MAKE_COMPLEX)
        type = elab_common_type(e, arguments.items, arguments.count, true);
    ir_nodes nodes = {arena_array(e->pool, ir_node *, function->arity), 0, function->arity};
    list_each (argument, arguments)
        elab_store(e, *argument, type, call, &nodes);
    return of_reals(e, function, nodes.items);
}

/* The built-in that C or NumPy knows by this name, or NULL. */
static const char *foreign_function(const elaborator *e, const char *name)
{
    static const char *const synonyms[][2] = {{"fabs", "abs"},       {"fabsf", "abs"},    {"ln", "log"},
                                              {"power", "pow"},      {"minimum", "min"},  {"maximum", "max"},
                                              {"clip", "clamp"},     {"gamma", "tgamma"}, {"gammaln", "lgamma"},
                                              {"conjugate", "conj"}, {"mul_hi", "mulhi"}, {"sgn", "sign"}};
    for (int k = 0; k < COUNT_OF(synonyms); k++)
        if (strcmp(name, synonyms[k][0]) == 0)
            return synonyms[k][1];
    int last = (int)strlen(name) - 1;
    const builtin *found = NULL;
    if (strncmp(name, "arc", 3) == 0)
        found = find_builtin(arena_format(e->pool, "a%s", name + 3));
    else if (name[last] == 'f')
        found = find_builtin(arena_format(e->pool, "%.*s", last, name));
    return found && found->class == OF_FLOATS ? found->name : NULL;
}

static _Noreturn void fail_to_call(const elaborator *e, const syntax *call)
{
    const char *name = call->name, *what = elab_describe_name(e, name);
    if (what && elab_function(e, name) && elab_function(e, name)->kind == DEFINITION_OP)
        elab_fail(e, call->at.main, "`%s` is an op, which is used only in a fold or an `OP=`", name);
    if (what)
        elab_fail(e, call->at.main, "`%s` is %s here%s: expected a function", name, what,
                  find_builtin(name) ? ", which hides the built-in" : "");
    if (elab_is_builtin_fold(name))
        elab_fail(e, call->at.main, "`%s` is a fold: expected `%s(value for i in N)`", name, name);
    if (strcmp(name, "bitcast") == 0)
        elab_fail(e, call->at.main, "expected a type after `bitcast`, as in `bitcast<u32>(x)`");
    name_guess guess = {.wanted = name, .best = foreign_function(e, name)};
    if (guess.best)
        elab_fail(e, call->at.main, "unknown function `%s`%s", name, names_hint(e->pool, &guess));
    names_offer_all(&guess, &e->module->functions);
    elab_offer_types(&guess);
    for (int k = 0; k < COUNT_OF(builtins); k++)
        names_offer(&guess, builtins[k].name);
    elab_fail(e, call->at.main, "unknown function `%s`%s", name, elab_hint_at_function(e, &guess));
}

const elab_value *elab_call(elaborator *e, const syntax *call)
{
    const elab_symbol *local = elab_local(e, call->name);
    const syntax_definition *fn = elab_function(e, call->name);
    if (local && local->kind == SYMBOL_TYPE)
        return elab_convert(e, arguments_of(e, call, 1).items[0], local->type, call);
    if (fn && fn->kind == DEFINITION_FN)
        return elab_inline(e, fn, arguments_of(e, call, fn->parameters.count), call);
    if (local || fn)
        fail_to_call(e, call);
    const builtin *function = find_builtin(call->name);
    if (function)
        return call_builtin(e, call, function);
    ir_type type = ir_type_named(call->name, strlen(call->name));
    if (type == IR_NO_TYPE || type > IR_C128)
        fail_to_call(e, call);
    return elab_convert(e, arguments_of(e, call, 1).items[0], type, call);
}

/* A bool's bits are those of a u8 that is 0 or 1. */
static ir_node *reinterpret(ir_graph *g, ir_node *bits, ir_type type)
{
    if (bits->type == IR_BOOL)
        bits = ir_cast(g, IR_U8, bits);
    ir_type wanted = type == IR_BOOL ? IR_U8 : type;
    if (bits->type != wanted)
        bits = ir_bitcast(g, wanted, bits);
    return type == IR_BOOL ? ir_cast(g, IR_BOOL, bits) : bits;
}

const elab_value *elab_bitcast(elaborator *e, const syntax *node)
{
    if (elab_describe_name(e, "bitcast"))
        elab_fail(e, node->at.main, "`bitcast` is %s here, which hides the built-in", elab_describe_name(e, "bitcast"));
    ir_type type = elab_type(e, node);
    const elab_value *value = elab_scalar(e, node->value);
    if (value->imaginary || elab_is_complex(type))
        elab_fail(e, node->at.main, "`bitcast` does not take or give complex numbers: expected real types");
    if (value->literal)
        value = elab_settle(e, value);
    /* A type parameter may also decide the width of the default float. */
    bool may_widen = e->types_unknown && value->type == IR_F32 && !value->stored;
    if (type == IR_NO_TYPE || value->kind == VALUE_UNKNOWN || (may_widen && ir_type_bytes(type) == 8))
        return elab_convert(e, elab_unknown(), type, node);
    ir_node *bits = value->stored ? value->stored : value->node;
    if (ir_type_bytes(bits->type) != ir_type_bytes(type))
        elab_fail(e, node->at.main, "`bitcast` expected equal widths, but %s has %d bits and %s has %d",
                  ir_type_name(bits->type), 8 * ir_type_bytes(bits->type), ir_type_name(type), 8 * ir_type_bytes(type));
    bits = reinterpret(e->g, bits, type);
    return elab_load(e, type, &bits);
}

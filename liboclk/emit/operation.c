/* The function for each operation that C has no operator for: OpenCL's own where that has the language's meaning and
 * is fast, and else a helper. One template serves scalars and vectors, since ?: takes a mask. */
#include "emit/program.h"

/* In unsigned arithmetic, since signed overflow is undefined. */
static const char *const signed_bodies[IR_OP_COUNT] = {
    [IR_NEG] = "return as_$T(-as_$U(a));",
    [IR_ABS] = "return a < ($t)0 ? as_$T(-as_$U(a)) : a;",
    [IR_ADD] = "return as_$T(as_$U(a) + as_$U(b));",
    [IR_SUB] = "return as_$T(as_$U(a) - as_$U(b));",
    [IR_MUL] = "return as_$T(as_$U(a) * as_$U(b));",
    [IR_DIV] = "const $S special = (b == ($t)0) | (b == ($t)-1);\n"
               "const $T quotient = a / (special ? ($T)(1) : b);\n"
               "return special ? as_$T(-as_$U(a)) & b : quotient;",
    [IR_REM] = "return a % ((b == ($t)0) | (b == ($t)-1) ? ($T)(1) : b);",
    [IR_FLOORDIV] = "const $S special = (b == ($t)0) | (b == ($t)-1);\n"
                    "const $T safe = special ? ($T)(1) : b, quotient = a / safe;\n"
                    "const $T down = (quotient * safe != a) & ((a ^ b) < ($t)0) ? quotient - ($t)1 : quotient;\n"
                    "return special ? as_$T(-as_$U(a)) & b : down;",
    [IR_MOD] = "const $T rest = a % ((b == ($t)0) | (b == ($t)-1) ? ($T)(1) : b);\n"
               "return rest + ((rest != ($t)0) & ((rest ^ b) < ($t)0) ? b : ($T)(0));"};

static const char unsigned_quotient[] = "return b == ($t)0 ? b : a / max(b, ($T)(1));";
static const char unsigned_rest[] = "return a % max(b, ($T)(1));";
static const char *const unsigned_bodies[IR_OP_COUNT] = {[IR_DIV] = unsigned_quotient,
                                                         [IR_FLOORDIV] = unsigned_quotient,
                                                         [IR_REM] = unsigned_rest,
                                                         [IR_MOD] = unsigned_rest};

static const char *const float_bodies[IR_OP_COUNT] = {
    [IR_FLOORDIV] = "const $T rest = $0(a, b), whole = rint((a - rest) / b);\n"
                    "const $T down = (rest != ($t)0) & ((rest < ($t)0) != (b < ($t)0)) ? whole - ($t)1 : whole;\n"
                    "return b == ($t)0 ? a / b : down == ($t)0 ? copysign(down, a / b) : down;",
    [IR_MOD] = "const $T rest = $0(a, b);\n"
               "return rest == ($t)0 ? copysign(rest, b) : (rest < ($t)0) != (b < ($t)0) ? rest + b : rest;",
    /* PoCL's drops the sign of a result that underflows. */
    [IR_TGAMMA] = "const $T result = tgamma(a), pairs = floor(a) * ($t)0.5f;\n"
                  "return (result == ($t)0) & (pairs != floor(pairs)) ? -fabs(result) : result;",
    [IR_ISNAN] = "return @int(a != a);",
    [IR_ISINF] = "return @int(fabs(a) == ($t)INFINITY);"};

static const char *const library_names[IR_OP_COUNT] = {
    [IR_ABS] = "fabs",         [IR_POPCOUNT] = "popcount", [IR_CLZ] = "clz",       [IR_FLOOR] = "floor",
    [IR_CEIL] = "ceil",        [IR_RINT] = "rint",         [IR_ROUND] = "round",   [IR_TRUNC] = "trunc",
    [IR_SQRT] = "sqrt",        [IR_RSQRT] = "rsqrt",       [IR_EXP] = "exp",       [IR_EXP2] = "exp2",
    [IR_EXPM1] = "expm1",      [IR_LOG] = "log",           [IR_LOG2] = "log2",     [IR_SIN] = "sin",
    [IR_LOG1P] = "log1p",      [IR_COS] = "cos",           [IR_TAN] = "tan",       [IR_TANH] = "tanh",
    [IR_ERF] = "erf",          [IR_MULHI] = "mul_hi",      [IR_REM] = "fmod",      [IR_MIN] = "min",
    [IR_MAX] = "max",          [IR_FMIN] = "fmin",         [IR_FMAX] = "fmax",     [IR_POW] = "pow",
    [IR_ATAN2] = "atan2",      [IR_HYPOT] = "hypot",       [IR_FMA] = "fma",       [IR_ASIN] = "asin",
    [IR_ACOS] = "acos",        [IR_ATAN] = "atan",         [IR_SINH] = "sinh",     [IR_COSH] = "cosh",
    [IR_ASINH] = "asinh",      [IR_ACOSH] = "acosh",       [IR_ATANH] = "atanh",   [IR_ERFC] = "erfc",
    [IR_CBRT] = "cbrt",        [IR_LOG10] = "log10",       [IR_LGAMMA] = "lgamma", [IR_TGAMMA] = "tgamma",
    [IR_COPYSIGN] = "copysign"};

/* The comparison alone is one x86 instruction, and yields b if either is NaN. A mask of ones is a NaN too. */
static const char *extreme_body(ir_op op, int lanes)
{
    if (lanes == 1)
        return op == IR_MIN ? "return (a < b) | (a != a) ? a : b;" : "return (a > b) | (a != a) ? a : b;";
    return op == IR_MIN ? "return as_$T(as_$S(a < b ? a : b) | (a != a));"
                        : "return as_$T(as_$S(a > b ? a : b) | (a != a));";
}

/* One instruction that keeps a NaN, in place of three. */
static const char *extreme_instruction(c_program *program, c_helper *helper, ir_op op)
{
    helper->words[0] = helper->type.lanes > 1 ? c_operation(program, op, (c_type){IR_F32, 1}) : ir_op_name(op);
    if (helper->type.lanes > 1)
        return "return ($T)($[$0(a.s$h, b.s$h)$|, $]);";
    return "__asm__(\"$0.NaN.f32 %0, %0, %1;\" : \"+f\"(a) : \"f\"(b));\nreturn a;";
}

static const char *exact_body(ir_op op, c_type type)
{
    if (!ir_type_is_float(type.element))
        return (ir_type_is_signed(type.element) ? signed_bodies : unsigned_bodies)[op];
    return op == IR_MIN || op == IR_MAX ? extreme_body(op, type.lanes) : float_bodies[op];
}

const char *c_operation(c_program *program, ir_op op, c_type type)
{
    bool is_test = op == IR_ISNAN || op == IR_ISINF, is_float = ir_type_is_float(type.element);
    c_helper helper = {.name = arena_format(program->pool, "%s_$T", ir_op_name(op)),
                       .returns = is_test ? "$M" : "$T",
                       .parameters = op < IR_ADD || is_test ? "$T a" : "$T a, $T b",
                       .body = exact_body(op, type),
                       .type = type,
                       .words = {library_names[op]}};
    if (is_float && (op == IR_FLOORDIV || op == IR_MOD))
        helper.words[0] = c_operation(program, IR_REM, type);
    if ((op == IR_MIN || op == IR_MAX) && type.element == IR_F32 && program->target->has_ampere_ptx)
        helper.body = extreme_instruction(program, &helper, op);
    if (helper.body)
        return c_use(program, &helper);
    if (!library_names[op])
        arena_fail(program->pool, OCLK_ERROR_INTERNAL, "%s cannot be written as OpenCL C", ir_op_name(op));
    if (program->target->is_gpu)
        return library_names[op];
    if (op == IR_MULHI && ir_type_bytes(type.element) == 4) { /* a CPU driver's multiplies halves */
        helper.words[0] = ir_type_is_signed(type.element) ? "long" : "ulong";
        helper.body = "return @$t(@$0(a) * @$0(b) >> 32);";
    } else if (op == IR_POPCOUNT && type.lanes > 1) { /* and counts bits one lane at a time */
        helper.words[0] = ir_type_bytes(type.element) == 4 ? "24" : "56";
        helper.body = "const $u ones = ~($u)0;\n"
                      "$U x = as_$U(a) - ((as_$U(a) >> 1) & (ones / 3));\n"
                      "x = (x & (ones / 5)) + ((x >> 2) & (ones / 5));\n"
                      "return as_$T((((x + (x >> 4)) & (ones / 17)) * (ones / 255)) >> $0);";
    } else if (is_float && c_add_cpu_variants(program, &helper, op)) {
        helper.body = op < IR_ADD ? "return $0(a);" : "return $0(a, b);";
    }
    return helper.body ? c_use(program, &helper) : library_names[op];
}

const char *c_operation_at_one_width(c_program *program, ir_op op, c_type type)
{
    c_type native = {type.element, program->target->vector_bytes / ir_type_bytes(type.element)};
    if (type.lanes == native.lanes)
        return c_operation(program, op, type);
    bool is_binary = op >= IR_ADD, halves = type.lanes > native.lanes;
    c_type next = {type.element, halves ? type.lanes / 2 : 2 * type.lanes};
    return c_use(program,
                 &(c_helper){.name = arena_format(program->pool, "pinned_%s_$T", ir_op_name(op)),
                             .returns = "$T",
                             .parameters = is_binary ? "$T a, $T b" : "$T a",
                             .body = halves ? (is_binary ? "return ($T)($0(a.lo, b.lo), $0(a.hi, b.hi));"
                                                         : "return ($T)($0(a.lo), $0(a.hi));")
                                            : (is_binary ? "return $0(($1)(a, a), ($1)(b, b)).lo;"
                                                         : "return $0(($1)(a, a)).lo;"),
                             .type = type,
                             .words = {c_operation_at_one_width(program, op, next), c_type_name(program, next)}});
}

const char *c_shuffle(c_program *program, c_type source, const int64_t *picks, int lanes)
{
    text name = {.pool = program->pool}, native = name, parts = name;
    for (int lane = 0; lane < lanes; lane++) {
        int pick = (int)picks[lane];
        text_format(&name, "%c", "0123456789abcdefghijklmnopqrstuv"[pick]);
        text_format(&native, ", %d", pick);
        text_format(&parts, "%s%c.s%x", lane > 0 ? ", " : "", pick < source.lanes ? 'a' : 'b', pick % source.lanes);
    }
    return c_use(program, &(c_helper){.name = "shuffle_$T_s$1",
                                      .returns = "$0",
                                      .parameters = "$T a, $T b",
                                      .variants = {{C_NATIVE, "return __builtin_shufflevector(a, b$2);"}},
                                      .body = "return ($0)($3);",
                                      .type = source,
                                      .words = {c_type_name(program, (c_type){source.element, lanes}),
                                                text_string(&name), text_string(&native), text_string(&parts)}});
}

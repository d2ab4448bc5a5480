/* Float functions for CPU drivers whose own are slow or wrong. They keep OpenCL's error bounds, and other drivers use
 * their library. The polynomials are minimax fits, but for expm1's, which is Taylor's. Adding 1.5 * 2^23 rounds a float
 * to an integer, which is then in the low bits of the sum. */
#include "emit/program.h"

/* x + x P(x^2) near 0, and 1 - 2^Q(|x|) beyond. */
static const char erf_body[] =
    "const $T t = fabs(a) > 4.0f ? ($T)(4.0f) : fabs(a), s = t * t;\n"
    "const $T near = a + a * (0.12837915f + s * (-0.376125f + s * (0.11281878f + s * (-0.02676862f +\n"
    "    s * (0.004995919f + s * -0.000600415f)))));\n"
    "const $T q = -0.0013008391f + t * -1.6225669f + s * (-0.9267117f + t * -0.14328814f +\n"
    "    s * (0.028827654f + t * -0.003577333f + s * 0.00020067413f));\n"
    "const $T rounded = q + 0x1.8p23f, f = q - (rounded - 0x1.8p23f), g = f * f;\n"
    "const $T power = 1.0f + f * 0.693147f + g * (0.24022247f + f * 0.055507112f +\n"
    "    g * (0.009671294f + f * 0.0013269406f));\n"
    "const $T far = 1.0f - as_$T(as_$U(power) + (as_$U(rounded) << 23));\n"
    "return t > 0.92f ? as_$T(as_$U(far) | (as_$U(a) & 0x80000000u)) : near;";

/* a = 2^e (1 + m), with 1 + m between 2/3 and 4/3. */
static const char log_body[] =
    "const bool normal = __builtin_reduce_and(as_$S(as_$U(a) + 0x00800000u) > 0x00ffffff) < 0;\n"
    "$U bits = as_$U(a), raised = 0u;\n"
    "if (__builtin_expect(!normal, 0)) {\n"
    "    bits = as_$U(a < 0x1p-126f ? a * 0x1p23f : a);\n"
    "    raised = as_$U(a < 0x1p-126f) & 23u;\n"
    "}\n"
    "const $U scale = (bits - 0x3f2aaaabu) & 0xff800000u;\n"
    "const $T m = as_$T(bits - scale) - 1.0f, e = @float((as_$S(scale) >> 23) - as_$S(raised)), s = m * m;\n"
    "const $T rest = s * (-0.5f + m * 0.33333215f + s * (-0.249998f + m * 0.20010446f + s * (-0.16680376f +\n"
    "    m * 0.14005306f + s * (-0.12185714f + m * 0.13986897f + s * -0.12885657f))));\n"
    "const $T usual = $1;\n"
    "if (__builtin_expect(normal, 1))\n"
    "    return usual;\n"
    "return (a > 0.0f) & (a < INFINITY) ? usual : a == 0.0f ? ($T)(-INFINITY) : a < 0.0f ? ($T)(NAN) : a;";

/* Where every result is a normal number, its exponent can simply be added. Otherwise it is applied in two halves, which
 * gives the normal lanes the same bits, so that a lane never depends on its neighbours. */
static const char exp_body[] =
    "const bool normal = __builtin_reduce_and(fabs(a) < 87.0f) < 0;\n"
    "if (__builtin_expect(!normal, 0))\n"
    "    a = a < -104.0f ? ($T)(-104.0f) : a > 89.0f ? ($T)(89.0f) : a;\n"
    "const $T rounded = a * 1.442695f + 0x1.8p23f, n = rounded - 0x1.8p23f;\n"
    "const $T r = fma(n, ($T)(1.9046542e-9f), fma(n, ($T)(-0.6931472f), a));\n"
    "const $T p = 1.0f + r * (1.0f + r * (0.49999994f + r * (0.16666521f + r * (0.041668389f + r * (0.00836871f +\n"
    "    r * 0.0013814613f)))));\n"
    "if (__builtin_expect(normal, 1))\n"
    "    return as_$T(as_$U(p) + (as_$U(rounded) << 23));\n"
    "const $U first = as_$U(rounded) >> 1, second = as_$U(rounded) - first;\n"
    "return (a <= -104.0f ? ($T)(0.0f) : p) * as_$T((first + 127u) << 23) * as_$T((second + 127u) << 23);";

/* Half the power of two, so that 2^128 is never formed. */
static const char expm1_body[] =
    "const $T low = a < -25.0f ? ($T)(-25.0f) : a, x = low > 89.0f ? ($T)(89.0f) : low;\n"
    "const $T rounded = x * 1.442695f + 0x1.8p23f, n = rounded - 0x1.8p23f;\n"
    "const $T r = fma(n, ($T)(1.9046542e-9f), fma(n, ($T)(-0.6931472f), x));\n"
    "const $T p = r + r * r * (0.5f + r * (0.16666667f + r * (0.041666668f + r * (0.008333334f +\n"
    "    r * (0.0013888889f + r * 0.0001984127f)))));\n"
    "const $T scale = as_$T((as_$U(rounded) + 126u) << 23);\n"
    "return fabs(a) < 0x1p-30f ? a : 2.0f * fma(scale, p, scale - 0.5f);";

static const char tanh_body[] = "const $T e = $1(2.0f * (fabs(a) > 10.0f ? ($T)(10.0f) : fabs(a)));\n"
                                "return as_$T(as_$U(e / (e + 2.0f)) | (as_$U(a) & 0x80000000u));";

/* |a| = n pi/2 + r, with pi/2 in three parts. That is too few for large arguments, which go to the library. */
static const char trigonometric_body[] =
    "const $T x = fabs(a);\n"
    "const $T rounded = x * 0.63661975f + 0x1.8p23f, n = rounded - 0x1.8p23f;\n"
    "const $T r = fma(n, ($T)(1.7151245e-15f), fma(n, ($T)(4.371139e-8f), fma(n, ($T)(-1.5707964f), x))), s = r * r;\n"
    "const $T sine = r + r * s * (-0.16666654f + s * (0.008332095f + s * -0.0001950554f));\n"
    "const $T cosine = 1.0f + s * (-0.5f + s * (0.04166664f + s * (-0.001388713f + s * 2.441208e-5f)));\n"
    "const $U quadrant = as_$U(rounded);\n"
    "const $S odd = (quadrant & 1u) != 0u;\n"
    "const $T near = as_$T($1);\n"
    "if (__builtin_expect(__builtin_reduce_or(x > 30000.0f) < 0, 0))\n"
    "    return x > 30000.0f ? $2(a) : near;\n"
    "return near;";

static const char *const trigonometric_results[IR_OP_COUNT] = {
    [IR_SIN] = "as_$U(odd ? cosine : sine) ^ ((quadrant << 30 ^ as_$U(a)) & 0x80000000u)",
    [IR_COS] = "as_$U(odd ? sine : cosine) ^ ((quadrant + 1u) << 30 & 0x80000000u)",
    [IR_TAN] = "as_$U((odd ? -cosine : sine) / (odd ? sine : cosine)) ^ (as_$U(a) & 0x80000000u)"};

/* PoCL's scalar functions are right where its vector ones are not: in sin, cos and tan one large lane spoils the small
 * ones beside it, and fmod fails for a large quotient. */
const char *c_by_lanes(c_program *program, const c_helper *model, bool binary)
{
    return c_use(program,
                 &(c_helper){.name = "$0_by_lanes_$T",
                             .returns = "$T",
                             .parameters = model->parameters,
                             .body = "union { $T all; $t lanes[$N]; } x = {a}$1;\n"
                                     "#pragma unroll 1\n"
                                     "for (int l = 0; l < $N; l++)\n"
                                     "    x.lanes[l] = $0(x.lanes[l]$2);\n"
                                     "return x.all;",
                             .type = model->type,
                             .words = {model->words[0], binary ? ", y = {b}" : "", binary ? ", y.lanes[l]" : ""}});
}

static void add_single_precision(c_program *program, c_helper *helper, ir_op op)
{
    const char *body = NULL;
    if ((op == IR_LOG || op == IR_LOG2) && helper->type.lanes > 1) {
        body = log_body;
        helper->words[1] = op == IR_LOG ? "e * 0.6931472f + (m + rest)" : "e + (m * 1.442695f + rest * 1.442695f)";
    } else if (op == IR_EXP && helper->type.lanes > 1) {
        body = exp_body;
    } else if (op == IR_TANH) {
        body = tanh_body;
        helper->words[1] = c_operation(program, IR_EXPM1, helper->type);
    } else if (op == IR_ERF || op == IR_EXPM1) {
        body = op == IR_ERF ? erf_body : expm1_body;
    } else if (trigonometric_results[op] && helper->type.lanes > 1) {
        body = trigonometric_body;
        helper->words[1] = trigonometric_results[op];
        helper->words[2] = c_by_lanes(program, helper, false);
        helper->variants[1] = (c_variant){C_POCL, "return $2(a);"};
    }
    helper->variants[0] = (c_variant){C_AVX2, body};
}

bool c_add_cpu_variants(c_program *program, c_helper *helper, ir_op op)
{
    static const char *const roundings[IR_OP_COUNT] = {
        [IR_FLOOR] = "floor", [IR_CEIL] = "ceil", [IR_TRUNC] = "trunc", [IR_RINT] = "roundeven"};
    if (roundings[op]) {
        helper->words[1] = roundings[op];
        helper->variants[0] = (c_variant){C_NATIVE, "return __builtin_elementwise_$1(a);"};
    } else if (op == IR_REM && helper->type.lanes > 1) {
        helper->words[1] = c_by_lanes(program, helper, true);
        helper->variants[0] = (c_variant){C_POCL, "return $1(a, b);"};
    } else if (op == IR_ERFC || op == IR_SINH || op == IR_COSH) {
        c_add_derived_function(program, helper, op);
    } else if (op == IR_POW || helper->type.element == IR_F64) {
        c_add_double_precision(program, helper, op);
    } else {
        add_single_precision(program, helper, op);
    }
    return helper->variants[0].body != NULL;
}

/* Vector functions of doubles, and pow, for CPU drivers whose own are slow. They keep OpenCL's error bounds. Each has a
 * straight path for the usual arguments, and gives the other lanes to the driver's library, so that a lane's result
 * never depends on its neighbours. The polynomials are minimax fits, evaluated in two interleaved halves where they are
 * long. Adding 1.5 * 2^52 rounds a double to an integer, which is then in the low bits of the sum. */
#include "emit/program.h"

#define ANY(mask) "__builtin_expect(__builtin_reduce_or(" mask ") < 0, 0)"

/* p = e^r - 1, for |r| up to log(2) / 2. */
#define EXPM1_OF_R                                                                                                     \
    "const $T q = r * r;\n"                                                                                            \
    "const $T p = r + q * (0.5000000000000006 + q * (0.04166666666657255 + q * (0.0013888888932712268 +\n"             \
    "    q * (2.4801504052218857e-05 + q * 2.76264827916242e-07))) +\n"                                                \
    "    r * (0.16666666666666682 + q * (0.008333333333316388 + q * (0.00019841269899112152 +\n"                       \
    "    q * (2.75572314631643e-06 + q * 2.511336253706419e-08)))));\n"

/* a = n log(2) + r. */
#define REDUCE_BY_LOG2                                                                                                 \
    "const $T rounded = a * 1.4426950408889634 + 0x1.8p52, n = rounded - 0x1.8p52;\n"                                  \
    "const $T r = fma(n, ($T)(-2.3190468138462996e-17), fma(n, ($T)(-0.6931471805599453), a));\n"

/* a = 2^e (1 + f), with 1 + f between the roots of 1/2 and 2. */
#define SPLIT_EXPONENT                                                                                                 \
    "const $U biased = (as_$U(a) + 0x00095f619980c433UL) >> 52;\n"                                                     \
    "const $T m = as_$T(as_$U(a) - (biased << 52) + 0x3ff0000000000000UL), f = m - 1.0;\n"                             \
    "const $T e = as_$T(biased | 0x4330000000000000UL) - (0x1p52 + 1023.0);\n"

/* A result that may not be a normal number takes its power of two in two halves. */
static const char exp_body[] =
    "const bool normal = __builtin_reduce_and(fabs(a) < 708.0) < 0;\n"
    "if (__builtin_expect(!normal, 0))\n"
    "    a = a < -746.0 ? ($T)(-746.0) : a > 710.0 ? ($T)(710.0) : a;\n" REDUCE_BY_LOG2 EXPM1_OF_R
    "if (__builtin_expect(normal, 1))\n"
    "    return as_$T(as_$U(1.0 + p) + (as_$U(rounded) << 52));\n"
    "const $U first = as_$U(rounded) >> 1, second = as_$U(rounded) - first;\n"
    "return (a <= -746.0 ? ($T)(0.0) : 1.0 + p) * as_$T((first + 1023UL) << 52) * as_$T((second + 1023UL) << 52);";

/* Half the power of two, so that 2^1024 is never formed. */
static const char expm1_body[] =
    "const $T given = a;\n"
    "a = a < -40.0 ? ($T)(-40.0) : a > 710.0 ? ($T)(710.0) : a;\n" REDUCE_BY_LOG2 EXPM1_OF_R
    "const $T scale = as_$T((as_$U(rounded) + 1022UL) << 52);\n"
    "return fabs(given) < 0x1p-60 ? given : 2.0 * fma(scale, p, scale - 0.5);";

static const char tanh_body[] =
    "const $U sign = as_$U(a) & 0x8000000000000000UL;\n"
    "a = 2.0 * (fabs(a) > 20.0 ? ($T)(20.0) : fabs(a));\n" REDUCE_BY_LOG2 EXPM1_OF_R
    "const $T scale = as_$T((as_$U(rounded) + 1023UL) << 52), grown = fma(scale, p, scale - 1.0);\n"
    "return as_$T(as_$U(grown / (grown + 2.0)) | sign);";

/* log(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)), where s = f / (2 + f). */
static const char log_body[] = SPLIT_EXPONENT
    "const $T s = f / (m + 1.0), z = s * s, w = z * z;\n"
    "const $T p = 0.6666666666666735 + w * (0.2857142874307413 + w * (0.1818356855271021 + w * 0.14797163138528208))\n"
    "    + z * (0.3999999999941185 + w * (0.222221984971509 + w * 0.15313935707150972));\n"
    "const $T rest = fma(z, p, -f), usual = $1;\n"
    "const $S odd = !(a >= 0x1p-1022) | (a == (double)INFINITY);\n"
    "if (" ANY("odd") ")\n"
                      "    return odd ? $0(a) : usual;\n"
                      "return usual;";

/* erf = 1 - (1 + y)^-16, where y = t P(t). Each squaring keeps only what is above 1, so small results keep their
 * digits. */
static const char erf_body[] =
    "const $T t = fabs(a) > 6.0 ? ($T)(6.0) : fabs(a), s = t * t;\n"
    "const $T even = 0.009287795838977937 + s * (0.0002323252425032274 + s * (-3.309677569176944e-05 +\n"
    "    s * (3.3932681914610677e-06 + s * (2.2324107713108605e-07 + s * (-1.7511706386433628e-07 +\n"
    "    s * (-2.1674200079416764e-08 + s * (-7.651791803582439e-10 + s * (-7.2508624717386315e-12 +\n"
    "    s * -8.159960373218926e-15))))))));\n"
    "const $T odd = 0.04227553175878886 + s * (0.0001490149778051232 + s * (0.00010608684206788736 +\n"
    "    s * (3.869865614716084e-06 + s * (-1.795085766386326e-06 + s * (2.2215589669973113e-07 +\n"
    "    s * (7.36622847625509e-08 + s * (4.722713904424707e-09 + s * (8.992964207652797e-11 +\n"
    "    s * 3.5829210360758964e-13))))))));\n"
    "$T y = t * (16.0 * 0.07052369794346952 + 16.0 * t * (odd + t * even));\n"
    "y = fma(y * 0x1p-5, y, y);\n"
    "y = fma(y * 0x1p-4, y, y);\n"
    "y = fma(y * 0x1p-3, y, y);\n"
    "y = fma(y * 0x1p-2, y, y);\n"
    "return as_$T(as_$U(y / (1.0 + y)) | (as_$U(a) & 0x8000000000000000UL));";

/* |a| = n pi + r, where n is whole for the sine and half way between for the cosine, and pi is in three parts. */
static const char trigonometric_body[] =
    "const $T x = fabs(a), rounded = $1 + 0x1.8p52, n = $2;\n"
    "const $T r = fma(n, ($T)(2.994769809718363e-33), fma(n, ($T)(-1.2246467991473532e-16),\n"
    "    fma(n, ($T)(-3.141592653589793), x))), z = r * r, w = z * z;\n"
    "const $T p = 0.008333333333333194 + w * (2.7557319211123566e-06 + w * (1.6058939640429217e-10 +\n"
    "    w * 2.721156371722454e-15)) + z * (-0.0001984126984120914 + w * (-2.5052106871523663e-08 +\n"
    "    w * -7.64298975445634e-13));\n"
    "const $T near = as_$T(as_$U(r + r * z * (z * p - 0.16666666666666666)) ^ (as_$U(rounded) << 63) ^ $3);\n"
    "if (" ANY("x > 0x1p30") ")\n"
                             "    return x > 0x1p30 ? $4(a) : near;\n"
                             "return near;";

/* The logarithm is kept as a sum of two doubles, since b multiplies its error. Of its series, 2 s + 2/3 s^3 + ..., the
 * first two terms carry their own rounding errors. */
static const char pow_body[] = SPLIT_EXPONENT
    "const $T u = m + 1.0, inverse = 1.0 / u, s = f * inverse;\n"
    "const $T s_low = fma(-s, m - (u - 1.0), fma(-s, u, f)) * inverse;\n"
    "const $T z = s * s, w = z * z, c = z * s, c_low = fma(fma(s, s, -z), s, fma(z, s, -c));\n"
    "const $T series = 0.40000000000002267 + w * (0.22222222521043633 + w * (0.15386762137600343 +\n"
    "    w * 0.1319742366294288)) + z * (0.2857142857009351 + w * (0.1818178426583958 + w * 0.1325670271887382));\n"
    "const $T whole = e * 0x1.62e42fefa38p-1, first = fma(s, ($T)(2.0), whole);\n"
    "const $T second = fma(c, ($T)(0.6666666666666666), first);\n"
    "const $T rest = fma(c, fma(z, series, ($T)(3.700743415417188e-17)),\n"
    "    fma(s, ($T)(2.0), whole - first) + fma(c, ($T)(0.6666666666666666), first - second) +\n"
    "    (e * 5.497923018708371e-14 + c_low * 0.6666666666666666 + (z + w + 1.0) * (2.0 * s_low)));\n"
    "const $T high = second + rest, low = second - high + rest;\n"
    "const $T rounded = fma(b * 1.4426950408889634, high, ($T)(0x1.8p52)), n = rounded - 0x1.8p52;\n"
    "const $T r = fma(b, high, n * -0x1.62e42fefa38p-1) + fma(b, low, n * -5.497923018708371e-14);\n" EXPM1_OF_R
    "const $T usual = as_$T(as_$U(1.0 + p) + (as_$U(rounded) << 52));\n"
    "const $S odd = !(a >= 0x1p-1022) | (a == (double)INFINITY) | !(fabs(n) < 1021.0);\n"
    "if (" ANY("odd") ")\n"
                      "    return odd ? $1(a, b) : usual;\n"
                      "return usual;";

/* For floats, doubles are precision enough for the logarithm. */
static const char single_pow_body[] =
    "const $U scale = (as_$U(a) - 0x3f3504f3u) & 0xff800000u;\n"
    "const double$N m = @double(as_$T(as_$U(a) - scale)), s = (m - 1.0) / (m + 1.0), z = s * s;\n"
    "const double$N t = @double(b) * (@double(as_$S(scale) >> 23) +\n"
    "    s * (2.8853900797727507 + z * (0.9617988587939003 + z * (0.576713259462248 + z * 0.4317639317638956))));\n"
    "const double$N whole = __builtin_elementwise_roundeven(t);\n"
    "const $T n = @float(whole), f = @float(t - whole);\n"
    "const $T power = 1.0f + f * (0.693147f + f * (0.24022247f + f * (0.055507112f + f * (0.009671294f +\n"
    "    f * 0.0013269406f))));\n"
    "const $T usual = as_$T(as_$U(power) + (as_$U(n + 0x1.8p23f) << 23));\n"
    "const $S odd = !(a >= 0x1p-126f) | (a == INFINITY) | !(fabs(n) < 126.0f);\n"
    "if (" ANY("odd") ")\n"
                      "    return odd ? $1(a, b) : usual;\n"
                      "return usual;";

/* With AVX-512, PoCL gets some of the lower lanes of more than four doubles wrong. */
static const char *library_pow(c_program *program, c_type type)
{
    if (type.element != IR_F64 || type.lanes <= 4)
        return "pow";
    return c_use(program, &(c_helper){.name = "pow_by_halves_$T",
                                      .returns = "$T",
                                      .parameters = "$T a, $T b",
                                      .body = "return ($T)($0(a.lo, b.lo), $0(a.hi, b.hi));",
                                      .type = type,
                                      .words = {library_pow(program, (c_type){IR_F64, type.lanes / 2})}});
}

void c_add_double_precision(c_program *program, c_helper *helper, ir_op op)
{
    static const char *const bodies[IR_OP_COUNT] = {
        [IR_EXP] = exp_body,     [IR_TANH] = tanh_body,         [IR_LOG] = log_body,
        [IR_ERF] = erf_body,     [IR_POW] = pow_body,           [IR_LOG2] = log_body,
        [IR_EXPM1] = expm1_body, [IR_SIN] = trigonometric_body, [IR_COS] = trigonometric_body};
    if (helper->type.lanes == 1 || !program->target->has_f64)
        return;
    helper->variants[0] = (c_variant){C_AVX2, helper->type.element == IR_F64 ? bodies[op] : single_pow_body};
    if (op == IR_POW) {
        program->uses_f64 = true;
        helper->words[1] = library_pow(program, helper->type);
        helper->variants[1] = (c_variant){C_POCL, "return $1(a, b);"};
    } else if (op == IR_LOG || op == IR_LOG2) {
        helper->words[1] = op == IR_LOG
                               ? "fma(e, ($T)(0x1.62e42fefa38p-1), f + fma(s, rest, e * 5.497923018708371e-14))"
                               : "e + fma(f, ($T)(1.4426950408889634), s * rest * 1.4426950408889634)";
    } else if (op == IR_SIN || op == IR_COS) {
        helper->words[1] = op == IR_SIN ? "x * 0.3183098861837907" : "fma(x, ($T)(0.3183098861837907), ($T)(0.5))";
        helper->words[2] = op == IR_SIN ? "rounded - 0x1.8p52" : "rounded - 0x1.8p52 - 0.5";
        helper->words[3] = op == IR_SIN ? "(as_$U(a) & 0x8000000000000000UL)" : "0UL";
        helper->words[4] = c_by_lanes(program, helper, false);
    }
}

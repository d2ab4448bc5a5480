/* Vector functions that follow from exp and expm1, in both precisions. They keep OpenCL's error bounds. */
#include "emit/program.h"

/* erfc(x) = e^(-x^2) P(u) / (x + c), where u = (x - c) / (x + c). The rounding error of x^2 is put back, since exp
 * would magnify it. P interpolates at Chebyshev's points, up to where the result underflows. */
static const char erfc_body[] =
    "const $t centre = $3, most = $4;\n"
    "const $T x = fabs(a) > most ? ($T)(most) : fabs(a), t = 1.0f / (x + centre), u = (x - centre) * t, s = u * u;\n"
    "const $T square = x * x, scaled = t * ($2);\n"
    "const $T tail = $1(-square) * fma(fma(-x, x, square), scaled, scaled);\n"
    "return a < 0.0f ? 2.0f - tail : a == 0.0f ? ($T)(1.0f) : tail;";

static const char single_erfc_fit[] =
    "1.0215827f + s * (0.279472607f + s * (-0.0215132265f + s * (0.00307533661f + s * -0.000561407706f))) + u *\n"
    "    (-0.687160945f + s * (-0.036435473f + s * (0.00643050004f + s * (-0.000706831441f + s *\n"
    "    -7.12329676e-05f))))";

static const char double_erfc_fit[] =
    "1.095995661000491 + s * (0.7732087022652447 + s * (0.33085158787759567 + s * (0.07638151491814321 + s *\n"
    "    (0.006112055560310095 + s * (-0.00045505209422397325 + s * (-3.6373673231797127e-06 + s *\n"
    "    (4.699347438526199e-06 + s * (-8.524844332457512e-07 + s * (1.2770365612890532e-07 + s *\n"
    "    -1.505320012020432e-08))))))))) + u * (-0.976548729080882 + s * (-0.5408538313132358 + s *\n"
    "    (-0.1740109372400729 + s * (-0.026370053335044292 + s * (-0.00028095894235236437 + s *\n"
    "    (0.00017681340298725465 + s * (-1.8863471119694955e-05 + s * (1.4310763508529521e-06 + s *\n"
    "    (-8.640569831701434e-08 + s * (1.0257167711219558e-08 + s * -3.2744015103629463e-09))))))))))";

/* Lanes whose exponential may overflow before it is halved go to the library. */
static const char hyperbolic_body[] = "const $T e = $1(fabs(a)), near = $2;\n"
                                      "if (__builtin_expect(__builtin_reduce_or(fabs(a) > $3) < 0, 0))\n"
                                      "    return fabs(a) > $3 ? $0(a) : near;\n"
                                      "return near;";

void c_add_derived_function(c_program *program, c_helper *helper, ir_op op)
{
    bool is_single = helper->type.element == IR_F32;
    if (helper->type.lanes == 1)
        return;
    helper->variants[0] = (c_variant){C_AVX2, op == IR_ERFC ? erfc_body : hyperbolic_body};
    helper->words[1] = c_operation(program, op == IR_SINH ? IR_EXPM1 : IR_EXP, helper->type);
    if (op == IR_ERFC) {
        helper->words[2] = is_single ? single_erfc_fit : double_erfc_fit;
        helper->words[3] = is_single ? "2.0f" : "4.0";
        helper->words[4] = is_single ? "10.2f" : "27.5";
    } else {
        helper->words[2] = op == IR_SINH ? "copysign(0.5f * (e + e / (e + 1.0f)), a)" : "0.5f * e + 0.5f / e";
        helper->words[3] = is_single ? "86.0f" : "707.0";
    }
}

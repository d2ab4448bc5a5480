/* Conversions that OpenCL C lacks, or that its drivers disagree on. A narrow float is reached through f32. Where the
 * step to f32 is inexact it rounds to odd, so that the second rounding gives what a single one would. */
#include "emit/program.h"

static c_helper conversion(ir_type from, ir_type to, int lanes, c_program *program)
{
    const char *source = c_type_name(program, (c_type){from, lanes});
    return (c_helper){.name = arena_format(program->pool, "%s_from_%s$N", ir_type_name(to),
                                           arena_format(program->pool, lanes > 1 ? "%sx" : "%s", ir_type_name(from))),
                      .returns = c_type_name(program, (c_type){to, lanes}),
                      .parameters = arena_format(program->pool, "%s x", source),
                      .type = {from, lanes}};
}

/* F16C converts four or eight lanes, and AVX-512 sixteen. */
static void add_native_half(c_helper *helper, bool widens)
{
    static const char *const widen[IR_MAX_LANES + 1] = {
        [1] = "return as_float4(__builtin_ia32_vcvtph2ps((short8)(as_short(x)))).s0;",
        [2] = "return as_float4(__builtin_ia32_vcvtph2ps(as_short2(x).s01010101)).s01;",
        [4] = "return __builtin_ia32_vcvtph2ps(as_short4(x).s01230123);",
        [8] = "return __builtin_ia32_vcvtph2ps256(as_short8(x));",
        [16] = ("return (float16)(as_float8(__builtin_ia32_vcvtph2ps256(as_short8(x.lo))),\n"
                "                 as_float8(__builtin_ia32_vcvtph2ps256(as_short8(x.hi))));")};
    static const char *const narrow[IR_MAX_LANES + 1] = {
        [1] = "return as_ushort8(__builtin_ia32_vcvtps2ph((float4)(x), 0)).s0;",
        [2] = "return as_ushort8(__builtin_ia32_vcvtps2ph(x.s0101, 0)).s01;",
        [4] = "return as_ushort8(__builtin_ia32_vcvtps2ph(x, 0)).lo;",
        [8] = "return as_ushort8(__builtin_ia32_vcvtps2ph256(x, 0));",
        [16] = ("return (ushort16)(as_ushort8(__builtin_ia32_vcvtps2ph256(x.lo, 0)),\n"
                "                  as_ushort8(__builtin_ia32_vcvtps2ph256(x.hi, 0)));")};
    int lanes = helper->type.lanes;
    if (lanes == 16)
        helper->variants[0] = (c_variant){
            C_AVX512, widens ? "return __builtin_ia32_vcvtph2ps512_mask(as_short16(x), (float16)(0), 0xffff, 4);"
                             : "return as_ushort16(__builtin_ia32_vcvtps2ph512_mask(x, 0, (short16)(0), 0xffff));"};
    helper->variants[1] = (c_variant){C_AVX2, (widens ? widen : narrow)[lanes]};
}

/* The formats that are converted by arithmetic on their bits. */
typedef struct small_float {
    int bits, fraction_bits, bias;
    unsigned first_special; /* the least magnitude that is not finite, which is also what an overflow gives */
    unsigned nan;
} small_float;

static const small_float small_floats[IR_TYPE_COUNT] = {
    [IR_F16] = {16, 10, 15, 0x7c00, 0x7e00}, [IR_F8E4M3] = {8, 3, 7, 0x7f, 0x7f}, [IR_F8E5M2] = {8, 2, 15, 0x7c, 0x7e}};

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127 };

static const char *widening_body(arena *pool, small_float from)
{
    int shift = F32_FRACTION_BITS - from.fraction_bits, sign = 1 << (from.bits - 1);
    return arena_format(pool,
                        "const int$N bits = @int(x), size = bits & %#x;\n"
                        "const int$N normal = size >= %#x ? size << %d | 0x7f800000 : (size << %d) + (%d << 23);\n"
                        "const int$N plain = size < %d ? as_int$N(@float(size) * 0x1p%df) : normal;\n"
                        "return as_float$N(plain | (bits & %#x) << %d);",
                        sign - 1, from.first_special, shift, shift, F32_BIAS - from.bias, 1 << from.fraction_bits,
                        1 - from.bias - from.fraction_bits, sign, 32 - from.bits);
}

/* Declares `small`: the magnitude `size` as a number of least subnormals, rounded to the nearest even. */
static const char *subnormal_rounding(const c_program *program, small_float to)
{
    int power = 1 - to.bias - to.fraction_bits + F32_FRACTION_BITS;
    /* Adding a power of two whose last place is the least subnormal does it, if addition rounds that way. */
    if (!program->target->rounds_to_zero)
        return arena_format(program->pool, "const $U small = as_$U(as_$T(size) + 0x1p%df) - as_uint(0x1p%df);", power,
                            power);
    return arena_format(program->pool,
                        "const $U digits = (size & 0x7fffffu) | 0x800000u, shift = min(%du - (size >> 23), ($U)(31));\n"
                        "const $U small = (digits + (($U)(1) << shift >> 1) - 1u + (digits >> shift & 1u)) >> shift;",
                        F32_BIAS + power);
}

static const char *narrowing_body(const c_program *program, small_float to)
{
    int shift = F32_FRACTION_BITS - to.fraction_bits, rebias = F32_BIAS - to.bias;
    return arena_format(program->pool,
                        "const $U size = as_$U(x) & 0x7fffffffu;\n"
                        "const $U normal = (size - (%du << 23) + %#xu + (size >> %d & 1u)) >> %d;\n"
                        "%s\n"
                        "const $U rounded = size < %du << 23 ? small : min(normal, ($U)(%#xu));\n"
                        "return @%s((x != x ? ($U)(%#xu) : rounded) | (as_$U(x) >> %d & %#xu));",
                        rebias, (1 << (shift - 1)) - 1, shift, shift, subnormal_rounding(program, to), rebias + 1,
                        to.first_special, to.bits == 8 ? "uchar" : "ushort", to.nan, 32 - to.bits, 1 << (to.bits - 1));
}

static const char *widen_float(c_program *program, ir_type from, int lanes)
{
    c_helper helper = conversion(from, IR_F32, lanes, program);
    if (from == IR_F16 && !program->target->emulates_halves) {
        helper.body = "union { $T all; ushort lanes[sizeof x / 2]; } bits = {x};\n"
                      "return vload_half$N(0, (const __private half *)bits.lanes);";
        add_native_half(&helper, true);
    } else if (from == IR_BF16) {
        helper.body = "return as_float$N(@uint(x) << 16);";
    } else {
        helper.body = widening_body(program->pool, small_floats[from]);
    }
    return c_use(program, &helper);
}

static const char *narrow_float(c_program *program, ir_type to, int lanes)
{
    c_helper helper = conversion(IR_F32, to, lanes, program);
    if (to == IR_F16 && !program->target->emulates_halves) {
        helper.body = "union { ushort$N all; ushort lanes[sizeof x / 4]; } bits;\n"
                      "vstore_half$N_rte(x, 0, (__private half *)bits.lanes);\n"
                      "return bits.all;";
        add_native_half(&helper, false);
    } else if (to == IR_BF16) {
        helper.body = "const $U bits = as_$U(x);\n"
                      "return @ushort((x != x ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);";
    } else {
        helper.body = narrowing_body(program, small_floats[to]);
    }
    return c_use(program, &helper);
}

static const char *round_to_odd(c_program *program, ir_type from, int lanes)
{
    c_helper helper = conversion(from, IR_F32, lanes, program);
    helper.name = arena_format(program->pool, "odd_%s", helper.name);
    if (from == IR_F64) {
        helper.body = "const int$N bits = as_int$N(@float(x));\n"
                      "const $T back = @double(as_float$N(bits));\n"
                      "const int$N truncated = @int(fabs(back) > fabs(x)) ? bits - 1 : bits;\n"
                      "return as_float$N(@int(back != x) ? truncated | 1 : bits);";
        return c_use(program, &helper);
    }
    helper.body = "const $U size = x < ($t)0 ? -as_$U(x) : as_$U(x);\n"
                  "const $U dropped = ~($U)(0) >> clz(size | ($u)1) >> 24;\n"
                  "const float$N kept = @float((size | ((size & dropped) + dropped)) & ~dropped);\n"
                  "return @int(x < ($t)0) ? -kept : kept;";
    return c_use(program, &helper);
}

static const char *saturate(c_program *program, ir_type from, ir_type to, int lanes)
{
    int bytes = ir_type_bytes(to), value_bits = 8 * bytes - ir_type_is_signed(to);
    const char *suffix = from == IR_F32 ? "f" : "";
    c_helper helper = conversion(from, to, lanes, program);
    helper.body = "const $T low = ($T)($0), high = ($T)($1), zero = ($T)(0);\n"
                  "const $2$N inside = @$2(x < high ? (x > low ? x : low) : zero);\n"
                  "return @$3(x >= high) ? ($2$N)(($2)$4) : inside;";
    if (bytes < 4) /* a float holds the greatest value exactly */
        helper.body = "const $T low = ($T)($0), high = ($T)($4), number = $5, raised = number > low ? number : low;\n"
                      "return @$2(raised < high ? raised : high);";
    helper.words[5] = ir_type_is_signed(to) ? "x == x ? x : ($T)(0)" : "x";
    helper.words[0] = ir_type_is_signed(to) ? arena_format(program->pool, "-0x1p%d%s", value_bits, suffix) : "0";
    helper.words[1] = arena_format(program->pool, "0x1p%d%s", value_bits, suffix);
    helper.words[2] = c_type_name(program, (c_type){to, 1});
    helper.words[3] = c_type_name(program, (c_type){c_integer(bytes, true), 1});
    helper.words[4] = arena_format(program->pool, "0x%llxUL", ~0ULL >> (64 - value_bits));
    return c_use(program, &helper);
}

static const char *step_to_f32(c_program *program, ir_type from, int lanes)
{
    if (c_is_narrow_float(from))
        return widen_float(program, from, lanes);
    return ir_type_bytes(from) < 4 ? c_converter(program, (c_type){IR_F32, lanes}) : round_to_odd(program, from, lanes);
}

static const char *step_from_f32(c_program *program, ir_type to, int lanes)
{
    if (c_is_narrow_float(to))
        return narrow_float(program, to, lanes);
    return to == IR_F64 ? c_converter(program, (c_type){to, lanes}) : saturate(program, IR_F32, to, lanes);
}

const char *c_conversion(c_program *program, ir_type from, ir_type to, int lanes)
{
    if (from == IR_F32)
        return step_from_f32(program, to, lanes);
    if (to == IR_F32)
        return step_to_f32(program, from, lanes);
    if (!c_is_narrow_float(from) && !c_is_narrow_float(to))
        return saturate(program, from, to, lanes);
    c_helper helper = conversion(from, to, lanes, program);
    helper.words[0] = step_to_f32(program, from, lanes);
    helper.words[1] = step_from_f32(program, to, lanes);
    helper.body = "return $1($0(x));";
    return c_use(program, &helper);
}

/* Integer dot products: a row for each instruction, and standard code for a device that has none. Every one is exact
 * for all inputs, which rules out x86's pmaddubsw, since that saturates. A helper adds the product of `a` and `b` to
 * `c`. */
#include "ir/value/dot.h"
#include "emit/program.h"
#include "ir/value/op.h"

typedef enum dot_device { DOT_CPU, DOT_GPU, DOT_PTX } dot_device;

typedef struct dot_instruction {
    ir_op op;
    dot_device device;
    int lanes;
    const char *test; /* for the preprocessor */
    const char *body;
} dot_instruction;

#define IN_ASSEMBLY(text, kind)                                                                                        \
    "__asm__(\"" text "\" : \"+" kind "\"(c) : \"" kind "\"(a), \"" kind "\"(b));\nreturn c;"
#define PLUS_C(product) "return as_$T(as_$U(c) + as_$U(" product "));"
#define VNNI "defined(" C_AVX512 ") && defined(__AVX512VNNI__)"
#define ARM "defined(" C_NATIVE ") && defined(__ARM_FEATURE_DOTPROD)"
#define RDNA2 "defined(__GFX10__) && !defined(__gfx1010__) && !defined(__gfx1013__)"
#define CDNA "defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)"
#define RDNA3 "defined(__GFX11__) || defined(__GFX12__)"
#define KHRONOS "defined(cl_khr_integer_dot_product) && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)"
#define MALI "defined(cl_arm_integer_dot_product_accumulate_int8)"

/* The first that applies is used. The compiler makes VNNI's vpdpwssd of a pmaddwd and its addition. */
static const dot_instruction instructions[] = {
    {IR_DOT_I16, DOT_CPU, 4, "defined(" C_NATIVE ") && defined(__SSE2__)",
     PLUS_C("__builtin_ia32_pmaddwd128(as_short8(a), as_short8(b))")},
    {IR_DOT_I16, DOT_CPU, 8, "defined(" C_AVX2 ")", PLUS_C("__builtin_ia32_pmaddwd256(as_short16(a), as_short16(b))")},
    {IR_DOT_I16, DOT_CPU, 16, "defined(" C_AVX512 ")",
     "typedef short fields __attribute__((ext_vector_type(32)));\n" PLUS_C(
         "__builtin_ia32_pmaddwd512(__builtin_astype(a, fields), __builtin_astype(b, fields))")},
    {IR_DOT_U8_I8, DOT_CPU, 8, VNNI, IN_ASSEMBLY("vpdpbusd %2, %1, %0", "v")},
    {IR_DOT_U8_I8, DOT_CPU, 16, VNNI, IN_ASSEMBLY("vpdpbusd %2, %1, %0", "v")},
    {IR_DOT_I8, DOT_CPU, 4, ARM, IN_ASSEMBLY("sdot %0.4s, %1.16b, %2.16b", "w")},
    {IR_DOT_U8, DOT_CPU, 4, ARM, IN_ASSEMBLY("udot %0.4s, %1.16b, %2.16b", "w")},
    {IR_DOT_I8, DOT_PTX, 1, "1", IN_ASSEMBLY("dp4a.s32.s32 %0, %1, %2, %0;", "r")},
    {IR_DOT_U8, DOT_PTX, 1, "1", IN_ASSEMBLY("dp4a.u32.u32 %0, %1, %2, %0;", "r")},
    {IR_DOT_U8_I8, DOT_PTX, 1, "1", IN_ASSEMBLY("dp4a.u32.s32 %0, %1, %2, %0;", "r")},
    {IR_DOT_I8, DOT_GPU, 1, RDNA2 " || " CDNA, "return __builtin_amdgcn_sdot4(a, b, c, false);"},
    {IR_DOT_U8, DOT_GPU, 1, RDNA2 " || " CDNA " || " RDNA3, "return __builtin_amdgcn_udot4(a, b, c, false);"},
    {IR_DOT_I8, DOT_GPU, 1, RDNA3, "return __builtin_amdgcn_sudot4(true, a, true, b, c, false);"},
    {IR_DOT_U8_I8, DOT_GPU, 1, RDNA3, "return __builtin_amdgcn_sudot4(false, a, true, b, c, false);"},
    {IR_DOT_I8, DOT_GPU, 1, KHRONOS, PLUS_C("dot_4x8packed_ss_int(as_uint(a), as_uint(b))")},
    {IR_DOT_U8, DOT_GPU, 1, KHRONOS, PLUS_C("dot_4x8packed_uu_uint(as_uint(a), as_uint(b))")},
    {IR_DOT_U8_I8, DOT_GPU, 1, KHRONOS, PLUS_C("dot_4x8packed_us_int(as_uint(a), as_uint(b))")},
    {IR_DOT_I8, DOT_GPU, 1, MALI,
     "#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable\n"
     "return arm_dot_acc(as_char4(a), as_char4(b), c);"},
};

static const char *field_of(arena *pool, const char *word, ir_type type, int position)
{
    int bits = 8 * ir_type_bytes(type);
    if (!ir_type_is_signed(type))
        return arena_format(pool, "(%s >> %d & 255)", word, position * bits);
    return arena_format(pool, "(as_$T(as_$U(%s) << %d) >> %d)", word, 32 - bits - position * bits, 32 - bits);
}

static void write_standard(text *out, c_program *program, c_helper *helper, ir_op op, int widest)
{
    int lanes = helper->type.lanes;
    if (lanes > widest) {
        helper->words[0] = c_dot(program, op, lanes / 2);
        text_add(out, "return ($T)($0(a.lo, b.lo, c.lo), $0(a.hi, b.hi, c.hi));");
        return;
    }
    if (op == IR_DOT_U8_I8 && !program->target->is_gpu) { /* as the even bytes and the odd ones, widened in place */
        helper->words[0] = c_dot(program, IR_DOT_I16, lanes);
        text_add(out, "const $U even = as_$U(b) & 0x00ff00ffu, odd = as_$U(b) >> 8 & 0x00ff00ffu;\n"
                      "c = $0(a & 0x00ff00ff, as_$T(even | (even & 0x00800080u) * 0x1feu), c);\n"
                      "return $0(a >> 8 & 0x00ff00ff, as_$T(odd | (odd & 0x00800080u) * 0x1feu), c);");
        return;
    }
    ir_type first = ir_dot_field_type(op, 0), second = ir_dot_field_type(op, 1);
    text_add(out, "return as_$T(as_$U(c)");
    for (int k = 0; k < 4 / ir_type_bytes(first); k++)
        text_format(out, " +\n    as_$U(%s * %s)", field_of(program->pool, "a", first, k),
                    field_of(program->pool, "b", second, k));
    text_add(out, ");");
}

const char *c_dot(c_program *program, ir_op op, int lanes)
{
    const ir_target *target = program->target;
    dot_device device = !target->is_gpu ? DOT_CPU : target->has_ampere_ptx ? DOT_PTX : DOT_GPU;
    c_helper helper = {.name = arena_format(program->pool, "%s_$T", ir_op_name(op)),
                       .returns = "$T",
                       .parameters = "$T a, $T b, $T c",
                       .type = {IR_I32, lanes}};
    text body = {.pool = program->pool};
    for (const dot_instruction *row = instructions; row < instructions + COUNT_OF(instructions); row++)
        if (row->op == op && row->device == device && row->lanes == lanes)
            text_format(&body, "#%s %s\n%s\n", body.length ? "elif" : "if", row->test, row->body);
    bool has_rows = body.length > 0;
    text_add(&body, has_rows ? "#else\n" : "");
    write_standard(&body, program, &helper, op, target->is_gpu ? 1 : target->vector_bytes / 4);
    text_add(&body, has_rows ? "\n#endif" : "");
    helper.body = text_string(&body);
    return c_use(program, &helper);
}

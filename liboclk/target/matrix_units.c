/* The table of matrix instructions. docs/gpu.md names the vendors' sources for their lanes. */
#include "target/matrix_units.h"

#include "base/arena.h"

#include <string.h>

const char *const matrix_unit_names[UNIT_COUNT + 1] = {"own",   "ampere", "hopper", "rdna3", "rdna4",
                                                       "cdna2", "cdna3",  "xe",     "xe2",   NULL};

static const matrix_shape m16n8k16 = {{"b432", "c10a"}, {"432", "b10a"}, {"b432", "10a"}, false, 2, 4};
static const matrix_shape m16n8k32 = {{"c432", "d10ba"}, {"432", "c10ba"}, {"b432", "10a"}, false, 2, 4};
static const matrix_shape m16n8k4 = {{"a432", "10"}, {"432", "10"}, {"b432", "10a"}, false, 2, 8};
static const matrix_shape m8n8k4 = {{"432", "10"}, {"432", "10"}, {"432", "10a"}, false, 2, 8};
/* Both halves of the wave hold the same operands. */
static const matrix_shape wmma3 = {{"3210", "dcba"}, {"3210", "dcba"}, {"cba4", "3210"}, true, 4, 16};
static const matrix_shape wmma4 = {{"3210", "4cba"}, {"3210", "4cba"}, {"4cba", "3210"}, true, 8, 16};
static const matrix_shape mfma_k4 = {{"3210", "54"}, {"3210", "54"}, {"54ba", "3210"}, true, 4, 16};
static const matrix_shape mfma_k16 = {{"3210", "54ba"}, {"3210", "54ba"}, {"54ba", "3210"}, true, 4, 16};
static const matrix_shape mfma_k32 = {{"3210", "54cba"}, {"3210", "54cba"}, {"54ba", "3210"}, true, 4, 16};
static const matrix_shape mfma_f64 = {{"3210", "54"}, {"3210", "54"}, {"ba54", "3210"}, true, 2, 16};
static const matrix_shape xe_k16 = {{"dcb", "210a"}, {"210", "dcba"}, {"cba", "210"}, true, 8, 16};
static const matrix_shape xe_k32 = {{"edc", "210ba"}, {"210", "edcba"}, {"cba", "210"}, true, 8, 16};
static const matrix_shape xe2_k16 = {{"cba", "3210"}, {"3210", "dcba"}, {"cba", "3210"}, true, 8, 16};
static const matrix_shape xe2_k32 = {{"dcb", "3210a"}, {"3210", "edcba"}, {"cba", "3210"}, true, 8, 16};

#define ON(unit) (1U << UNIT_##unit)

/* $t and $T are the types of one sum and of all. */
#define PTX_NARROW(form, element, shape, kind)                                                                         \
    {                                                                                                                  \
        "mma.sync", ON(AMPERE) | ON(HOPPER), element, &(shape),                                                        \
            "$t d0 = sums.s0, d1 = sums.s1, d2 = sums.s2, d3 = sums.s3;\n"                                             \
            "__asm__ volatile(\"mma.sync.aligned." form                                                                \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\"\n"                                     \
            "    : \"+" kind "\"(d0), \"+" kind "\"(d1), \"+" kind "\"(d2), \"+" kind "\"(d3)\n"                       \
            "    : \"r\"(a0), \"r\"(a1), \"r\"(a2), \"r\"(a3), \"r\"(b0), \"r\"(b1));\n"                               \
            "return ($T)(d0, d1, d2, d3);",                                                                            \
            .has_ldmatrix = true                                                                                       \
    }

static const char ptx_m8n8k4[] =
    "$t d0 = sums.s0, d1 = sums.s1;\n"
    "__asm__ volatile(\"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};\"\n"
    "    : \"+d\"(d0), \"+d\"(d1) : \"d\"(a0), \"d\"(b0));\n"
    "return ($T)(d0, d1);";
static const char ptx_m16n8k4[] =
    "$t d0 = sums.s0, d1 = sums.s1, d2 = sums.s2, d3 = sums.s3;\n"
    "__asm__ volatile(\"mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, \"\n"
    "    \"{%0, %1, %2, %3};\" : \"+d\"(d0), \"+d\"(d1), \"+d\"(d2), \"+d\"(d3) : \"d\"(a0), \"d\"(a1), \"d\"(b0));\n"
    "return ($T)(d0, d1, d2, d3);";

/* Clang's back end ends the process if it is given another chip's built-in, or RDNA3's before version 16. An error in
 * the front end only fails the build. */
#define AMD(chip, call)                                                                                                \
    "#if !(" chip ")\n#error the compiler does not have this matrix instruction\n#endif\n"                             \
    "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\nreturn __builtin_amdgcn_" call ";"
#define GFX11 "defined(__GFX11__) && __clang_major__ >= 16"
#define GFX12 "defined(__GFX12__)"
#define GFX9 "defined(__GFX9__)"
#define WIDE(type, word) "as_" type "((uint8)(" word "0, " word "1))"
#define INTEL(name, a) "return intel_sub_group_" name "(" a ", " WIDE("int8", "b") ", sums);", false, true

/* CDNA2 has no rows for 16-bit floats, since its instructions flush their subnormals. */
static const matrix_instruction instructions[] = {
    PTX_NARROW("m16n8k16.row.col.f32.f16.f16.f32", IR_F16, m16n8k16, "f"),
    PTX_NARROW("m16n8k16.row.col.f32.bf16.bf16.f32", IR_BF16, m16n8k16, "f"),
    PTX_NARROW("m16n8k32.row.col.s32.s8.s8.s32", IR_I8, m16n8k32, "r"),
    {"mma.sync", ON(AMPERE), IR_F64, &m8n8k4, ptx_m8n8k4, .waits_for_tuner = true},
    {"mma.sync", ON(HOPPER), IR_F64, &m16n8k4, ptx_m16n8k4, .waits_for_tuner = true},

    {"WMMA", ON(RDNA3), IR_F16, &wmma3,
     .code = AMD(GFX11, "wmma_f32_16x16x16_f16_w32(" WIDE("half16", "a") ", " WIDE("half16", "b") ", sums)")},
    {"WMMA", ON(RDNA3), IR_BF16, &wmma3,
     .code = AMD(GFX11, "wmma_f32_16x16x16_bf16_w32(" WIDE("short16", "a") ", " WIDE("short16", "b") ", sums)")},
    {"WMMA", ON(RDNA3), IR_I8, &wmma3,
     .code = AMD(GFX11, "wmma_i32_16x16x16_iu8_w32(true, as_int4(a0), true, as_int4(b0), sums, false)")},
    {"WMMA", ON(RDNA4), IR_F16, &wmma4,
     .code = AMD(GFX12, "wmma_f32_16x16x16_f16_w32_gfx12(as_half8(a0), as_half8(b0), sums)")},
    {"WMMA", ON(RDNA4), IR_BF16, &wmma4,
     .code = AMD(GFX12, "wmma_f32_16x16x16_bf16_w32_gfx12(as_short8(a0), as_short8(b0), sums)")},
    {"WMMA", ON(RDNA4), IR_I8, &wmma4,
     .code = AMD(GFX12, "wmma_i32_16x16x16_iu8_w32_gfx12(true, as_int2(a0), true, as_int2(b0), sums, false)")},

    {"MFMA", ON(CDNA3), IR_F16, &mfma_k16,
     .code = AMD(GFX9, "mfma_f32_16x16x16f16(as_half4(a0), as_half4(b0), sums, 0, 0, 0)")},
    {"MFMA", ON(CDNA3), IR_BF16, &mfma_k16,
     .code = AMD(GFX9, "mfma_f32_16x16x16bf16_1k(as_short4(a0), as_short4(b0), sums, 0, 0, 0)")},
    {"MFMA", ON(CDNA2), IR_I8, &mfma_k16,
     .code = AMD(GFX9, "mfma_i32_16x16x16i8(as_int(a0), as_int(b0), sums, 0, 0, 0)")},
    {"MFMA", ON(CDNA3), IR_I8, &mfma_k32,
     .code = AMD(GFX9, "mfma_i32_16x16x32_i8(as_long(a0), as_long(b0), sums, 0, 0, 0)")},
    {"MFMA", ON(CDNA2) | ON(CDNA3), IR_F32, &mfma_k4, .code = AMD(GFX9, "mfma_f32_16x16x4f32(a0, b0, sums, 0, 0, 0)")},
    {"MFMA", ON(CDNA2) | ON(CDNA3), IR_F64, &mfma_f64, .code = AMD(GFX9, "mfma_f64_16x16x4f64(a0, b0, sums, 0, 0, 0)")},

    {"DPAS", ON(XE), IR_F16, &xe_k16, .code = INTEL("f16_f16_matrix_mad_k16", WIDE("int8", "a"))},
    {"DPAS", ON(XE), IR_BF16, &xe_k16, .code = INTEL("bf16_bf16_matrix_mad_k16", WIDE("int8", "a"))},
    {"DPAS", ON(XE), IR_I8, &xe_k32, .code = INTEL("i8_i8_matrix_mad_k32", WIDE("int8", "a"))},
    {"DPAS", ON(XE2), IR_F16, &xe2_k16, .code = INTEL("f16_f16_matrix_mad_k16", "as_short8(a0)")},
    {"DPAS", ON(XE2), IR_BF16, &xe2_k16, .code = INTEL("bf16_bf16_matrix_mad_k16", "as_short8(a0)")},
    {"DPAS", ON(XE2), IR_I8, &xe2_k32, .code = INTEL("i8_i8_matrix_mad_k32", "as_short8(a0)")},
};

const matrix_instruction *matrix_instruction_of(matrix_unit unit, ir_type element)
{
    for (const matrix_instruction *row = instructions; row < instructions + COUNT_OF(instructions); row++)
        if (row->element == element && row->units >> unit & 1)
            return row;
    return NULL;
}

matrix_unit matrix_unit_of(const matrix_instruction *instruction)
{
    return (matrix_unit)__builtin_ctz(instruction->units);
}

ir_type matrix_sum_type(ir_type element)
{
    return element == IR_F16 || element == IR_BF16 ? IR_F32 : element == IR_I8 ? IR_I32 : element;
}

/* How many different values the bits of one kind take. */
static int span_of(const char *bits, bool (*is_counted)(char bit))
{
    int span = 1;
    for (; *bits; bits++)
        span <<= is_counted(*bits);
    return span;
}

/* Which column of a tile is which of the instruction's is free, if the right operand agrees with the sums. This moves
 * the bits of a vector to the end of both, and the lane's bits just before them. */
static void order_columns(fragments *f, const char *sums, const char *lines)
{
    int placed = 0;
    for (int rank = 0; rank < 3; rank++) {
        for (int at = 0; sums[at]; at++) {
            if (rank != (is_lane_bit(sums[at]) ? 1 : 1 << (sums[at] - 'a') < f->lanes ? 2 : 0))
                continue;
            f->sums[MATRIX_RIGHT][placed] = sums[at];
            f->lines[MATRIX_RIGHT][placed++] = lines[at];
        }
    }
}

fragments fragments_of(const matrix_instruction *instruction)
{
    const matrix_shape *shape = instruction->shape;
    fragments f = {.lanes = shape->lanes, .depth = 1 << strlen(shape->a[1])};
    for (int which = 0; which < 2; which++) {
        const char *const *operand = which == shape->is_swapped ? shape->a : shape->b;
        const char *sums = shape->d[which != shape->is_swapped];
        memcpy(f.lines[which], operand[0], strlen(operand[0]));
        memcpy(f.points[which], operand[1], strlen(operand[1]));
        memcpy(f.sums[which], sums, strlen(sums));
        if (which == MATRIX_RIGHT)
            order_columns(&f, sums, operand[0]);
        f.items[which] = span_of(sums, is_lane_bit);
        f.own[which] = span_of(sums, is_value_bit);
        f.extents[which] = f.items[which] * f.own[which];
        f.values[which] = span_of(operand[0], is_value_bit) * span_of(operand[1], is_value_bit);
    }
    f.warp = f.items[MATRIX_LEFT] * f.items[MATRIX_RIGHT];
    f.sum_count = f.own[MATRIX_LEFT] * f.own[MATRIX_RIGHT];
    return f;
}

/* Conversions, operations, vectors, formulas and the limits of a graph. */
#include "graph_test.h"
#include "ir/value/cost.h"
#include "ir/value/eval.h"

#include <math.h>
#include <string.h>

static uint64_t narrowed(ir_type type, double value)
{
    return ir_value_cast(IR_F64, type, (ir_value){.f = value}).u;
}

static double widened(ir_type type, uint64_t bits)
{
    return ir_value_cast(type, IR_F64, (ir_value){.u = bits}).f;
}

/* Between each two neighbours: the tie goes to the even one, and a double's last bit either side of it decides. */
static void check_rounding(ir_type type, uint64_t largest)
{
    uint64_t sign = ir_type_bytes(type) == 2 ? 0x8000 : 0x80;
    for (uint64_t bits = 0; bits < largest; bits++) {
        double low = widened(type, bits), high = widened(type, bits + 1), tie = (low + high) / 2;
        assert_true(low < high);
        assert_int_equal(narrowed(type, -low), bits | sign);
        assert_int_equal(narrowed(type, tie), bits + bits % 2);
        assert_int_equal(narrowed(type, nextafter(tie, 0)), bits);
        assert_int_equal(narrowed(type, nextafter(tie, INFINITY)), bits + 1);
    }
    assert_true(isnan(widened(type, narrowed(type, NAN))));
}

static void narrow_floats_round_once(void **state)
{
    (void)state;
    check_rounding(IR_F16, 0x7bff);
    check_rounding(IR_BF16, 0x7f7f);
    check_rounding(IR_F8E4M3, 0x7e);
    check_rounding(IR_F8E5M2, 0x7b);
    assert_true(widened(IR_F16, 0x7bff) == 65504 && widened(IR_F16, 1) == 0x1p-24 && widened(IR_BF16, 0x3f80) == 1);
    assert_true(widened(IR_F8E4M3, 0x7e) == 448 && widened(IR_F8E4M3, 1) == 0x1p-9 &&
                widened(IR_F8E5M2, 0x7b) == 57344);
    assert_int_equal(narrowed(IR_F16, 65519.9), 0x7bff);
    assert_int_equal(narrowed(IR_F16, 65520), 0x7c00);
    assert_int_equal(narrowed(IR_F8E4M3, 464), 0x7e);
    assert_int_equal(narrowed(IR_F8E4M3, 464.1), 0x7f);
    assert_int_equal(narrowed(IR_F8E4M3, -INFINITY), 0xff);
    assert_int_equal(narrowed(IR_F8E5M2, 1e300), 0x7c);
    int64_t past_tie = (INT64_C(1) << 62) + (INT64_C(1) << 54) + 1;
    assert_int_equal(ir_value_cast(IR_I64, IR_BF16, (ir_value){.i = past_tie}).u, 0x5e81);
    assert_int_equal(ir_value_cast(IR_I64, IR_BF16, (ir_value){.i = past_tie - 1}).u, 0x5e80);
    assert_true(ir_value_cast(IR_U64, IR_F32, (ir_value){.u = 0x8000008000000001}).f == 0x1.000002p63);
}

static void stores_saturate_floats_and_wrap_integers(ir_graph *g)
{
    assert_described(ir_float(g, IR_I32, 3e9), "2147483647");
    assert_described(ir_float(g, IR_I64, -INFINITY), "-9223372036854775808");
    assert_described(ir_float(g, IR_U64, 1e30), "18446744073709551615");
    assert_described(ir_float(g, IR_U8, -3.5), "0");
    assert_described(ir_float(g, IR_I8, -3.9), "-3");
    assert_described(ir_float(g, IR_I16, NAN), "0");
    assert_described(ir_float(g, IR_BOOL, NAN), "true");
    assert_described(ir_int(g, IR_I8, 200), "-56");
    assert_described(ir_int(g, IR_BOOL, 256), "true");
    assert_described(ir_bitcast(g, IR_U32, ir_bitcast(g, IR_F32, ir_int(g, IR_U32, 0x7f800001))), "2139095041");
    unsigned char bytes[9] = {0};
    ir_value_store(IR_I16, bytes + 1, (ir_value){.i = -2});
    assert_int_equal(ir_value_load(IR_U16, bytes + 1).i, 65534);
    assert_int_equal(bytes[3], 0);
}

static void integer_operations_are_total(void **state)
{
    (void)state;
    static const struct {
        ir_op op;
        ir_type type;
        int64_t a, b, expected;
    } cases[] = {
        {IR_DIV, IR_I32, INT32_MIN, -1, INT32_MIN},
        {IR_DIV, IR_I64, INT64_MIN, -1, INT64_MIN},
        {IR_DIV, IR_I32, 7, 0, 0},
        {IR_MOD, IR_I32, 7, 0, 0},
        {IR_DIV, IR_I32, -7, 2, -3},
        {IR_REM, IR_I32, -7, 2, -1},
        {IR_FLOORDIV, IR_I32, -7, 2, -4},
        {IR_MOD, IR_I32, 7, -2, -1},
        {IR_DIV, IR_U64, -1, 2, INT64_MAX},
        {IR_SHL, IR_I32, 1, 63, INT32_MIN},
        {IR_SHR, IR_I32, -8, 33, -4},
        {IR_SHR, IR_U32, 0x80000000, 31, 1},
        {IR_MULHI, IR_I32, -2, INT32_MAX, -1},
        {IR_MULHI, IR_U32, UINT32_MAX, UINT32_MAX, UINT32_MAX - 1},
        {IR_MULHI, IR_U64, -1, -1, -2},
        {IR_MULHI, IR_I64, INT64_MIN, 6, -3},
        {IR_ABS, IR_I32, INT32_MIN, 0, INT32_MIN},
        {IR_CLZ, IR_I32, 0, 0, 32},
        {IR_CLZ, IR_I64, 1, 0, 63},
        {IR_POPCOUNT, IR_I32, -1, 0, 32},
        {IR_MIN, IR_U64, -1, 3, 3},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        ir_value args[3] = {{.i = cases[k].a}, {.i = cases[k].b}};
        assert_int_equal(ir_eval(cases[k].op, cases[k].type, cases[k].type, args).i, cases[k].expected);
    }
}

static void only_exact_float_identities_apply(ir_graph *g)
{
    ir_node *x = ir_var(g, "x", IR_F32, 1), *nan = ir_float(g, IR_F32, NAN), *one = ir_int(g, IR_F32, 1);
    assert_described(ir_plus(g, x, 0), "x + 0.0");
    assert_described(ir_times(g, x, 0), "x * 0.0");
    assert_described(ir_sub(g, x, x), "x - x");
    assert_described(ir_not(g, ir_lt(g, x, one)), "!(x < 1.0)");
    assert_described(ir_add(g, ir_float(g, IR_F32, -0.0), ir_mul(g, one, x)), "x");
    assert_described(ir_cast(g, IR_F32, ir_cast(g, IR_F16, x)), "f32(f16(x))");
    assert_described(ir_min(g, one, nan), "nan");
    assert_described(ir_max(g, nan, one), "nan");
    assert_described(ir_binary(g, IR_FMAX, nan, one), "1.0");
}

static void stepvectors_are_shared_and_folded(ir_graph *g)
{
    ir_node *step = ir_step(g, IR_I32, 4), *odd = ir_plus(g, ir_times(g, step, 2), 1), *i = ir_var(g, "i", IR_INDEX, 1);
    assert_ptr_equal(ir_step(g, IR_I32, 4), step);
    assert_described(odd, "pack(1, 3, 5, 7)");
    assert_ptr_equal(ir_binary(g, IR_SHR, odd, ir_int(g, IR_I32, 1)), step);
    ir_node *open = ir_add(g, i, ir_times(g, ir_step(g, IR_INDEX, IR_OPEN_LANES), 3));
    assert_int_equal(open->lanes, IR_OPEN_LANES);
    assert_described(ir_lane(g, open, 2), "i + 6");
    assert_described(ir_sub(g, open, open), "splat(0)");
    assert_described(ir_lane(g, ir_step(g, IR_F8E5M2, 16), 8), "8.0");
    assert_described(ir_lane(g, ir_step(g, IR_F8E5M2, 16), 9), "shuffle(step; 9)");
}

static void moves_between_lanes_cancel(ir_graph *g)
{
    ir_node *v = ir_var(g, "v", IR_F32, 2), *w = ir_var(g, "w", IR_F32, 2);
    ir_node *swapped = ir_pack(g, (ir_node *[]){ir_lane(g, v, 1), ir_lane(g, v, 0)}, 2);
    assert_described(swapped, "shuffle(v; 1, 0)");
    assert_ptr_equal(ir_shuffle(g, swapped, NULL, (int64_t[]){1, 0}, 2), v);
    assert_ptr_equal(ir_shuffle(g, v, w, (int64_t[]){2, 3}, 2), w);
    assert_ptr_equal(ir_lane(g, ir_shuffle(g, v, w, (int64_t[]){0, 2, 1, 3}, 4), 3), ir_lane(g, w, 1));
}

static void costs_count_registers_and_share_values(ir_graph *g)
{
    ir_node *step = ir_step(g, IR_I32, 16), *v = ir_add(g, ir_var(g, "v", IR_I32, 16), step);
    assert_int_equal(ir_op_cost(step, 64), 1);
    assert_int_equal(ir_op_cost(step, 16), 4);
    assert_int_equal(ir_op_cost(step, 0), 0);
    assert_int_equal(ir_cost(ir_mul(g, v, v), 32, &(ir_map){.pool = g->pool}), 6);
}

static void shared_values_are_visited_once(ir_graph *g)
{
    ir_node *x = ir_in_slot(ir_var(g, "x", IR_U32, 1), 1), *value = x;
    uint32_t expected = 12345;
    for (int k = 0; k < 300; k++) {
        value = ir_add(g, ir_mul(g, value, value), value);
        expected = expected * expected + expected;
    }
    const ir_formula *formula = ir_formula_create(g->pool, value);
    assert_int_equal(ir_formula_run(formula, (ir_value[]){{0}, {.i = 12345}}).i, expected);
    assert_true(ir_formula_reads(formula, 1) && !ir_formula_reads(formula, 0));
    assert_true(ir_is_int(ir_replace(g, value, x, ir_int(g, IR_U32, 12345)), expected));
    assert_true(strlen(described(g, value)) < 4000);

    ir_node *n = ir_in_slot(ir_var(g, "n", IR_INDEX, 1), 0), *tiles = ir_ceildiv(g, n, ir_index(g, 8));
    formula = ir_formula_create(g->pool, ir_sub(g, ir_times(g, tiles, 8), ir_plus(g, n, 1)));
    assert_int_equal(ir_formula_run(formula, &(ir_value){.i = 17}).i, 6);
}

static void build_too_deep(ir_graph *g)
{
    ir_node *x = ir_var(g, "x", IR_F32, 1);
    for (int k = 0; k <= IR_MAX_DEPTH; k++)
        x = ir_unary(g, IR_SIN, x);
}

static void build_too_many(ir_graph *g)
{
    for (int k = 0; k <= IR_MAX_NODES; k++)
        ir_index(g, k);
}

static void build_mixed_types(ir_graph *g)
{
    ir_add(g, ir_int(g, IR_F32, 1), ir_int(g, IR_I32, 1));
}

static void limits_and_misuse_are_errors(void **state)
{
    (void)state;
    graph_test_fails(build_too_deep, OCLK_ERROR_UNSUPPORTED, "too deep");
    graph_test_fails(build_too_many, OCLK_ERROR_UNSUPPORTED, "too large");
    graph_test_fails(build_mixed_types, OCLK_ERROR_INTERNAL, "f32 and i32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_round_once),         GRAPH_TEST(stores_saturate_floats_and_wrap_integers),
        cmocka_unit_test(integer_operations_are_total),     GRAPH_TEST(only_exact_float_identities_apply),
        GRAPH_TEST(stepvectors_are_shared_and_folded),      GRAPH_TEST(moves_between_lanes_cancel),
        GRAPH_TEST(costs_count_registers_and_share_values), GRAPH_TEST(shared_values_are_visited_once),
        cmocka_unit_test(limits_and_misuse_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

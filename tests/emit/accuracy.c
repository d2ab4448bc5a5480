/* The float functions that the emitter writes itself keep OpenCL's error bounds, over evenly spread bit patterns. */
#include "device.h"
#include "ir/value/eval.h"

#include <float.h>
#include <math.h>

static const struct {
    ir_op op;
    double ulps;
} bounds[] = {{IR_ERF, 16}, {IR_LOG, 3}, {IR_LOG2, 3}, {IR_EXPM1, 3}, {IR_EXP, 3},
              {IR_TANH, 5}, {IR_SIN, 4}, {IR_COS, 4},  {IR_TAN, 5}};

static double error_in_ulps(ir_op op, ir_value x, double got)
{
    double exact = ir_eval(op, IR_F64, IR_F64, &x).f;
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    if (got == (float)exact)
        return 0;
    return fabs(got - exact) / fmax(ldexp(FLT_EPSILON, exact == 0 ? FLT_MIN_EXP - 1 : ilogb(exact)), FLT_TRUE_MIN);
}

/* Some are the floats nearest to multiples of pi/2, where reducing an argument cancels most. */
static ir_value argument(int position, int count)
{
    int multiple = position - count / 2;
    if (multiple >= 0 && multiple < 20000)
        return (ir_value){.f = (float)(multiple * M_PI_2)};
    return ir_value_from_bits(IR_F32, (uint64_t)position * (UINT32_MAX / (uint64_t)count));
}

static void within_bounds(ir_graph *g)
{
    int count = device_is_thorough() ? 1 << 24 : 1 << 20;
    group_builder *b = group_begin(g, "functions", 1);
    ir_node *at = ir_add(g, ir_times(g, b->kernel->group_id, IR_MAX_LANES), ir_step(g, IR_INDEX, IR_MAX_LANES));
    ir_node *x = group_load(b, group_add_buffer(b, "x", GROUP_GLOBAL, IR_F32, 1, NULL), &at, NULL);
    device_array arrays[1 + COUNT_OF(bounds)] = {device_array_of(g->pool, IR_F32, count)};
    for (int k = 0; k < COUNT_OF(bounds); k++) {
        group_store(b, group_add_buffer(b, "y", GROUP_GLOBAL, IR_F32, 1, NULL), &at, NULL,
                    ir_unary(g, bounds[k].op, x));
        arrays[1 + k] = device_array_of(g->pool, IR_F32, count);
    }
    for (int position = 0; position < count; position++)
        device_set(arrays[0], IR_F32, position, argument(position, count));
    device_build(&b->kernel, 1, FORM_BEST);
    device_run(b->kernel, (size_t)count / IR_MAX_LANES, arrays, NULL);

    for (int k = 0; k < COUNT_OF(bounds); k++) {
        double worst = 0;
        for (int position = 0; position < count; position++)
            worst = fmax(worst, error_in_ulps(bounds[k].op, argument(position, count),
                                              device_get(arrays[1 + k], IR_F32, position).f));
        print_message("%s: %.2f ulp\n", ir_op_name(bounds[k].op), worst);
        assert_true(worst <= bounds[k].ulps);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(within_bounds)};
    return cmocka_run_group_tests(tests, device_open, device_close);
}

/* The float functions that the emitter writes itself keep OpenCL's error bounds, against the C library's long doubles.
 */
#include "device.h"
#include "ir/value/eval.h"

#include <float.h>
#include <math.h>

typedef struct function {
    ir_op op;
    double ulps;
    long double (*exact)(long double); /* NULL for pow */
} function;

static const function functions[] = {
    {IR_ERF, 16, erfl},  {IR_LOG, 3, logl},   {IR_EXP, 3, expl},   {IR_TANH, 5, tanhl},   {IR_SIN, 4, sinl},
    {IR_COS, 4, cosl},   {IR_POW, 16, NULL},  {IR_LOG2, 3, log2l}, {IR_EXPM1, 3, expm1l}, {IR_ERFC, 16, erfcl},
    {IR_SINH, 4, sinhl}, {IR_COSH, 4, coshl}, {IR_TAN, 5, tanl}};
enum { DOUBLE_FUNCTIONS = 12 }; /* the first so many are written for doubles too */

static double error_in_ulps(ir_type type, long double exact, double got)
{
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    bool is_single = type == IR_F32;
    if (got == (is_single ? (float)exact : (double)exact))
        return !signbit(got) == !signbit(exact) ? 0 : INFINITY;
    int exponent = exact == 0 ? DBL_MIN_EXP - 1 : ilogbl(exact);
    long double unit = ldexpl(is_single ? FLT_EPSILON : DBL_EPSILON, exponent);
    return (double)(fabsl(got - exact) / fmaxl(unit, is_single ? FLT_TRUE_MIN : DBL_TRUE_MIN));
}

static double fraction(uint64_t *seed)
{
    return (double)(device_random(seed) >> 11) * 0x1p-53;
}

/* A quarter are bit patterns, and a quarter the numbers nearest to multiples of pi/2, where reducing an argument
 * cancels most. The others have moderate sizes, or lie around 1. */
static double argument(ir_type type, int position, int count, uint64_t *seed)
{
    static const double specials[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 709.7, -745.1, -708.5, 88.7, -103.9};
    int quarter = position / (count / 4), rank = position % (count / 4);
    if (rank % 1001 == 0)
        return specials[rank / 1001 % COUNT_OF(specials)];
    if (quarter == 0)
        return ir_value_from_bits(type,
                                  (uint64_t)rank * ((type == IR_F32 ? UINT32_MAX : UINT64_MAX) / (uint64_t)(count / 4)))
            .f;
    if (quarter == 1)
        return (double)((rank < 20000 ? rank : floor(exp2(31 * fraction(seed)))) * acosl(0));
    return quarter == 2 ? (2 * fraction(seed) - 1) * exp2(14 * fraction(seed) - 4) : 0.6 + fraction(seed);
}

/* Most exponents take the power anywhere from underflow to overflow, which is where its logarithm must be precise. */
static double exponent_for(ir_type type, double base, uint64_t *seed)
{
    static const double specials[] = {0, 1, -1, 2, -3, 0.5, INFINITY, -INFINITY, NAN};
    if (base < 0 || device_random(seed) % 64 == 0)
        return specials[device_random(seed) % COUNT_OF(specials)];
    return (2 * fraction(seed) - 1) * (type == IR_F32 ? 152 : 1080) / log2(base);
}

static void check_type(ir_graph *g, ir_type type, int function_count)
{
    int count = device_is_thorough() ? 1 << 24 : type == IR_F32 ? 1 << 20 : 1 << 18, lanes = 64 / ir_type_bytes(type);
    group_builder *b = group_begin(g, "functions", 1);
    ir_node *at = ir_add(g, ir_times(g, b->kernel->group_id, lanes), ir_step(g, IR_INDEX, lanes));
    ir_node *x = group_load(b, group_add_buffer(b, "x", GROUP_GLOBAL, type, 1, NULL), &at, NULL);
    ir_node *y = group_load(b, group_add_buffer(b, "y", GROUP_GLOBAL, type, 1, NULL), &at, NULL);
    device_array arrays[2 + COUNT_OF(functions)];
    for (int k = 0; k < 2 + function_count; k++)
        arrays[k] = device_array_of(g->pool, type, count);
    for (int k = 0; k < function_count; k++)
        group_store(b, group_add_buffer(b, "result", GROUP_GLOBAL, type, 1, NULL), &at, NULL,
                    functions[k].exact ? ir_unary(g, functions[k].op, x) : ir_binary(g, functions[k].op, x, y));
    uint64_t seed = 1;
    for (int position = 0; position < count; position++) {
        ir_value value = ir_value_cast(IR_F64, type, (ir_value){.f = argument(type, position, count, &seed)});
        device_set(arrays[0], type, position, value);
        device_set(arrays[1], type, position,
                   ir_value_cast(IR_F64, type, (ir_value){.f = exponent_for(type, value.f, &seed)}));
    }
    device_build(&b->kernel, 1, FORM_BEST);
    device_run(b->kernel, (size_t)(count / lanes), arrays, NULL);

    for (int k = 0; k < function_count; k++) {
        double worst = 0;
        for (int position = 0; position < count; position++) {
            long double a = device_get(arrays[0], type, position).f;
            long double exact =
                functions[k].exact ? functions[k].exact(a) : powl(a, device_get(arrays[1], type, position).f);
            worst = fmax(worst, error_in_ulps(type, exact, device_get(arrays[2 + k], type, position).f));
        }
        print_message("%s of %s: %.2f ulp\n", ir_op_name(functions[k].op), ir_type_name(type), worst);
        assert_true(worst <= functions[k].ulps);
    }
}

static void floats_are_within_bounds(ir_graph *g)
{
    check_type(g, IR_F32, COUNT_OF(functions));
}

static void doubles_are_within_bounds(ir_graph *g)
{
    check_type(g, IR_F64, DOUBLE_FUNCTIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(floats_are_within_bounds), GRAPH_TEST(doubles_are_within_bounds)};
    return cmocka_run_group_tests(tests, device_open, device_close);
}

/* Every operation and conversion on the device against the host's, on edge values and random ones. */
#include "device.h"
#include "ir/value/eval.h"
#include "ir/value/op.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { EDGES = 64, PAIRS = EDGES * EDGES, SAMPLES = 2 * PAIRS, ALL_HALVES = 1 << 16 };

/* OpenCL's bounds, in units of the last place, for f32 and f64. The rest are exact. OpenCL has none for
 * lgamma, whose last place is taken to be at least that of 1. */
static const double allowed_ulps[IR_OP_COUNT] = {
    [IR_SQRT] = 3,  [IR_RSQRT] = 2, [IR_EXP] = 3,   [IR_EXP2] = 3,  [IR_EXPM1] = 3,   [IR_LOG] = 3,
    [IR_LOG2] = 3,  [IR_LOG1P] = 2, [IR_SIN] = 4,   [IR_COS] = 4,   [IR_TAN] = 5,     [IR_TANH] = 5,
    [IR_ERF] = 16,  [IR_POW] = 16,  [IR_ATAN2] = 6, [IR_HYPOT] = 4, [IR_DIV] = 2.5,   [IR_ASIN] = 4,
    [IR_ACOS] = 4,  [IR_ATAN] = 5,  [IR_SINH] = 4,  [IR_COSH] = 4,  [IR_ASINH] = 4,   [IR_ACOSH] = 4,
    [IR_ATANH] = 5, [IR_ERFC] = 16, [IR_CBRT] = 2,  [IR_LOG10] = 3, [IR_LGAMMA] = 16, [IR_TGAMMA] = 16};

typedef struct trial {
    ir_op op;
    ir_type to;
    ir_node *constant; /* in place of the second operand, or NULL */
    int row;           /* of the output of type `to` */
} trial;

/* One kernel, with all the trials on one type of operand. */
typedef struct batch {
    group_builder *b;
    ir_type from;
    device_form form;
    int samples;
    ir_node *at, *operands[3];
    const group_buffer *outputs[IR_TYPE_COUNT];
    int rows[IR_TYPE_COUNT];
    LIST(trial) trials;
} batch;

static bool is_real(ir_type type)
{
    return (type >= IR_F64 && type <= IR_BOOL) || type == IR_INDEX;
}

static ir_value float_edge(ir_type type, int k)
{
    static const double sizes[EDGES / 2] = {0,
                                            1,
                                            0.5,
                                            1.5,
                                            2.5,
                                            3,
                                            0.1,
                                            1e-3,
                                            127.5,
                                            255.9,
                                            256,
                                            448,
                                            464,
                                            465,
                                            32767.5,
                                            57344,
                                            61440,
                                            65504,
                                            65520,
                                            0x1p-9,
                                            0x3p-25,
                                            0x1p31,
                                            0x1p32,
                                            0x1p63,
                                            0x1p64,
                                            8388607.5,
                                            0x1p-140,
                                            FLT_MAX,
                                            INFINITY,
                                            (double)NAN,
                                            0x1.0020000001p0,
                                            0x1.0100000001p0};
    return ir_value_cast(IR_F64, type, (ir_value){.f = k % 2 ? -sizes[k / 2] : sizes[k / 2]});
}

static ir_value integer_edge(ir_type type, int k)
{
    static const uint64_t sizes[EDGES / 2] = {0,
                                              1,
                                              2,
                                              3,
                                              7,
                                              9,
                                              31,
                                              32,
                                              33,
                                              63,
                                              64,
                                              127,
                                              128,
                                              255,
                                              257,
                                              465,
                                              2049,
                                              32767,
                                              32768,
                                              65519,
                                              65536,
                                              0x1010001,
                                              0x1000001,
                                              0x7fffffff,
                                              0x80000000,
                                              0x80800001,
                                              0xffffffff,
                                              0x100000000,
                                              0x20000000000001,
                                              0x1010000000000001,
                                              INT64_MAX,
                                              1ULL << 63};
    uint64_t size = type == IR_INDEX ? sizes[k / 2] % 30011 : sizes[k / 2];
    return ir_value_from_bits(type, k % 2 ? 0 - size : size);
}

static ir_value sample(ir_type type, int position, int operand, uint64_t *seed)
{
    if (ir_type_bytes(type) < 4 && operand == 0)
        return ir_value_from_bits(type, (uint64_t)position & (type == IR_BOOL ? 1 : UINT16_MAX));
    int edge = (operand == 0 ? position : operand == 1 ? position / EDGES : position / 3) % EDGES;
    if (position < PAIRS && type != IR_BOOL)
        return ir_type_is_float(type) ? float_edge(type, edge) : integer_edge(type, edge);
    uint64_t bits = device_random(seed);
    if (type == IR_INDEX || type == IR_BOOL)
        return (ir_value){.i = type == IR_BOOL ? (int64_t)(bits % 2) : (int64_t)(bits % 2001) - 1000};
    if (!ir_type_is_float(type) || position % 2)
        return ir_value_from_bits(type, ir_type_is_float(type) ? bits : bits >> position % 64);
    return ir_value_cast(IR_F64, type, (ir_value){.f = ldexp((double)(int64_t)bits, -57 - position / 2 % 12)});
}

static void add_trial(batch *t, trial one)
{
    ir_graph *g = t->b->graph;
    ir_node *a = t->operands[0], *b = one.constant ? one.constant : t->operands[1], *result;
    if (one.op == IR_CAST || one.op == IR_BITCAST)
        result = (one.op == IR_CAST ? ir_cast : ir_bitcast)(g, one.to, a);
    else if (one.op == IR_SELECT)
        result = ir_select(g, ir_cast(g, IR_BOOL, t->operands[2]), a, b);
    else if (one.op == IR_FMA)
        result = ir_fma(g, a, b, t->operands[2]);
    else
        result = ir_op_about(one.op)->arity == 1 ? ir_unary(g, one.op, a) : ir_binary(g, one.op, a, b);
    one.row = t->rows[one.to]++;
    ir_node *at = ir_plus(g, t->at, (int64_t)one.row * t->samples);
    group_store(t->b, t->outputs[one.to], &at, NULL, result);
    list_push(g->pool, &t->trials, one);
}

static bool is_wanted(const batch *t, ir_op op)
{
    ir_type from = t->from;
    /* The form for GPUs leaves these to the library, and PoCL's is wrong for some of the samples. */
    bool uses_fmod = op == IR_REM || op == IR_FLOORDIV || op == IR_MOD;
    if (t->form == FORM_GPU && ir_type_is_float(from) && (uses_fmod || op == IR_SIN || op == IR_COS || op == IR_TAN))
        return false;
    /* An index never wraps, and is never wider than it is held. */
    bool exact_on_index = op != IR_SHL && op != IR_POPCOUNT && op != IR_CLZ && op != IR_MULHI;
    return ir_op_takes(op, from) && (from != IR_INDEX || exact_on_index);
}

static void add_operations(batch *t)
{
    static const int64_t constants[] = {-1, 0, 7, 8};
    for (ir_op op = IR_NEG; op <= IR_NE; op++) {
        if (!is_wanted(t, op))
            continue;
        add_trial(t, (trial){.op = op, .to = ir_op_is_test(op) ? IR_BOOL : t->from});
        for (int k = 0; k < COUNT_OF(constants) && op >= IR_DIV && op <= IR_MOD && ir_type_is_integer(t->from); k++)
            add_trial(t, (trial){.op = op, .to = t->from, .constant = ir_int(t->b->graph, t->from, constants[k])});
    }
    add_trial(t, (trial){.op = IR_SELECT, .to = t->from});
    for (int k = 0; k < EDGES && ir_type_is_float(t->from); k += device_is_thorough() ? 1 : 7)
        add_trial(t, (trial){IR_SELECT, t->from, ir_const(t->b->graph, t->from, float_edge(t->from, k)), 0});
    for (int k = EDGES - 18; k < EDGES && ir_type_is_integer(t->from); k += device_is_thorough() ? 1 : 3)
        add_trial(t, (trial){IR_SELECT, t->from, ir_const(t->b->graph, t->from, integer_edge(t->from, k)), 0});
}

static void add_conversions(batch *t)
{
    for (ir_type to = IR_F64; to <= IR_BOOL; to++) {
        add_trial(t, (trial){.op = IR_CAST, .to = to});
        if (ir_type_bytes(to) == ir_type_bytes(t->from) && to != IR_BOOL && t->from != IR_BOOL && t->from != IR_INDEX)
            add_trial(t, (trial){.op = IR_BITCAST, .to = to});
    }
}

static batch make_batch(ir_graph *g, ir_type from, int lanes, device_form form)
{
    batch t = {.b = group_begin(g, arena_format(g->pool, "on_%s", ir_type_name(from)), 1), .from = from, .form = form};
    t.samples = ir_type_bytes(from) == 2 && ir_type_is_float(from) ? ALL_HALVES : SAMPLES;
    t.at = ir_add(g, ir_times(g, t.b->kernel->group_id, lanes), ir_step(g, IR_INDEX, lanes));
    for (int k = 0; k < COUNT_OF(t.operands); k++)
        t.operands[k] = group_load(t.b, group_add_buffer(t.b, "x", GROUP_GLOBAL, from, 1, NULL), &t.at, NULL);
    for (ir_type to = 0; to < IR_TYPE_COUNT; to++)
        t.outputs[to] = is_real(to) ? group_add_buffer(t.b, "y", GROUP_GLOBAL, to, 1, NULL) : NULL;
    add_operations(&t);
    add_conversions(&t);
    return t;
}

static bool agrees(const trial *one, ir_value got, ir_value wanted)
{
    if (!ir_type_is_float(one->to))
        return got.u == wanted.u;
    double x = ir_value_cast(one->to, IR_F64, got).f, y = ir_value_cast(one->to, IR_F64, wanted).f;
    if (isnan(x) || isnan(y))
        return isnan(x) && isnan(y);
    if (x == y)
        return !signbit(x) == !signbit(y) || one->op == IR_FMIN || one->op == IR_FMAX;
    bool single = one->to == IR_F32;
    double last_place = fmax(ldexp(single ? FLT_EPSILON : DBL_EPSILON, y == 0 || isinf(y) ? -2000 : ilogb(y)),
                             single ? FLT_TRUE_MIN : DBL_TRUE_MIN);
    if (one->op == IR_LGAMMA)
        last_place = fmax(last_place, single ? FLT_EPSILON : DBL_EPSILON);
    /* A quotient too large to have a fraction is rounded twice on the device. */
    bool huge_quotient = one->op == IR_FLOORDIV && last_place >= 0.25;
    return fabs(x - y) <= (huge_quotient ? fmax(1, 2 * last_place) : allowed_ulps[one->op] * last_place);
}

static int count_faults(const batch *t, const trial *one, const device_array *inputs, device_array output)
{
    for (int at = 0; at < t->samples; at++) {
        ir_value x[3];
        for (int k = 0; k < 3; k++)
            x[k] = k == 1 && one->constant ? one->constant->value : device_get(inputs[k], t->from, at);
        ir_value wanted = one->op == IR_SELECT ? x[ir_value_cast(t->from, IR_BOOL, x[2]).i ? 0 : 1]
                                               : ir_eval(one->op, t->from, one->to, x);
        ir_value got = device_get(output, one->to, (int64_t)one->row * t->samples + at);
        if (agrees(one, got, wanted))
            continue;
        print_error("%s of %s to %s, %d lanes, on %#" PRIx64 " and %#" PRIx64 ": %#" PRIx64 " for %#" PRIx64 "\n",
                    ir_op_name(one->op), ir_type_name(t->from), ir_type_name(one->to), t->at->lanes,
                    ir_value_bits(t->from, x[0]), ir_value_bits(t->from, x[1]), ir_value_bits(one->to, got),
                    ir_value_bits(one->to, wanted));
        return 1;
    }
    return 0;
}

static int run_batch(const batch *t)
{
    arena *pool = t->b->graph->pool;
    device_array arrays[3 + IR_TYPE_COUNT], outputs[IR_TYPE_COUNT];
    uint64_t seed = t->from;
    int count = 0, faults = 0;
    for (; count < 3; count++) {
        arrays[count] = device_array_of(pool, t->from, t->samples);
        for (int at = 0; at < t->samples; at++)
            device_set(arrays[count], t->from, at, sample(t->from, at, count, &seed));
    }
    for (ir_type to = 0; to < IR_TYPE_COUNT; to++)
        if (is_real(to))
            arrays[count++] = outputs[to] = device_array_of(pool, to, t->rows[to] * t->samples + 1);
    device_run(t->b->kernel, (size_t)(t->samples / t->at->lanes), arrays, NULL);
    list_each (one, t->trials)
        faults += count_faults(t, one, arrays, outputs[one->to]);
    return faults;
}

static void check_all(ir_graph *g, int lanes, device_form form)
{
    batch batches[IR_TYPE_COUNT];
    group_kernel *kernels[IR_TYPE_COUNT];
    int count = 0, faults = 0;
    for (ir_type from = 0; from < IR_TYPE_COUNT; from++) {
        if (!is_real(from))
            continue;
        batches[count] = make_batch(g, from, lanes, form);
        kernels[count] = batches[count].b->kernel;
        kernels[count++]->narrow_indices = form == FORM_GPU;
    }
    device_build(kernels, count, form);
    for (int k = 0; k < count; k++)
        faults += run_batch(&batches[k]);
    assert_int_equal(faults, 0);
}

static void scalars(ir_graph *g)
{
    check_all(g, 1, FORM_BEST);
}

static void widest_vectors(ir_graph *g)
{
    check_all(g, IR_MAX_LANES, FORM_BEST);
}

static void standard_opencl(ir_graph *g)
{
    check_all(g, 2, FORM_GPU);
}

static void one_width_and_form(ir_graph *g, uint64_t *seed)
{
    check_all(g, 1 << *seed % 5, (device_form)(*seed % FORM_COUNT));
}

static void every_width_and_form(void **state)
{
    (void)state;
    if (!device_is_thorough())
        skip();
    graph_test_seeds(one_width_and_form, 5 * FORM_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(scalars), GRAPH_TEST(widest_vectors), GRAPH_TEST(standard_opencl),
                                       cmocka_unit_test(every_width_and_form)};
    return cmocka_run_group_tests(tests, device_open, device_close);
}

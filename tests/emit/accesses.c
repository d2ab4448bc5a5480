/* Loads and stores of every pattern, shuffles, control flow and names, on the device. */
#include "device.h"
#include "front/group_parse.h"

#include <string.h>

enum { LENGTH = 100, SPAN = 3 * LENGTH, FIRST = 3, UNTOUCHED = 0x55 };

typedef enum spread { CONSECUTIVE, BACKWARDS, STRIDED, LISTED, SPREAD_COUNT } spread;
typedef enum gating { UNGATED, BY_SCALAR, BY_EDGE, BY_DATA, GATING_COUNT } gating;
enum { PATTERNS = (int)SPREAD_COUNT * (int)GATING_COUNT };

/* The first `LENGTH` of 0, 7, 14, ... modulo LENGTH, which are distinct. */
static int listed(int position)
{
    return position * 7 % LENGTH;
}

static int64_t position_of(spread how, int i)
{
    return how == CONSECUTIVE ? i : how == BACKWARDS ? LENGTH - i : how == STRIDED ? 3 * i : listed(i);
}

static bool is_on(gating how, int i, int lanes, int edge)
{
    return how == UNGATED || (how == BY_SCALAR ? i - (i - FIRST) % lanes < edge
                              : how == BY_EDGE ? i < edge
                                               : listed(i) % 3);
}

/* For each pattern, gathers a row of `read` from x and scatters x over a row of `written`. */
static group_kernel *pattern_kernel(ir_graph *g, ir_type type, int lanes)
{
    group_builder *b = group_begin(g, arena_format(g->pool, "move_%s_x%d", ir_type_name(type), lanes), 1);
    const group_buffer *x = group_add_buffer(b, "x", GROUP_GLOBAL, type, 1, NULL);
    const group_buffer *list = group_add_buffer(b, "list", GROUP_GLOBAL, IR_I32, 1, NULL);
    const group_buffer *read = group_add_buffer(b, "read", GROUP_GLOBAL, type, 1, NULL);
    group_buffer *written = group_add_buffer(b, "written", GROUP_GLOBAL, type, 1, NULL);
    written->streamed = true;
    ir_node *edge = ir_var(g, "edge", IR_INDEX, 1), *stride = ir_var(g, "stride", IR_INDEX, 1);
    list_push(g->pool, &b->kernel->parameters, edge);
    list_push(g->pool, &b->kernel->parameters, stride);

    ir_node *first = ir_plus(g, ir_times(g, b->kernel->group_id, lanes), FIRST);
    ir_node *i = ir_add(g, first, ir_step(g, IR_INDEX, lanes));
    ir_node *own = group_load(b, x, &i, NULL), *from_list = ir_cast(g, IR_INDEX, group_load(b, list, &i, NULL));
    ir_node *positions[] = {i, ir_sub(g, ir_index(g, LENGTH), i), ir_mul(g, i, stride), from_list};
    ir_node *gates[] = {NULL, ir_lt(g, first, edge), ir_lt(g, i, edge),
                        ir_cast(g, IR_BOOL, ir_mod(g, from_list, ir_index(g, 3)))};
    for (int k = 0; k < PATTERNS; k++) {
        ir_node *position = positions[k / GATING_COUNT], *gate = gates[k % GATING_COUNT];
        ir_node *row = ir_plus(g, i, k * SPAN), *target = ir_plus(g, position, k * SPAN);
        group_store(b, read, &row, NULL, group_load(b, x, &position, gate));
        group_store(b, written, &target, gate, own);
    }
    group_prefetch(b, x, &(ir_node *){ir_plus(g, first, 100000)});
    return b->kernel;
}

static void check_patterns(const group_kernel *kernel, ir_type type, int lanes)
{
    arena *pool = kernel->graph->pool;
    device_array arrays[] = {device_array_of(pool, type, SPAN), device_array_of(pool, IR_I32, LENGTH),
                             device_array_of(pool, type, PATTERNS * SPAN),
                             device_array_of(pool, type, PATTERNS * SPAN)};
    for (int i = 0; i < SPAN; i++)
        device_set(arrays[0], type, i, ir_value_cast(IR_I32, type, (ir_value){.i = type == IR_BOOL ? i % 3 : i + 1}));
    for (int i = 0; i < LENGTH; i++)
        device_set(arrays[1], IR_I32, i, (ir_value){.i = listed(i)});
    memset(arrays[2].data, UNTOUCHED, arrays[2].bytes);
    memset(arrays[3].data, UNTOUCHED, arrays[3].bytes);
    device_array read = {arena_copy(pool, arrays[2].data, arrays[2].bytes, 1), arrays[2].bytes};
    device_array written = {arena_copy(pool, arrays[3].data, arrays[3].bytes, 1), arrays[3].bytes};

    int count = 64, edge = 38;
    for (int k = 0; k < PATTERNS; k++) {
        for (int i = FIRST; i < FIRST + count; i++) {
            int64_t position = position_of((spread)(k / GATING_COUNT), i);
            bool on = is_on((gating)(k % GATING_COUNT), i, lanes, edge);
            device_set(read, type, k * SPAN + i, on ? device_get(arrays[0], type, position) : (ir_value){0});
            if (on)
                device_set(written, type, k * SPAN + position, device_get(arrays[0], type, i));
        }
    }
    device_run(kernel, (size_t)(count / lanes), arrays, (ir_value[]){{.i = edge}, {.i = 3}});
    if (memcmp(arrays[2].data, read.data, read.bytes) != 0 || memcmp(arrays[3].data, written.data, written.bytes) != 0)
        fail_msg("%s moved the wrong elements", kernel->name);
}

static void patterns_in_form(ir_graph *g, uint64_t *seed)
{
    static const ir_type types[] = {IR_F32, IR_I64, IR_F16, IR_U8, IR_BOOL};
    static const int usual_lanes[FORM_COUNT] = {16, 8, 8, 4};
    device_form form = (device_form)(*seed % FORM_COUNT);
    for (int lanes = 1; lanes <= IR_MAX_LANES; lanes *= 2) {
        if (lanes != usual_lanes[form] && !device_is_thorough())
            continue;
        group_kernel *kernels[COUNT_OF(types)];
        for (int k = 0; k < COUNT_OF(types); k++) {
            kernels[k] = pattern_kernel(g, types[k], lanes);
            kernels[k]->narrow_indices = form == FORM_GPU;
        }
        device_build(kernels, COUNT_OF(types), form);
        for (int k = 0; k < COUNT_OF(types); k++)
            check_patterns(kernels[k], types[k], lanes);
    }
}

static void every_pattern(void **state)
{
    (void)state;
    graph_test_seeds(patterns_in_form, FORM_COUNT);
}

/* Runs `body` on x = 10, 11, ... and n = 5. Each of y's first `count` elements is checked. */
static const char *check_text(ir_graph *g, const char *body, device_form form, const int *wanted, int count)
{
    enum { ELEMENTS = 32 };
    group_kernel *kernel = group_parse(
        g, arena_format(g->pool,
                        "group k { narrow_indices; global x: i32 align 64; global y: i32; param n: index; %s }", body));
    device_array arrays[] = {device_array_of(g->pool, IR_I32, ELEMENTS), device_array_of(g->pool, IR_I32, ELEMENTS)};
    for (int i = 0; i < ELEMENTS; i++)
        device_set(arrays[0], IR_I32, i, (ir_value){.i = 10 + i});
    const char *source = device_build(&kernel, 1, form);
    device_run(kernel, 1, arrays, &(ir_value){.i = 5});
    for (int i = 0; i < count; i++)
        assert_int_equal(device_get(arrays[1], IR_I32, i).i, wanted[i]);
    return source;
}

static void shuffles(ir_graph *g)
{
    static const char body[] = "let a = load x[stepvector(4)]; let b = load x[8 + stepvector(8)]; let c = load x[n];"
                               "store y[stepvector(4)] = shuffle(a, b; 11, 0, 4, 3);"
                               "store y[4 + stepvector(2)] = shuffle(b, a; 9, 7);"
                               "store y[6 + stepvector(4)] = i32(shuffle(a < 12; 3, 0, 1, 2));"
                               "store y[10 + stepvector(2)] = pack(lane(b, 6), c);"
                               "store y[12 + stepvector(2)] = pack(c < 9, c < 99) ? i32(1) : 2;"
                               "store y[14 + stepvector(2)] = shuffle(c, a; 0, 2);";
    static const int wanted[] = {25, 10, 18, 13, 11, 25, 0, 1, 1, 0, 24, 15, 2, 1, 15, 11};
    check_text(g, body, FORM_BEST, wanted, COUNT_OF(wanted));
    check_text(g, body, FORM_GPU, wanted, COUNT_OF(wanted));
}

static void states_change_together(ir_graph *g)
{
    static const char body[] =
        "let (a, b, c) = for i in n with p = i32(1), q = i32(2), r = i32(3) { yield q, r, p + q; }"
        "let steps = for i in 1..100 by 3 with s = i32(0) { while s < i32(n); yield s + i32(i); }"
        "let (u, v) = if n < 3 { yield a, b; } else { let z = load x[n]; yield z, a; }"
        "store y[0] = a; store y[1] = b; store y[2] = c; store y[3] = steps;"
        "store y[4] = u; store y[5] = v;";
    static const int wanted[] = {6, 8, 11, 5, 15, 6};
    check_text(g, body, FORM_BEST, wanted, COUNT_OF(wanted));
}

/* 2^32 + 1 must not become 1, nor 2^31 - 1 + n wrap, because the kernel's own indices fit 32 bits. */
static void data_does_not_narrow(ir_graph *g)
{
    static const char body[] = "let ten = load x[0];"
                               "let far = index(i64(ten) * 429496729 + 7); let last = index(ten + 2147483637) + n;"
                               "let a = load x[far] if 0 <= far && far < 32; let b = load x[3] if last > 0;"
                               "store y[0] = a; store y[1] = b;";
    static const int wanted[] = {0, 13};
    check_text(g, body, FORM_GPU, wanted, COUNT_OF(wanted));
}

static void volatile_vectors_go_lane_by_lane(ir_graph *g)
{
    static const char body[] = "local seen: i32[4] volatile; let a = load x[stepvector(4)];"
                               "store seen[stepvector(4)] = a; let b = load seen[stepvector(4)] if a < 13;"
                               "store y[stepvector(4)] = b;";
    static const int wanted[] = {10, 11, 12, 0};
    assert_null(strstr(check_text(g, body, FORM_BEST, wanted, COUNT_OF(wanted)), "load_local_int4"));
}

static void names_never_become_code(ir_graph *g)
{
    static const char *const names[] = {"local", "half", "dot",   "M_PI", "M_SQRT1", "cl_khr_fp64",       "",
                                        "2",     "é",    "__x__", "t",    "min",     "x); } #error /* \n"};
    group_builder *b = group_begin(g, "named", 1);
    const group_buffer *y = group_add_buffer(b, "kernel", GROUP_GLOBAL, IR_I32, 1, NULL);
    ir_node *sum = ir_int(g, IR_I32, 0);
    ir_value values[COUNT_OF(names)];
    for (int k = 0; k < COUNT_OF(names); k++) {
        list_push(g->pool, &b->kernel->parameters, ir_var(g, names[k], IR_I32, 1));
        sum = ir_add(g, sum, b->kernel->parameters.items[k]);
        values[k].i = 1 << k;
    }
    group_store(b, y, &(ir_node *){ir_index(g, 0)}, NULL, sum);
    device_array result = device_array_of(g->pool, IR_I32, 1);
    assert_null(strstr(device_build(&b->kernel, 1, FORM_BEST), "#error"));
    device_run(b->kernel, 1, &result, values);
    assert_int_equal(device_get(result, IR_I32, 0).i, (1 << COUNT_OF(names)) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_pattern),
                                       GRAPH_TEST(shuffles),
                                       GRAPH_TEST(states_change_together),
                                       GRAPH_TEST(data_does_not_narrow),
                                       GRAPH_TEST(volatile_vectors_go_lane_by_lane),
                                       GRAPH_TEST(names_never_become_code)};
    return cmocka_run_group_tests(tests, device_open, device_close);
}

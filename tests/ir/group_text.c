/* Group IR as text, with no device: printing, the errors of the parser and the validator, barriers, and what the
 * emitter writes where. */
#include "emit/emit.h"
#include "front/group_parse.h"
#include "graph_test.h"
#include "ir/group/collective.h"
#include "passes/passes.h"

#include <string.h>

static const ir_target target = {.has_f64 = true};

static group_kernel *kernel_of(ir_graph *g, const char *body)
{
    return group_parse(g, arena_format(g->pool,
                                       "group k { size 8; global x: f32; local s: f32[64]; local m: f32[8, 8];"
                                       "param n: index in 0..100; %s }",
                                       body));
}

static const char *printed(const group_kernel *kernel)
{
    text out = {.pool = kernel->graph->pool};
    group_print(&out, kernel);
    return text_string(&out);
}

static void prints_the_matrix_operations(ir_graph *g)
{
    static const char head[] =
        "group k {\n"
        "    size 32;\n"
        "    global x: f32;\n"
        "    stage s: f16[16, 16] tile (16, 16) chunk 16 layout swizzled-blocks;\n"
        "    let sums = matrix_multiply(s[0, 0] tiles 1, s[0, 0] tiles 1 turned, splat(0.0, 4));\n"
        "    let v = load s[local_id % 16, stepvector(8)] dealt turned;\n"
        "    store x[stepvector(4)] = sums + f32(lane(v, 0));\n"
        "}\n";
    const char *once = printed(group_parse(g, head));
    assert_non_null(strstr(once, "tiles 1 turned"));
    assert_non_null(strstr(once, "] dealt turned;"));
    assert_string_equal(printed(group_parse(g, once)), once);
}

static void prints_what_it_reads(ir_graph *g)
{
    static const char source[] =
        "group all {\n"
        "    size 4;\n"
        "    width 8;\n"
        "    narrow_indices;\n"
        "    global x: f16 align 16 phase 4 volatile;\n"
        "    global y: u64 streamed;\n"
        "    stage s: f64[2, 8, 8] tile (4, 4) chunk 16 layout padded-blocks hand_synchronised;\n"
        "    private p: bool[];\n"
        "    param n: index in -8.. multiple 4;\n"
        "    param scale: f64;\n"
        "    commutative op join(a: f64; b: f64) neutral (f64(-inf)) {\n"
        "        yield fmax(a, b);\n"
        "    }\n"
        "    let v = load<4> x[n] aligned if local_id < 2;\n"
        "    let (r, c) = for i in 1..n by 2 unroll 4 with u = f64(0.1), w = splat(i32(0)) {\n"
        "        while u < 1e300;\n"
        "        prefetch y[i + 64];\n"
        "        yield scale * u - f64(lane(v, 3)), w + stepvector<i32>;\n"
        "    }\n"
        "    store x[stepvector(2)] = shuffle(v; 3, 0);\n"
        "    store x[2] = bitcast<f16>(u16(0x7c01));\n"
        "    combine s[h in 2, j in 8, k in 7] {\n"
        "        where j < k;\n"
        "        yield r;\n"
        "    }\n"
        "    let top = group_reduce(join, r) segment 2 width 1;\n"
        "    if isnan(top) {\n"
        "        store p[] = true;\n"
        "    } else {\n"
        "        let old = atomic add y[group_id], 18446744073709551615;\n"
        "    }\n"
        "    barrier;\n"
        "}\n";
    group_kernel *kernel = group_parse(g, source);
    group_validate(kernel, OCLK_ERROR_SOURCE);
    assert_string_equal(printed(kernel), source);
}

static const char *refused_body;

static void compile_refused_body(ir_graph *g)
{
    group_kernel *kernel = kernel_of(g, refused_body);
    kernel->hand_written = true;
    passes_run(kernel, &(pass_options){.target = &target});
}

static void refusals_name_their_cause(void **state)
{
    static const char *const cases[][2] = {
        {"store x[0] = nn;", "`nn` is not declared; did you mean `n`?"},
        {"store x[0] = n;", "this is index: expected f32"},
        {"store x[0] = f32(n) + n;", "add needs operands of one type"},
        {"store x[0] = x;", "read an array with"},
        {"store m[0] = 1;", "expected `,`, but found `]`"},
        {"let v = u8(256);", "256 does not fit in u8"},
        {"let n = 1;", "`n` is already declared"},
        {"for i in n { let v = load x[i]; } store x[0] = v;", "`v` is not declared"},
        {"let r = for i in n with a = 0.0 { }", "expected `yield`"},
        {"let v = load x[stepvector(2) + stepvector(4)];", "different widths"},
        {"stage t: f32[8, 8] tile (3, 8) layout blocks;", "the tile does not divide"},
        {"stage t: f32[8, 8] layout diagonal;", "`diagonal` is not a layout"},
        {"if local_id < 4 { barrier; }", "a barrier stands under control that differs"},
        {"for i in local_id..n { barrier; }", "a barrier stands under control that differs"},
        {"let v = load x[local_id]; if v < 0 { let r = group_reduce(sum, v); }", "all must reach it"},
        {"for i in n with a = 0, b = 0 { while a < 9; barrier; yield b, local_id; }", "a barrier stands under"},
        {"let (r, _, _) = group_scan(sum, 1.0); if r < 3 { barrier; }", "a barrier stands under"},
        {"combine s[i] { barrier; yield 0; }", "a barrier stands under"},
        {"combine s[i in n] { yield 0; }", "an extent may be larger than that of `s`, 64"},
        {"combine s[i in local_id] { yield 0; }", "an extent differs between work-items"},
        {"let r = group_reduce(sum, 1.0) width 9;", "larger than the 8 work-items of a group"},
        {"let r = group_reduce(sum, s);", "larger than the 8 work-items of a group"},
        {"let r = group_reduce(sum, 1.0) segment 3;", "does not divide the group size"},
        {"op f(a: f32; b: f32) neutral (0) { yield b; } group_gen_reduce(f, 1) into s[n];", "not declared commutative"},
        {"commutative op f(a: f32, b: f32; c: f32, d: f32) neutral (0, 0) { yield a + c, b + d + a * c; }"
         "group_gen_reduce(f, 1, 2) into (s, s)[n];",
         "depend on each other"},
        {"group_gen_reduce(sum, 1.0) into x[n in group_id] copies 2;", "a small known bound"},
        {"if local_id < 3 { let v = load s[0]; group_gen_reduce(sum, v) into s[n] copies 2; }",
         "would be joined under"},
        {"atomic add x[0], 1;", "there is no atomic add on f32"},
        {"store x[stepvector(16)] = f32(stepvector<f8e5m2>(16));", "lane 9 comes from a stepvector"},
        {"if local_id < 4 { store s[local_id] = 1; let v = load s[3 - local_id]; }", "may need a barrier before it"},
    };
    (void)state;
    for (int k = 0; k < COUNT_OF(cases); k++) {
        refused_body = cases[k][0];
        graph_test_fails(compile_refused_body, OCLK_ERROR_SOURCE, cases[k][1]);
    }
}

static void deep_nesting(ir_graph *g)
{
    text body = {.pool = g->pool};
    for (int k = 0; k < 50000; k++)
        text_add(&body, k < 100 ? "if n < 5 {" : k == 100 ? "let v = " : "(");
    kernel_of(g, text_string(&body));
}

static void value_from_a_closed_block(ir_graph *g)
{
    group_builder *b = group_begin(g, "k", 1);
    const group_buffer *x = group_add_buffer(b, "x", GROUP_GLOBAL, IR_F32, 1, NULL);
    group_statement *loop = group_loop(b, "i", ir_index(g, 0), b->kernel->group_id, 1, NULL, 0);
    ir_node *value = group_load(b, x, &loop->range.index, NULL);
    group_end_loop(b, loop, NULL);
    group_store(b, x, &b->kernel->group_id, NULL, ir_unary(g, IR_NEG, value));
    group_validate(b->kernel, OCLK_ERROR_INTERNAL);
}

static void limits_and_scopes(void **state)
{
    (void)state;
    graph_test_fails(deep_nesting, OCLK_ERROR_SOURCE, "nested too deeply");
    graph_test_fails(value_from_a_closed_block, OCLK_ERROR_INTERNAL, "outside the block that defines it\n    store x[");
}

static void poison_may_be_left_out(ir_graph *g)
{
    group_validate(kernel_of(g, "let v = f32(stepvector<f8e5m2>(16)); store x[0] = lane(v, 8);"
                                "store x[stepvector(16)] = v if stepvector(16) < 9;"),
                   OCLK_ERROR_SOURCE);
}

static void split_space_counts(ir_graph *g)
{
    for (int total = 0; total < 20; total++) {
        for (int items = 1; items < 7; items++) {
            for (int strided = 0; strided < 2; strided++) {
                int taken[20] = {0};
                for (int item = 0; item < items; item++) {
                    group_share share = group_split_space(g, ir_index(g, total), ir_index(g, item),
                                                          ir_index(g, (total + items - 1) / items),
                                                          strided ? ir_index(g, items) : NULL);
                    assert_in_range(share.count->value.i, 0, total);
                    for (int k = 0; k < share.count->value.i; k++)
                        taken[share.first->value.i + k * share.stride->value.i]++;
                }
                for (int k = 0; k < COUNT_OF(taken); k++)
                    assert_int_equal(taken[k], k < total);
            }
        }
    }
}

/* L, S and A for accesses, | for a barrier, and braces for blocks. */
static void outline(text *out, const group_block *block)
{
    list_each (at, block->statements) {
        const group_statement *statement = *at;
        group_kind kind = statement->kind;
        text_add(out, kind == GROUP_LOAD      ? "L"
                      : kind == GROUP_STORE   ? "S"
                      : kind == GROUP_ATOMIC  ? "A"
                      : kind == GROUP_BARRIER ? "|"
                                              : "{");
        outline(out, &statement->body);
        outline(out, &statement->otherwise);
        text_add(out, kind == GROUP_LOOP || kind == GROUP_IF ? "}" : "");
    }
}

static void barriers_go_where_items_meet(ir_graph *g)
{
    static const char *const cases[][2] = {
        {"store s[local_id] = 1; let v = load s[7 - local_id];", "S|L"},
        {"store s[local_id] = 1; barrier; let v = load s[7 - local_id];", "S|L"},
        {"let v = load s[0]; store s[local_id] = v;", "L|S"},
        {"store s[local_id] = 1; store m[0, local_id] = 1; let v = load s[0]; let w = load m[0, 0];", "SS|LL"},
        {"store s[local_id] = 1; store s[7 - local_id] = 2;", "S|S"},
        {"store s[7 - local_id] = 1; store s[15 - local_id] = 2;", "SS"},
        {"store s[2 * local_id] = 1; let v = load s[2 * (n % 8) + 1];", "SL"},
        {"for i in n { let v = load m[local_id, i % 8]; store m[local_id, 0] = v; }", "{LS}"},
        {"for i in 8 { let v = load s[8 * i + local_id]; store s[local_id] = v; }", "{LS}"},
        {"for i in n { store s[local_id] = 1; let v = load s[0]; }", "{S|L|}"},
        {"for i in n { for j in 8 { store m[j, local_id] = 1; } for j in 8 { let v = load m[local_id, j]; } }",
         "{{S}|{L}|}"},
        {"store s[local_id] = 1; for i in n { barrier; } let v = load s[0];", "S{|}|L"},
        {"store s[local_id] = 1; for i in 2 { barrier; } let v = load s[0];", "S{|}L"},
        {"store s[local_id] = 1; if local_id == 0 { let v = load s[1]; }", "S|{L}"},
        {"for i in n { if i < 3 { store s[local_id] = 1; let v = load s[0]; } }", "{S|L|}"},
        {"local c: i32[8]; store c[local_id] = 0; atomic add c[0], 1; atomic add c[n % 8], 1; let v = load "
         "c[local_id];",
         "S|AA|L"},
        {"local h: f32[8] hand_synchronised; store h[local_id] = 1; let v = load h[0];", "SL"},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        group_kernel *kernel = kernel_of(g, cases[k][0]);
        text out = {.pool = g->pool};
        pass_place_barriers(kernel);
        group_validate(kernel, OCLK_ERROR_INTERNAL);
        outline(&out, &kernel->body);
        if (strcmp(text_string(&out), cases[k][1]) != 0)
            fail_msg("%s gave %s: expected %s", cases[k][0], text_string(&out), cases[k][1]);
    }
}

static const char *emitted(ir_graph *g, const char *body)
{
    group_kernel *kernel = kernel_of(g, body);
    text out = {.pool = g->pool};
    pass_lay_out_stages(kernel);
    emit_program(&out, (const group_kernel *const *)&kernel, 1, &target);
    return text_string(&out);
}

static void values_are_computed_once_and_outside_loops(ir_graph *g)
{
    const char *source = emitted(g, "global y: f32; let e = exp(f32(n));"
                                    "for i in n { let v = load x[i]; if v < 0 { store y[i] = e * sqrt(v); }"
                                    "else { store y[i / 4] = e; } }");
    const char *first = strstr(source, "exp(");
    assert_true(first && first < strstr(source, "for (") && !strstr(first + 1, "exp("));
    assert_true(strstr(source, "sqrt(") > strstr(source, "if ("));
    assert_non_null(strstr(source, "__global const float *x_"));
    assert_non_null(strstr(source, "__global float *y_"));
    assert_non_null(strstr(source, " >> 2"));
    assert_null(strstr(source, "OCLK_HELPER"));
}

/* Written as a tree, this would have 2^200 leaves. */
static void shared_values_stay_linear(ir_graph *g)
{
    text body = {.pool = g->pool};
    text_add(&body, "let v0 = load x[n];");
    for (int k = 0; k < 200; k++)
        text_format(&body, "let v%d = v%d * v%d + 1; if n < %d { store x[%d] = v%d; }", k + 1, k, k, k % 90 + 1, k,
                    k + 1);
    assert_in_range(strlen(emitted(g, text_string(&body))), 1, 30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(prints_what_it_reads),
                                       GRAPH_TEST(prints_the_matrix_operations),
                                       cmocka_unit_test(refusals_name_their_cause),
                                       cmocka_unit_test(limits_and_scopes),
                                       GRAPH_TEST(poison_may_be_left_out),
                                       GRAPH_TEST(split_space_counts),
                                       GRAPH_TEST(barriers_go_where_items_meet),
                                       GRAPH_TEST(values_are_computed_once_and_outside_loops),
                                       GRAPH_TEST(shared_values_stay_linear)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

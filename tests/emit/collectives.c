/* The group operations, from text to the device, against loops on the host. Every kernel is first printed and read
 * back. tests/test_group_ir.py also runs this under Oclgrind's race detector. */
#include "device.h"
#include "front/group_parse.h"

#include <math.h>

enum { GROUPS = 3, LENGTH = 1024, RESULTS = 8 * LENGTH, BINS = 7 };

/* x -> a x + b on u32: it does not commute, and is exact. */
static const char affine[] = "op affine(a: u32, b: u32; c: u32, d: u32) neutral (1, 0) { yield a * c, b * c + d; }";
static const char best[] = "commutative op best(a: f32, i: i32; b: f32, j: i32) neutral (-inf, 2147483647) {"
                           "let first = a > b || a == b && i < j; yield first ? a : b, first ? i : j; }";

typedef struct map {
    uint32_t scale, shift;
} map;

static uint32_t input(int position)
{
    return (uint32_t)position * 2654435761U >> 7 | 1;
}

static map compose(int first, int end)
{
    map total = {1, 0};
    for (int k = first; k < end; k++)
        total = (map){total.scale * input(k), total.shift * input(k) + (uint32_t)k};
    return total;
}

static group_kernel *build(ir_graph *g, int size, const char *body)
{
    text printed = {.pool = g->pool};
    group_print(&printed, group_parse(g, arena_format(g->pool,
                                                      "group k { size %d; width 4; global x: u32; global y: u32;"
                                                      "param n: index in 0..1025; %s }",
                                                      size, body)));
    group_kernel *kernel = group_parse(g, text_string(&printed));
    device_build(&kernel, 1, FORM_BEST);
    return kernel;
}

/* Returns y, which starts as zeros. `more` are the body's own global buffers. */
static uint32_t *run(const group_kernel *kernel, int n, const device_array *more, int count)
{
    arena *pool = kernel->graph->pool;
    device_array *arrays = arena_array(pool, device_array, 2 + count);
    arrays[0] = device_array_of(pool, IR_U32, LENGTH);
    arrays[1] = device_array_of(pool, IR_U32, RESULTS);
    for (int k = 0; k < LENGTH; k++)
        ((uint32_t *)arrays[0].data)[k] = input(k);
    for (int k = 0; k < count; k++)
        arrays[2 + k] = more[k];
    device_run(kernel, GROUPS, arrays, &(ir_value){.i = n});
    return arrays[1].data;
}

static void assert_map(const uint32_t *got, map wanted)
{
    assert_int_equal(got[0], wanted.scale);
    assert_int_equal(got[1], wanted.shift);
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

static void check_folds(ir_graph *g, int size, int segment)
{
    static const char body[] = "%s let i = %d * group_id + local_id; let v = load x[i]; let w = min(n, %d);"
                               "let (p, q) = group_reduce(affine, v, u32(i)) segment %d width w;"
                               "let (a, b, c, d, e, f) = group_scan(affine, v, u32(i)) segment %d width w;"
                               "store y[8 * i + stepvector(8)] = pack(p, q, a, b, c, d, e, f);";
    group_kernel *kernel = build(g, size, arena_format(g->pool, body, affine, size, segment, segment, segment));
    const int widths[] = {0, 1, segment / 2 + 1, segment};
    for (int k = 0; k < COUNT_OF(widths); k++) {
        const uint32_t *y = run(kernel, widths[k], NULL, 0);
        for (int i = 0; i < GROUPS * size; i++) {
            int first = i - i % segment, end = first + widths[k];
            assert_map(y + 8 * i, compose(first, end));
            assert_map(y + 8 * i + 2, compose(first, least(i + 1, end)));
            assert_map(y + 8 * i + 4, compose(first, least(i, end)));
            assert_map(y + 8 * i + 6, compose(first, end));
        }
    }
}

static void reduce_and_scan_keep_order(ir_graph *g)
{
    static const int shapes[][2] = {{1, 1}, {7, 7}, {64, 32}, {300, 300}};
    for (int k = 0; k < COUNT_OF(shapes); k++)
        check_folds(g, shapes[k][0], shapes[k][1]);
}

static void folds_of_vectors_in_a_loop(ir_graph *g)
{
    static const char body[] = "let carry = for r in n with before = u32(0) {"
                               "  let v = load x[96 * r + 4 * local_id + stepvector];"
                               "  let (sums, _, total) = group_scan(sum, v); let top = group_reduce(max, v);"
                               "  store y[96 * r + 4 * local_id + stepvector] = sums + top + before if group_id == 0;"
                               "  yield before + lane(total, 3); }";
    const uint32_t *y = run(build(g, 24, body), 3, NULL, 0);
    uint32_t before = 0;
    for (int round = 0; round < 3; round++) {
        uint32_t sums[4] = {0}, top[4] = {0};
        for (int k = 0; k < 96; k++)
            top[k % 4] = input(96 * round + k) > top[k % 4] ? input(96 * round + k) : top[k % 4];
        for (int k = 0; k < 96; k++) {
            sums[k % 4] += input(96 * round + k);
            assert_int_equal(y[96 * round + k], (uint32_t)(sums[k % 4] + top[k % 4] + before));
        }
        before += sums[3];
    }
}

static void folds_of_arrays(ir_graph *g)
{
    static const char body[] = "%s local p: u32[10]; local q: u32[10];"
                               "combine (p, q)[i] { let v = load x[i]; yield v, u32(i); }"
                               "let (_, total) = group_reduce(affine, p, q); group_scan(affine, p, q) width min(n, 10);"
                               "let s = load q[9 - local_id] if local_id < 10;"
                               "store y[local_id] = local_id < 10 ? s : total if group_id == 0;";
    const uint32_t *y = run(build(g, 16, arena_format(g->pool, body, affine)), 6, NULL, 0);
    for (int i = 0; i < 10; i++)
        assert_int_equal(y[9 - i], i < 6 ? compose(0, i + 1).shift : (uint32_t)i);
    assert_int_equal(y[15], compose(0, 10).shift);
}

static void combine_passes_the_group_and_leaves_cells(ir_graph *g)
{
    static const char body[] =
        "local cube: u32[3, 5, 4];"
        "for round in 2 {"
        "  combine cube[a, b, c] { yield 9; }"
        "  combine cube[a, b in min(n, 5), c] { where c < 3; let v = load x[20 * a + 4 * b + c];"
        "    yield v + u32(round); }"
        "  for k in local_id..60 by 8 { let j = 59 - k; let v = load cube[j / 20, j / 4 % 5, j % 4];"
        "    store y[60 * round + j] = v if group_id == 1; } }";
    const uint32_t *y = run(build(g, 8, body), 4, NULL, 0);
    for (int j = 0; j < 120; j++)
        assert_int_equal(y[j], j / 4 % 5 < 4 && j % 4 < 3 ? input(j % 60) + (uint32_t)j / 60 : 9);
}

/* Trap 23: barriers under a condition, in two loops. Each round turns the array by one place, in one of two ways. */
static void barriers_under_conditions_in_loops(ir_graph *g)
{
    static const char body[] = "local ring: u32[8]; let start = load x[local_id];"
                               "let last = for a in 2 with outer = start {"
                               "  let done = for b in 2 with v = outer {"
                               "    let moved = if a + b < n {"
                               "      store ring[local_id] = v; let w = load ring[(local_id + 1) % 8]; yield w + 1;"
                               "    } else { let s = group_reduce(sum, v); yield v + s; }"
                               "    yield moved; }"
                               "  yield done; }"
                               "store y[8 * group_id + local_id] = last;";
    const uint32_t *y = run(build(g, 8, body), 2, NULL, 0);
    uint32_t sum = 3 * 8;
    for (int t = 0; t < 8; t++)
        sum += input(t);
    for (int t = 0; t < 8 * GROUPS; t++)
        assert_int_equal(y[t], (uint32_t)(input((t + 3) % 8) + 3 + sum));
}

static void transposes_through_every_layout(ir_graph *g)
{
    static const char body[] =
        "stage tile: u32[16, 32] tile (8, 16) chunk 16 layout %s;"
        "for r in 4 { let at = 32 * r + local_id; let v = load x[4 * at + stepvector];"
        "  store tile[at / 8, 4 * (at %% 8) + stepvector] = v; }"
        "for r in 16 { let v = load tile[r, local_id]; store y[16 * local_id + r] = v if group_id == 0; }";
    for (int kind = 0; kind < LAYOUT_COUNT; kind++) {
        const uint32_t *y = run(build(g, 32, arena_format(g->pool, body, layout_names[kind])), 0, NULL, 0);
        for (int k = 0; k < 16 * 32; k++)
            assert_int_equal(y[k], input(k % 16 * 32 + k / 16));
    }
}

/* From -1 to BINS, so both ends are out of range. */
static int key(int position)
{
    return (int)(input(position) >> 3) % (BINS + 2) - 1;
}

/* Each item takes a strided share of n keys, and runs `update` on key `k` at position `i`. */
static const char *histogram(ir_graph *g, const char *before, const char *update, const char *after)
{
    return arena_format(g->pool,
                        "%s let item = 10 * group_id + local_id;"
                        "for j in split_space(strided(30), n, item, ceildiv(n, 30)) {"
                        "  let i = item + 30 * j; let v = load x[i]; let k = index(v >> 3) %% 9 - 1; %s } %s",
                        before, update, after);
}

static void counts_by_every_method(ir_graph *g)
{
    static const char update[] = "group_gen_reduce(sum, u32(1)) into y[k in 7];"
                                 "group_gen_reduce(sum, u32(1)) into y[k in 7] at (14, -1) copies 3;"
                                 "group_gen_reduce(sum, 1.0, i64(1), i32(1)) into (real, wide, bytes)[k in 7];"
                                 "group_gen_reduce(sum, f64(1)) into twice[k in 7] copies 10 if i < 50;"
                                 "group_gen_reduce(sum, 1.0) into halves[k in 7];"
                                 "group_gen_reduce(max, i == 8 ? nan : f32(i)) into tops[k in 7];";
    static const ir_type types[] = {IR_F32, IR_I64, IR_U8, IR_F64, IR_F16, IR_F32};
    device_array arrays[COUNT_OF(types)];
    for (int k = 0; k < COUNT_OF(types); k++)
        arrays[k] = device_array_of(g->pool, types[k], BINS + 1);
    const char *buffers = "global real: f32; global wide: i64; global bytes: u8; global twice: f64; global halves: f16;"
                          "global tops: f32;";
    const uint32_t *y = run(build(g, 10, histogram(g, buffers, update, "")), 200, arrays, COUNT_OF(arrays));
    for (int bin = 0; bin <= BINS; bin++) {
        int count = 0, early = 0, last = 0;
        for (int i = 0; i < 200 && bin < BINS; i++) {
            count += key(i) == bin;
            early += key(i) == bin && i < 50;
            last = key(i) == bin ? i : last;
        }
        assert_int_equal(y[bin], count);
        assert_int_equal(y[14 - bin], count);
        const int wanted[] = {count, count, count, early, count, last};
        for (int k = 0; k < COUNT_OF(types); k++) {
            double got = ir_value_cast(types[k], IR_F64, device_get(arrays[k], types[k], bin)).f;
            assert_true(k == 5 && bin == key(8) && bin < BINS ? isnan(got) : got == wanted[k]);
        }
    }
}

/* Trap 24: compare-and-swap on local memory, beside barriers. */
static void tuples_change_together(ir_graph *g)
{
    static const char *const copies[] = {"copies 10", "copies 2"};
    static const char merge[] = "let a = load top[local_id] if local_id < 7; let i = load at[local_id] if local_id < 7;"
                                "group_gen_reduce(best, a, i) into words[local_id in 7];";
    const char *before = arena_format(g->pool,
                                      "%s global words: u64; local top: f32[7]; local at: i32[7];"
                                      "combine (top, at)[b] { yield -inf, 2147483647; }",
                                      best);
    for (int method = 0; method < COUNT_OF(copies); method++) {
        const char *update = arena_format(
            g->pool, "group_gen_reduce(best, f32(i %% 5 + 1), i32(i)) into (top, at)[k] %s;", copies[method]);
        device_array words = device_array_of(g->pool, IR_U64, BINS);
        run(build(g, 10, histogram(g, before, update, merge)), 200, &words, 1);
        for (int bin = 0; bin < BINS; bin++) {
            int at = -1;
            for (int i = 0; i < 200; i++)
                at = key(i) == bin && (at < 0 || i % 5 > at % 5) ? i : at;
            assert_int_equal(device_get(words, IR_U64, bin).u >> 32, at);
            assert_true(device_get(words, IR_F32, 2 * bin).f == at % 5 + 1);
        }
    }
}

static void atomics_return_the_old_value(ir_graph *g)
{
    static const char body[] = "local next: u32[1]; store next[0] = 0 if local_id == 0;"
                               "let slot = atomic add next[0], 1;"
                               "let old = compare_swap y[8 * group_id + index(slot)], 0, slot + 1;"
                               "atomic or y[100], (u32(1) << slot) + old if slot != 2;";
    const uint32_t *y = run(build(g, 8, body), 0, NULL, 0);
    for (int k = 0; k < 8 * GROUPS; k++)
        assert_int_equal(y[k], k % 8 + 1);
    assert_int_equal(y[100], 0xfb);
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(reduce_and_scan_keep_order),
                                       GRAPH_TEST(folds_of_vectors_in_a_loop),
                                       GRAPH_TEST(folds_of_arrays),
                                       GRAPH_TEST(combine_passes_the_group_and_leaves_cells),
                                       GRAPH_TEST(barriers_under_conditions_in_loops),
                                       GRAPH_TEST(transposes_through_every_layout),
                                       GRAPH_TEST(counts_by_every_method),
                                       GRAPH_TEST(tuples_change_together),
                                       GRAPH_TEST(atomics_return_the_old_value)};
    return cmocka_run_group_tests(tests, device_open, device_close);
}

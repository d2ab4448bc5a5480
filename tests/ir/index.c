/* What index reasoning must find. random_nodes.c checks that what it finds is true. */
#include "ir/value/index.h"
#include "graph_test.h"

#define SIZE_RANGE ((ir_interval){0, (INT64_C(1) << 48) - 1})

static ir_node *var(ir_graph *g, const char *name, int64_t min, int64_t max)
{
    return ir_index_var(g, name, (ir_interval){min, max}, 1);
}

static ir_node *size(ir_graph *g, const char *name)
{
    return ir_index_var(g, name, SIZE_RANGE, 1);
}

static ir_node *any(ir_graph *g, const char *name)
{
    return ir_var(g, name, IR_INDEX, 1);
}

static ir_node *over(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_floordiv(g, a, ir_index(g, b));
}

static ir_node *modulo(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_mod(g, a, ir_index(g, b));
}

static ir_node *under(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_lt(g, a, ir_index(g, b));
}

static ir_node *from(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_le(g, ir_index(g, b), a);
}

/* factor * a + b. */
static ir_node *scaled(ir_graph *g, int64_t factor, ir_node *a, ir_node *b)
{
    return ir_add(g, ir_times(g, a, factor), b);
}

/* Also checks that a second run changes nothing. */
static ir_node *given(ir_graph *g, ir_node *gate, ir_node *node)
{
    ir_node *simpler = ir_simplify(g, ir_assume(g, NULL, gate), node);
    assert_ptr_equal(ir_simplify(g, ir_assume(g, NULL, gate), simpler), simpler);
    return simpler;
}

static bool proves(ir_graph *g, ir_node *first, ir_node *second, ir_node *goal)
{
    bool forwards = ir_proves(g, ir_assume(g, ir_assume(g, NULL, first), second), goal);
    assert_int_equal(ir_proves(g, ir_assume(g, ir_assume(g, NULL, second), first), goal), forwards);
    return forwards;
}

static void gates_narrow_one_expression(ir_graph *g)
{
    ir_node *group = var(g, "g", 0, 5), *flat = scaled(g, 8, group, var(g, "l", 0, 7));
    assert_described(given(g, from(g, flat, 47), ir_plus(g, flat, -47)), "0"); /* G1 */
    ir_node *i = var(g, "i", 0, 63);
    assert_described(given(g, under(g, i, 16), scaled(g, 100, over(g, i, 16), modulo(g, i, 16))), "i"); /* G2 */
    assert_described(given(g, ir_or(g, under(g, i, 8), from(g, i, 56)), modulo(g, i, 8)), "mod(i, 8)"); /* G12 */
    i = var(g, "i", 0, 99);
    assert_described(given(g, from(g, i, 68), modulo(g, ir_plus(g, i, 28), 32)), "i - 68"); /* G3 */
    assert_described(given(g, from(g, i, 68), over(g, ir_plus(g, i, 28), 32)), "3");        /* G4 */
    ir_node *t = var(g, "t", 0, 255), *gate = ir_and(g, from(g, t, 100), under(g, t, 105));
    assert_described(given(g, gate, modulo(g, scaled(g, 3, t, ir_index(g, 4)), 20)), "3 * t - 296"); /* G5 */
    ir_node *x = var(g, "x", 0, 17), *left = ir_plus(g, x, -1);
    gate = ir_and(g, from(g, x, 1), under(g, x, 17));
    assert_described(given(g, gate, scaled(g, 50, over(g, left, 16), modulo(g, left, 16))), "x - 1"); /* G6 */
    assert_described(given(g, ir_lt(g, t, var(g, "n", 1, 32)), modulo(g, t, 32)), "t");               /* G10 */
    ir_node *n = var(g, "n", 1, 64);
    assert_described(given(g, ir_lt(g, t, n), ir_mod(g, t, n)), "t"); /* G11 */
}

static void gates_combine(ir_graph *g)
{
    ir_node *a = var(g, "a", 0, 9), *b = var(g, "b", 0, 4), *c = var(g, "c", 0, 1), *both = ir_add(g, b, c);
    ir_node *outer = ir_times(g, modulo(g, ir_add(g, over(g, ir_plus(g, both, 60), 64), a), 10), 48);
    ir_node *gate = ir_and(g, under(g, c, 1), under(g, b, 4));
    assert_described(given(g, gate, scaled(g, -7, over(g, ir_plus(g, both, 1), 5), outer)), "48 * a"); /* G7 */

    ir_node *first = ir_add(g, var(g, "a", 0, 2), var(g, "b", 0, 2)),
            *second = ir_add(g, var(g, "c", 0, 2), var(g, "d", 0, 2));
    gate = ir_and(g, from(g, first, 1), from(g, second, 1));
    assert_described(given(g, gate, over(g, ir_plus(g, ir_add(g, first, second), 18), 20)), "1"); /* G8 */

    a = var(g, "a", 0, 7);
    b = var(g, "b", 0, 2);
    ir_node *flat = scaled(g, 16, a, scaled(g, 4, b, var(g, "c", 0, 3)));
    assert_described(given(g, from(g, ir_add(g, a, b), 1), modulo(g, ir_plus(g, flat, 124), 128)),
                     "16 * a + 4 * b + c - 4"); /* G9 */
}

static void gates_simplify_themselves(ir_graph *g)
{
    ir_node *a = var(g, "a", 0, 3), *flat = scaled(g, 4, a, var(g, "b", 0, 3)), *c = var(g, "c", 0, 15);
    ir_node *first = under(g, flat, 8), *second = under(g, modulo(g, ir_add(g, over(g, flat, 8), c), 4), 2);
    assert_described(ir_simplify(g, NULL, ir_and(g, first, second)), "a < 2 && mod(c, 4) < 2"); /* G13 */
    ir_node *i = var(g, "i", 0, 63);
    assert_true(ir_is_false(ir_simplify(g, NULL, ir_and(g, under(g, i, 8), from(g, i, 8))))); /* G14 */
    assert_described(ir_simplify(g, NULL, ir_and(g, under(g, i, 20), under(g, i, 8))), "i < 8");
}

static void a_read_inside_an_index_is_left_alone(ir_graph *g)
{
    ir_node *i = var(g, "i", 0, 63), *gate = under(g, i, 16);
    ir_node *read = ir_opaque(g, IR_FETCH, IR_INDEX, g, 0, (ir_node *[]){modulo(g, i, 16), gate}, 2);
    assert_ptr_equal(given(g, gate, ir_add(g, read, modulo(g, i, 16))), ir_add(g, read, i));
}

static void facts_work_on_symbolic_sizes(ir_graph *g)
{
    ir_node *n = size(g, "N"), *m = size(g, "M"), *i = any(g, "i"), *k = any(g, "k"), *yes = ir_bool(g, true);
    ir_node *inside = ir_and(g, from(g, i, 0), ir_lt(g, i, n));
    assert_described(given(g, inside, ir_mod(g, i, n)), "i");
    assert_described(given(g, inside, ir_floordiv(g, i, n)), "0");
    assert_described(given(g, inside, ir_binary(g, IR_REM, i, n)), "i");
    assert_described(given(g, inside, ir_floordiv(g, ir_add(g, ir_mul(g, m, n), i), n)), "M");
    assert_described(given(g, inside, ir_min(g, ir_plus(g, i, 1), n)), "i + 1");
    assert_described(given(g, ir_lt(g, i, n), ir_mod(g, i, n)), "mod(i, N)");

    ir_node *interior = ir_lt(g, i, ir_plus(g, n, -1));
    assert_true(
        proves(g, from(g, i, 1), interior, ir_and(g, from(g, ir_plus(g, i, -1), 0), ir_lt(g, ir_plus(g, i, 1), n))));
    assert_false(proves(g, from(g, i, 1), interior, ir_lt(g, ir_plus(g, i, 2), n)));
    assert_true(proves(g, ir_lt(g, i, ir_plus(g, n, -2)), under(g, k, 3), ir_lt(g, ir_add(g, i, k), n)));
    assert_true(proves(g, ir_lt(g, i, ir_min(g, n, m)), yes, ir_and(g, ir_lt(g, i, n), ir_lt(g, i, m))));
    assert_true(proves(g, ir_le(g, ir_max(g, n, m), i), yes, ir_and(g, ir_le(g, n, i), ir_le(g, m, i))));
    assert_true(proves(g, ir_lt(g, i, n), ir_lt(g, i, m), ir_lt(g, i, ir_min(g, n, m))));
    assert_true(proves(g, ir_lt(g, i, ir_max(g, k, ir_index(g, 0))), from(g, i, 0), ir_lt(g, i, k)));
    assert_false(proves(g, ir_lt(g, i, ir_max(g, k, ir_index(g, 0))), yes, ir_lt(g, i, k)));
    assert_true(proves(g, ir_lt(g, k, ir_plus(g, i, 1)), ir_lt(g, i, n), ir_lt(g, k, n)));
    assert_true(proves(g, ir_and(g, ir_le(g, k, i), ir_lt(g, i, n)), ir_le(g, n, m), ir_lt(g, k, m)));
}

static void facts_see_through_tiles(ir_graph *g)
{
    ir_node *n = size(g, "N"), *m = size(g, "M"), *t = size(g, "t"), *i = size(g, "i"), *j = size(g, "j");
    ir_node *yes = ir_bool(g, true), *tiles = ir_ceildiv(g, m, ir_index(g, 8));
    assert_true(proves(g, ir_lt(g, t, tiles), yes, ir_lt(g, ir_times(g, t, 8), m)));
    assert_false(proves(g, ir_lt(g, t, tiles), yes, ir_lt(g, scaled(g, 8, t, ir_index(g, 1)), m)));
    ir_node *lane = scaled(g, 8, t, ir_step(g, IR_INDEX, 8));
    assert_true(proves(g, ir_lt(g, t, over(g, m, 8)), yes, ir_lt(g, lane, m)));
    ir_node *rows = ir_min(g, ir_index(g, 64), scaled(g, -64, t, m));
    assert_true(proves(g, ir_lt(g, i, rows), yes, ir_lt(g, scaled(g, 64, t, i), m)));
    assert_true(proves(g, ir_lt(g, i, m), ir_lt(g, j, n), ir_lt(g, ir_add(g, ir_mul(g, i, n), j), ir_mul(g, m, n))));
    assert_true(proves(g, ir_lt(g, j, n), yes, ir_lt(g, ir_mod(g, t, n), n)));
    assert_false(proves(g, yes, yes, ir_lt(g, ir_mod(g, t, n), n)));
    ir_node *in_grid = ir_lt(g, t, ir_mul(g, tiles, n));
    assert_true(proves(g, in_grid, yes, ir_lt(g, ir_mod(g, t, n), n)));
    assert_true(proves(g, in_grid, yes, ir_lt(g, ir_times(g, ir_floordiv(g, t, n), 8), m)));
}

static void sums_are_canonical(ir_graph *g)
{
    ir_node *i = size(g, "i"), *j = size(g, "j"), *n = size(g, "N");
    assert_ptr_equal(ir_mul(g, ir_add(g, i, j), n), ir_add(g, ir_mul(g, n, j), ir_mul(g, i, n)));
    assert_described(ir_sub(g, ir_times(g, ir_plus(g, i, 3), 4), ir_binary(g, IR_SHL, i, ir_index(g, 2))), "12");
    assert_described(scaled(g, 8, over(g, i, 8), modulo(g, i, 8)), "i");
    assert_described(over(g, over(g, i, 4), 8), "floordiv(i, 32)");
    assert_described(over(g, modulo(g, i, 32), 8), "mod(floordiv(i, 8), 4)");
    assert_described(modulo(g, ir_add(g, modulo(g, i, 32), j), 8), "mod(i + j, 8)");
    assert_described(over(g, scaled(g, 8, i, j), 8), "i + floordiv(j, 8)");
    assert_described(modulo(g, scaled(g, 4, i, ir_index(g, 3)), 16), "4 * mod(i, 4) + 3");
    assert_described(ir_floordiv(g, ir_mul(g, i, n), n), "floordiv(i * N, N)"); /* N may be 0 */

    ir_node *factor, *rest, *square = ir_mul(g, i, i);
    assert_true(ir_split_linear(g, ir_mul(g, scaled(g, 2, i, j), n), i, &factor, &rest));
    assert_described(factor, "2 * N");
    assert_described(rest, "j * N");
    assert_false(ir_split_linear(g, square, i, &factor, &rest));
    assert_false(ir_split_linear(g, modulo(g, i, 4), i, &factor, &rest));
    ir_node *wide = i;
    for (int k = 0; k < 100; k++)
        wide = ir_add(g, wide, size(g, "w"));
    assert_true(ir_split_linear(g, ir_mul(g, ir_plus(g, wide, 1), ir_add(g, j, n)), i, &factor, &rest));
    assert_described(factor, "j + N");
    for (int k = 0; k < 200; k++)
        square = ir_mul(g, ir_add(g, square, j), ir_add(g, square, n));
    assert_true(g->node_count < 20000);
}

static void congruences_survive_swizzles(ir_graph *g)
{
    ir_node *i = ir_times(g, size(g, "i"), 4), *j = ir_times(g, size(g, "j"), 12), *step = ir_step(g, IR_INDEX, 4);
    assert_true(ir_is_multiple(ir_binary(g, IR_XOR, i, j), 4));
    assert_false(ir_is_multiple(ir_binary(g, IR_XOR, i, j), 8));
    assert_true(ir_is_multiple(ir_and(g, any(g, "x"), ir_index(g, -16)), 16));
    assert_true(ir_is_multiple(ir_min(g, i, j), 4));
    assert_true(ir_is_multiple(ir_select(g, ir_var(g, "p", IR_BOOL, 1), j, ir_index(g, 18)), 6));
    assert_ptr_equal(ir_binary(g, IR_XOR, ir_add(g, i, step), j), ir_add(g, ir_binary(g, IR_XOR, i, j), step));
    assert_described(ir_lt(g, ir_add(g, i, step), ir_index_var(g, "n", SIZE_RANGE, 4)), "splat(4 * i < n)");
}

static void comparisons_add_nothing_to_an_unbounded_value(ir_graph *g)
{
    ir_node *n = size(g, "N"), *i = size(g, "i"), *x = any(g, "x"), *y = any(g, "y");
    assert_described(ir_lt(g, ir_sub(g, i, n), ir_index(g, -2)), "i + 2 < N");
    assert_described(ir_lt(g, x, ir_sub(g, n, i)), "x < N - i");
    assert_described(ir_le(g, n, x), "N - 1 < x");
    assert_described(ir_le(g, x, n), "x < N + 1");
    assert_described(ir_lt(g, x, ir_plus(g, ir_mul(g, n, i), -1)), "x < N * i - 1");
    assert_described(ir_le(g, x, y), "!(y < x)");
    assert_described(ir_lt(g, x, ir_sub(g, y, i)), "x < y - i");
    assert_described(ir_lt(g, ir_sub(g, x, y), n), "x - y < N");
    assert_true(proves(g, ir_le(g, x, y), ir_lt(g, y, n), ir_lt(g, x, n)));
}

static void a_fact_about_lanes_stops_at_a_shuffle(ir_graph *g)
{
    ir_node *v = ir_var(g, "v", IR_INDEX, 2), *least = ir_max(g, v, ir_index(g, 0));
    ir_node *swapped = ir_shuffle(g, least, NULL, (int64_t[]){1, 0}, 2);
    assert_ptr_equal(given(g, from(g, v, 0), least), v);
    assert_ptr_equal(given(g, from(g, v, 0), swapped), swapped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(gates_narrow_one_expression),
        GRAPH_TEST(gates_combine),
        GRAPH_TEST(gates_simplify_themselves),
        GRAPH_TEST(a_read_inside_an_index_is_left_alone),
        GRAPH_TEST(facts_work_on_symbolic_sizes),
        GRAPH_TEST(facts_see_through_tiles),
        GRAPH_TEST(sums_are_canonical),
        GRAPH_TEST(congruences_survive_swizzles),
        GRAPH_TEST(comparisons_add_nothing_to_an_unbounded_value),
        GRAPH_TEST(a_fact_about_lanes_stops_at_a_shuffle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

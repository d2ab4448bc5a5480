/* The five layouts against known offsets, and what every swizzle must keep. */
#include "front/group_parse.h"
#include "graph_test.h"
#include "ir/value/index.h"
#include "passes/passes.h"

static int64_t offset(ir_graph *g, const stage_layout *layout, int64_t row, int64_t column)
{
    const ir_node *address = layout_address(g, layout, ir_index(g, row), ir_index(g, column));
    assert_int_equal(address->op, IR_CONST);
    return address->value.i;
}

static void golden_offsets(ir_graph *g)
{
    static const int cells[][2] = {{1, 0}, {2, 0}, {3, 5}, {7, 15}, {0, 16}, {16, 0}, {21, 22}, {31, 31}};
    static const int wanted[LAYOUT_COUNT][COUNT_OF(cells) + 1] = {{32, 64, 101, 239, 16, 512, 694, 1023, 4096},
                                                                  {36, 72, 113, 267, 16, 576, 778, 1147, 4608},
                                                                  {16, 32, 53, 127, 256, 512, 854, 1023, 4096},
                                                                  {20, 40, 65, 155, 320, 640, 1066, 1275, 5120},
                                                                  {16, 36, 49, 115, 256, 512, 862, 1011, 4096}};
    for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++) {
        stage_layout layout = {kind, 32, 32, 16, 16, 4, 16};
        for (int k = 0; k < COUNT_OF(cells); k++)
            assert_int_equal(offset(g, &layout, cells[k][0], cells[k][1]), wanted[kind][k]);
        assert_int_equal(4 * layout_storage(&layout), wanted[kind][COUNT_OF(cells)]);
    }
}

static void check_cells(ir_graph *g, const stage_layout *layout)
{
    bool *taken = arena_array(g->pool, bool, layout_storage(layout));
    for (int64_t row = 0; row < layout->rows; row++) {
        for (int64_t column = 0; column < layout->columns; column++) {
            int64_t at = offset(g, layout, row, column), in_run = column % layout_run(layout);
            assert_in_range(at, 0, layout_storage(layout) - 1);
            assert_false(taken[at]);
            taken[at] = true;
            assert_int_equal(at, offset(g, layout, row, column - in_run) + in_run);
        }
    }
}

static void cells_are_distinct_and_runs_whole(ir_graph *g)
{
    static const int tile_columns[] = {1, 4, 6, 8, 12, 32, 64};
    for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++)
        for (int k = 0; k < COUNT_OF(tile_columns); k++)
            for (int chunk = 4; chunk <= 256; chunk *= 4)
                for (int bytes = 2; bytes <= 4; bytes *= 2)
                    check_cells(g, &(stage_layout){kind, 12, 2 * tile_columns[k], 6, tile_columns[k], bytes, chunk});
}

static void swizzles_spread_a_column_over_the_banks(ir_graph *g)
{
    for (int columns = 8; columns <= 128; columns *= 2) {
        stage_layout layout = {LAYOUT_SWIZZLED_BLOCKS, 16, columns, 16, columns, 4, 16};
        for (int column = 0; column < columns; column++) {
            unsigned slots = 0;
            for (int row = 0; row < 8; row++) {
                int64_t within = offset(g, &layout, row, column) - row * columns;
                assert_in_range(within, 0, columns - 1);
                assert_int_equal(within % 4, column % 4);
                assert_int_equal(offset(g, &layout, row, within), row * columns + column);
                slots |= 1U << (row * columns + within) / 4 % 8;
            }
            assert_int_equal(slots, 0xff);
        }
    }
}

static void short_and_odd_rows_stay_in_order(ir_graph *g)
{
    for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++)
        assert_int_equal(offset(g, &(stage_layout){kind, 8, 4, 8, 4, 4, 16}, 7, 1), 29);
    assert_int_equal(offset(g, &(stage_layout){LAYOUT_SWIZZLED_BLOCKS, 8, 12, 8, 12, 4, 16}, 7, 1), 85);
}

static bool stays_consecutive(ir_graph *g, const char *layout, const char *column)
{
    group_kernel *kernel =
        group_parse(g, arena_format(g->pool,
                                    "group k { stage s: f32[16, 32] tile (8, 16) layout %s; param r: index in 0..16;"
                                    "param c: index in 0..6; let v = load s[r, %s + stepvector(4)]; }",
                                    layout, column));
    pass_lay_out_stages(kernel);
    ir_node *stride, *rest, *address = kernel->body.statements.items[0]->access.subscripts[0];
    return ir_split_linear(g, address, ir_step(g, IR_INDEX, 4), &stride, &rest) && ir_is_int(stride, 1);
}

static void vectors_within_a_run_stay_vectors(ir_graph *g)
{
    for (int kind = 0; kind < LAYOUT_COUNT; kind++) {
        assert_true(stays_consecutive(g, layout_names[kind], "4 * c"));
        assert_int_equal(stays_consecutive(g, layout_names[kind], "c"), kind != LAYOUT_SWIZZLED_BLOCKS);
        assert_int_equal(stays_consecutive(g, layout_names[kind], "3 * c"), kind < LAYOUT_BLOCKS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(golden_offsets), GRAPH_TEST(cells_are_distinct_and_runs_whole),
                                       GRAPH_TEST(swizzles_spread_a_column_over_the_banks),
                                       GRAPH_TEST(short_and_odd_rows_stay_in_order),
                                       GRAPH_TEST(vectors_within_a_run_stay_vectors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

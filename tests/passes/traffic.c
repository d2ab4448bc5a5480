/* The model of banks and sectors, on kernels whose figures were worked out apart from it. */
#include "passes/traffic.h"

#include "../ir/graph_test.h"
#include "front/group_parse.h"

enum { ROWS = 32, WHOLE = 0, WARP = 32, EVERY_POSITION = 4096 };

/* Degrees of conflict: a column read by 8 items of 16 bytes each (0 where a chunk is too small for that), the same by
 * 32 items of 4 bytes, and a fill of 128 consecutive bytes. */
typedef struct figures {
    int vector_read, scalar_read, fill, storage_bytes;
} figures;

static const struct {
    layout_kind kind;
    int tile_rows, tile_bytes, chunk_bytes;
    figures by_width[3]; /* rows of 64, 128 and 256 bytes */
} table[] = {
    {LAYOUT_STRIDED, ROWS, WHOLE, 16, {{4, 16, 1, 2048}, {8, 32, 1, 4096}, {8, 32, 1, 8192}}},
    {LAYOUT_PADDED_ROWS, ROWS, WHOLE, 16, {{1, 4, 2, 2560}, {1, 4, 1, 4608}, {1, 4, 1, 8704}}},
    {LAYOUT_BLOCKS, 16, 32, 16, {{2, 8, 2, 2048}, {2, 8, 4, 4096}, {2, 8, 4, 8192}}},
    {LAYOUT_PADDED_BLOCKS, 16, 32, 16, {{1, 4, 2, 3072}, {1, 4, 4, 6144}, {1, 4, 4, 12288}}},
    {LAYOUT_SWIZZLED_BLOCKS, 16, 32, 16, {{1, 4, 2, 2048}, {1, 4, 4, 4096}, {1, 4, 4, 8192}}},
    {LAYOUT_BLOCKS, 16, 64, 16, {{4, 16, 1, 2048}, {4, 16, 2, 4096}, {4, 16, 2, 8192}}},
    {LAYOUT_PADDED_BLOCKS, 16, 64, 16, {{1, 4, 2, 2560}, {1, 4, 2, 5120}, {1, 4, 2, 10240}}},
    {LAYOUT_SWIZZLED_BLOCKS, 16, 64, 16, {{1, 4, 1, 2048}, {1, 4, 2, 4096}, {1, 4, 2, 8192}}},
    {LAYOUT_BLOCKS, 16, WHOLE, 16, {{4, 16, 1, 2048}, {8, 32, 1, 4096}, {8, 32, 1, 8192}}},
    {LAYOUT_PADDED_BLOCKS, 16, WHOLE, 16, {{1, 4, 2, 2560}, {1, 4, 1, 4608}, {1, 4, 1, 8704}}},
    {LAYOUT_SWIZZLED_BLOCKS, 16, WHOLE, 16, {{1, 4, 1, 2048}, {1, 4, 1, 4096}, {1, 4, 1, 8192}}},
    {LAYOUT_BLOCKS, 8, 16, 16, {{1, 4, 4, 2048}, {1, 4, 8, 4096}, {1, 4, 8, 8192}}},
    {LAYOUT_PADDED_ROWS, ROWS, WHOLE, 4, {{0, 1, 2, 2176}, {0, 1, 1, 4224}, {0, 1, 1, 8320}}},
    {LAYOUT_SWIZZLED_BLOCKS, 32, WHOLE, 4, {{0, 1, 1, 2048}, {0, 1, 1, 4096}, {0, 1, 1, 8192}}},
    {LAYOUT_SWIZZLED_BLOCKS, 16, WHOLE, 4, {{0, 2, 1, 2048}, {0, 2, 1, 4096}, {0, 2, 1, 8192}}},
};

static buffer_traffic model(ir_graph *g, int size, const char *declaration, const char *body)
{
    group_kernel *kernel =
        group_parse(g, arena_format(g->pool, "group k { size %d; %s; %s }", size, declaration, body));
    return traffic_of(kernel, kernel->buffers.items[0],
                      &(traffic_options){.warp_size = WARP, .samples = EVERY_POSITION});
}

/* `lanes` floats for each item, at every aligned position. */
static int column_degree(ir_graph *g, const char *stage, int columns, int lanes)
{
    const char *body = arena_format(g->pool,
                                    "for r in 0..%d by %d { for c in 0..%d by %d {"
                                    "let v = load s[r + local_id, c%s]; } }",
                                    ROWS, WARP / lanes, columns, lanes, lanes > 1 ? " + stepvector(4)" : "");
    return model(g, WARP / lanes, stage, body).loads.degree;
}

static int fill_degree(ir_graph *g, const char *stage, int columns, int lanes)
{
    const char *body = arena_format(g->pool,
                                    "for line in %d { let at = 32 * line + %d * local_id;"
                                    "store s[at / %d, at %% %d%s] = 1.0; }",
                                    columns, lanes, columns, columns, lanes > 1 ? " + stepvector(4)" : "");
    return model(g, WARP / lanes, stage, body).stores.degree;
}

static void conflicts_of_every_layout(ir_graph *g)
{
    for (int k = 0; k < 3 * COUNT_OF(table); k++) {
        int row = k / 3, columns = 16 << k % 3;
        figures wanted = table[row].by_width[k % 3];
        const char *stage =
            arena_format(g->pool, "stage s: f32[%d, %d] tile (%d, %d) chunk %d layout %s", ROWS, columns,
                         table[row].tile_rows, table[row].tile_bytes == WHOLE ? columns : table[row].tile_bytes / 4,
                         table[row].chunk_bytes, layout_names[table[row].kind]);
        const group_kernel *declared = group_parse(g, arena_format(g->pool, "group k { %s; }", stage));
        assert_int_equal(4 * group_buffer_storage(declared->buffers.items[0]), wanted.storage_bytes);
        assert_int_equal(column_degree(g, stage, columns, 1), wanted.scalar_read);
        assert_int_equal(fill_degree(g, stage, columns, 1), wanted.fill);
        if (wanted.vector_read) {
            assert_int_equal(column_degree(g, stage, columns, 4), wanted.vector_read);
            assert_int_equal(fill_degree(g, stage, columns, 4), wanted.fill);
        }
    }
}

static void one_word_for_all_is_no_conflict(ir_graph *g)
{
    assert_int_equal(model(g, WARP, "local s: f32[64]", "let v = load s[3];").loads.degree, 1);
    assert_int_equal(model(g, WARP, "local s: f32[64]", "let v = load s[32 * (local_id % 2)];").loads.degree, 2);
}

static void sectors_of_a_warp(ir_graph *g)
{
    static const struct {
        const char *subscript;
        int sectors, least;
    } cases[] = {{"local_id", 4, 4},
                 {"local_id + 1", 5, 4},
                 {"2 * local_id", 8, 4},
                 {"100 * local_id", 32, 4},
                 {"4 * local_id + stepvector(4)", 16, 16},
                 {"7", 1, 1}};
    for (int k = 0; k < COUNT_OF(cases); k++) {
        const char *body = arena_format(g->pool, "let v = load x[%s];", cases[k].subscript);
        traffic seen = model(g, WARP, "global x: f32 align 16", body).loads;
        assert_int_equal(seen.sectors, cases[k].sectors);
        assert_int_equal(seen.least_sectors, cases[k].least);
    }
    assert_true(model(g, WARP, "global x: i32", "let at = load x[local_id]; store x[at] = 0;").stores.irregular);
}

int main(void)
{
    const struct CMUnitTest tests[] = {GRAPH_TEST(conflicts_of_every_layout),
                                       GRAPH_TEST(one_word_for_all_is_no_conflict), GRAPH_TEST(sectors_of_a_warp)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

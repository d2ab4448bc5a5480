/* Every layout is a grid of tiles, stored one after another, whose rows are in order, padded or swizzled.
 * In the first two the tile is the whole stage. */
#include "ir/group/layout.h"

const char *const layout_names[LAYOUT_COUNT + 1] = {"strided",       "padded-rows",     "blocks",
                                                    "padded-blocks", "swizzled-blocks", NULL};

static bool is_tiled(layout_kind kind)
{
    return kind != LAYOUT_STRIDED && kind != LAYOUT_PADDED_ROWS;
}

const char *layout_fault(const stage_layout *layout)
{
    if (layout->rows < 1 || layout->columns < 1)
        return "there are no elements";
    if (layout->chunk_bytes < layout->element_bytes || (layout->chunk_bytes & (layout->chunk_bytes - 1)) != 0)
        return "the chunk's bytes are not a power of two that holds an element";
    if (is_tiled(layout->kind) && (layout->tile_rows < 1 || layout->rows % layout->tile_rows != 0 ||
                                   layout->tile_columns < 1 || layout->columns % layout->tile_columns != 0))
        return "the tile does not divide the rows and the columns";
    return NULL;
}

typedef struct tiling {
    int64_t rows, columns;      /* of a tile */
    int64_t pitch;              /* from one of its rows to the next */
    int64_t chunk;              /* in elements */
    int64_t keys, rows_per_key; /* of the swizzle; one key leaves the rows in order */
} tiling;

static tiling tiling_of(const stage_layout *layout)
{
    bool tiled = is_tiled(layout->kind);
    tiling tile = {.rows = tiled ? layout->tile_rows : layout->rows,
                   .columns = tiled ? layout->tile_columns : layout->columns,
                   .chunk = layout->chunk_bytes / layout->element_bytes,
                   .keys = 1};
    tile.pitch = tile.columns;
    if (tile.columns <= tile.chunk)
        return tile;
    if (layout->kind == LAYOUT_PADDED_ROWS || layout->kind == LAYOUT_PADDED_BLOCKS)
        tile.pitch += tile.chunk;

    int64_t in_row = tile.columns / tile.chunk, in_banks = LAYOUT_BANK_BYTES / layout->chunk_bytes;
    bool power_of_two = tile.columns % tile.chunk == 0 && (in_row & (in_row - 1)) == 0;
    if (layout->kind == LAYOUT_SWIZZLED_BLOCKS && power_of_two && in_banks > 1) {
        tile.keys = in_row < in_banks ? in_row : in_banks;
        tile.rows_per_key = in_banks / tile.keys;
    }
    return tile;
}

int64_t layout_storage(const stage_layout *layout)
{
    tiling tile = tiling_of(layout);
    return layout->rows * (layout->columns / tile.columns) * tile.pitch;
}

int64_t layout_run(const stage_layout *layout)
{
    tiling tile = tiling_of(layout);
    return tile.keys > 1 ? tile.chunk : tile.columns;
}

typedef struct division {
    ir_node *quotient, *rest;
} division;

/* For 0 <= position < extent, which the simplifier may not know. */
static division divide(ir_graph *g, ir_node *position, int64_t extent, int64_t part)
{
    if (part == extent)
        return (division){ir_index(g, 0), position};
    ir_node *quotient = ir_floordiv(g, position, ir_index(g, part));
    return (division){quotient, ir_mod(g, position, ir_index(g, part))};
}

/* Whole chunks move, so the sum shows what the address is a multiple of. */
static ir_node *swizzle(ir_graph *g, const tiling *tile, ir_node *row, ir_node *column)
{
    ir_node *band = ir_floordiv(g, row, ir_index(g, tile->rows_per_key));
    ir_node *key = ir_mod(g, band, ir_index(g, tile->keys));
    division chunk = divide(g, column, tile->columns, tile->chunk);
    return ir_add(g, ir_times(g, ir_binary(g, IR_XOR, chunk.quotient, key), tile->chunk), chunk.rest);
}

ir_node *layout_address(ir_graph *g, const stage_layout *layout, ir_node *row, ir_node *column)
{
    tiling tile = tiling_of(layout);
    int64_t tiles_across = layout->columns / tile.columns;
    division down = divide(g, row, layout->rows, tile.rows);
    division across = divide(g, column, layout->columns, tile.columns);
    ir_node *stored_row = row;
    if (tiles_across > 1) {
        ir_node *number = ir_add(g, ir_times(g, down.quotient, tiles_across), across.quotient);
        stored_row = ir_add(g, ir_times(g, number, tile.rows), down.rest);
    }
    ir_node *within = tile.keys > 1 ? swizzle(g, &tile, down.rest, across.rest) : across.rest;
    return ir_add(g, ir_times(g, stored_row, tile.pitch), within);
}

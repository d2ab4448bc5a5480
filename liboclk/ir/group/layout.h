/* The five ways in which a stage's rows lie in local memory, as one address function. */
#ifndef OCLK_IR_GROUP_LAYOUT_H
#define OCLK_IR_GROUP_LAYOUT_H

#include "ir/value/node.h"

typedef enum layout_kind {
    LAYOUT_STRIDED,
    LAYOUT_PADDED_ROWS,
    LAYOUT_BLOCKS,
    LAYOUT_PADDED_BLOCKS,
    LAYOUT_SWIZZLED_BLOCKS,
    LAYOUT_COUNT
} layout_kind;

enum { LAYOUT_BANK_BYTES = 128 }; /* one pass over the banks; a stage starts on a multiple of it */

typedef struct stage_layout {
    layout_kind kind;
    int64_t rows, columns;
    int64_t tile_rows, tile_columns; /* divide rows and columns; the first two layouts ignore them */
    int element_bytes;
    int chunk_bytes; /* a power of two, and at least one element */
} stage_layout;

/* As settings spell them: "strided", "padded-rows" and so on, then NULL. */
extern const char *const layout_names[LAYOUT_COUNT + 1];

/* Why the other functions cannot take it, or NULL. */
const char *layout_fault(const stage_layout *layout);
/* Elements of storage, padding included. */
int64_t layout_storage(const stage_layout *layout);
/* Columns lie side by side in memory from each multiple of this many up to the next. */
int64_t layout_run(const stage_layout *layout);
/* The element offset of (row, column). Constants give a constant. */
ir_node *layout_address(ir_graph *g, const stage_layout *layout, ir_node *row, ir_node *column);

#endif

/* What the lowerings of the group operations share. */
#ifndef OCLK_PASSES_COLLECTIVES_H
#define OCLK_PASSES_COLLECTIVES_H

#include "ir/group/collective.h"
#include "ir/group/walk.h"
#include "target/target.h"

/* Local memory that reductions and scans of one shape take turns to use. */
typedef struct fold_scratch {
    int segment, level, component;
    const group_buffer *buffer;
} fold_scratch;

typedef LIST(fold_scratch) fold_scratches;

/* An array of [cells, lanes] for `wanted`, whose barriers its user writes. Folds of one shape get the same. */
const group_buffer *collective_scratch(group_builder *b, fold_scratches *scratches, fold_scratch wanted, ir_type type,
                                       int64_t cells, int lanes);

/* In the order of a GROUP_SCAN's results. */
ir_node **collective_scan_results(ir_graph *g, const group_statement *scan, group_prefixes prefixes);
/* Appends a GROUP_REDUCE or a GROUP_SCAN as plain statements, and returns what its results become. */
ir_node **collective_lower_fold(group_builder *b, fold_scratches *scratches, const group_statement *statement);
/* The same with sub-group operations, which have only some operators, and pay only in a large group. */
bool collective_suits_sub_groups(const group_kernel *kernel, const group_statement *statement);
ir_node **collective_lower_by_sub_group(group_builder *b, fold_scratches *scratches, const group_statement *statement);

/* A loop in which the items share out the cells of a space, and the cell that this item has in this round. */
typedef struct cell_loop {
    group_statement *loop;
    ir_node *subscripts[IR_MAX_RANK], *flat, *inside;
} cell_loop;

cell_loop open_cell_loop(group_builder *b, const ir_nodes *extents);

/* Appends a GROUP_GEN_REDUCE as plain statements and atomics. */
void lower_atomic_update(group_builder *b, const ir_target *target, const group_statement *statement);
/* The same for one with copies, which `before` clears and `after` joins to its arrays. */
void collective_lower_copied_update(group_builder *before, group_builder *b, group_builder *after,
                                    const ir_target *target, const group_statement *statement);

/* lower_warps.c */
bool collective_suits_warps(const group_kernel *kernel, const group_statement *statement);
ir_node **collective_lower_by_warps(group_builder *b, const group_statement *statement);

#endif

/* Lowering tile IR to group IR, once for each style. It holds no heuristics: every choice is in the program. */
#ifndef OCLK_LOWER_TILES_H
#define OCLK_LOWER_TILES_H

#include "ir/tile/tile.h"
#include "lower/lower.h"

/* Each returns a launch that is still to be ended. */
launch *cpu_lower_tiles(const tile_program *p);
/* `stages` gets the buffer of each tile that is one, by the tile's number. */
launch *gpu_lower_tiles(const tile_program *p, group_buffer **stages);

/* Loads, ahead of all loops, whatever the operations on tiles read that varies with no span. */
void tiles_lower_invariants(scope *s, const tile_program *p);
/* What the result of an operation that `joins` becomes. `s` binds its scale. */
ir_node **tiles_join(scope *s, const tile_op *op, ir_node *const *held, ir_node *const *piece);

#endif

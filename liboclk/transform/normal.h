/* The normal form: rewrites that give the spellings of one computation the same steps, before anything matches a shape.
 * Each changes no result beyond what docs/language.md allows. compile/compile.c runs them. */
#ifndef OCLK_TRANSFORM_NORMAL_H
#define OCLK_TRANSFORM_NORMAL_H

#include "ir/value/index.h"
#include "transform/transform.h"

/* Makes quotients, remainders and bit fields of indices exact index arithmetic, however they are spelt. */
void steps_normalise_indices(call *c, steps *block);
/* Makes subscripts that choose at an array's ends periodic or clamped. */
void steps_normalise_edges(call *c, steps *block);
/* Turns affine conditions into bounds, and clamped windows into plain ranges with a condition. */
void steps_normalise_conditions(call *c, steps *block);
/* The same for the folds of one step. */
void step_normalise_folds(call *c, step *work);
/* Turns a store under a test of its own data into a select. */
void steps_select_stores(call *c, steps *block);
/* Solves an update's affine subscripts for its indices, so that each element of the target has a point of its own. */
void steps_invert_updates(call *c, steps *block);
/* Writes out short constant ranges, and keeps the lets of one point in its registers. */
void steps_unroll_small_axes(call *c, steps *block);
/* Computes one triangle of a product that is symmetric in two indices. */
void steps_halve_symmetric(call *c, steps *block);
/* Sorts the factors of a product's terms by the indices that they vary with. */
void steps_sort_factors(call *c, steps *block);
/* Divides once for all the points of a small axis, where a sum's terms would each divide by the same value. */
void steps_share_quotients(call *c, steps *block);
/* Makes one pass of a stream compaction, the fill before it and the count after it. */
void steps_join_compactions(call *c, steps *block);
/* Turns a range that is loaded from memory into a plain one and a condition, where it then tiles. */
void steps_tile_loaded_ranges(call *c, steps *block);
/* Splits the indices that subscripts divide by a constant. A step may become one for each residue. */
void steps_split_divided(call *c, steps *block);
/* Makes sums of narrow integer products take several terms at a time, by the target's dot-product instructions. */
void steps_use_dot_products(call *c, steps *block);

/* What the rewrites share: rewrite.c. */

/* Calls `visit` on each assignment, those in repeats included. */
void steps_each_assignment(call *c, steps *block, void (*visit)(call *c, step *work));
/* Returns what takes the place of a node, whose operands have been rewritten, or the node itself. */
typedef ir_node *step_rule(call *c, step *work, ir_node *node);
/* Applies a rule to each node of a step, operands first. Returns whether it changed any. */
bool step_rewrite(call *c, step *work, step_rule *rule);
void step_replace(call *c, step *work, ir_node *from, ir_node *to);
/* Whether it computes lets alone, at its bare indices. */
bool step_is_let(const step *work);
/* The extent of the axis on which every store has `index` as its subscript, or NULL. */
ir_node *step_target_extent(const step *work, const ir_node *index);
/* Whether a let is or holds a product with a name, whose grouping its readers must keep. */
bool step_names_a_product(const step *let);
/* Whether the language lets the float factors of its sums be regrouped. */
bool step_may_regroup(const call *c, const step *work);
/* A copy whose ranges and stores can be changed. */
step *step_copy(call *c, const step *work);
/* That each index of a plain range, the folds' included, is inside it. */
const ir_facts *step_plain_facts(call *c, step *work);
/* What the ranges of the indices in `node` say, and the ranges of the indices in their bounds. */
const ir_facts *ranges_facts_about(call *c, const ir_ranges *ranges, ir_node *node);
/* A range from 0 with as many points as lo..hi, whose length the host must know. */
ir_range range_of_length(call *c, const char *name, ir_node *lo, ir_node *hi);
/* The number of points in a range from 0 to a constant; else 0. */
int64_t range_constant_extent(const ir_range *range);
void ranges_remove(ir_ranges *ranges, int position);
/* Whether `node` reads no memory and holds no fold or loop. */
bool node_is_of_indices(call *c, ir_node *node);
/* The operator that joins several tuples side by side, each with an operator of its own. */
const ir_operator *operators_side_by_side(call *c, const ir_operator *const *ops, int count);

/* Makes a short constant range of a step, flat or not, a tuple of stores. A fold that varies with it becomes one fold
 * of tuples, which shares whatever does not. Returns false, with the step unchanged, if that cannot be done. */
bool step_unroll_range(call *c, step *work, int position, int64_t extent);

#endif

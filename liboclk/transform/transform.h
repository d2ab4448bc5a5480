/* The rewrites that take a kernel's statements to the steps that families schedule. compile/compile.c runs them. */
#ifndef OCLK_TRANSFORM_TRANSFORM_H
#define OCLK_TRANSFORM_TRANSFORM_H

#include "ir/step/step.h"

/* The kernel's statements as steps. A body in group IR is the last of them. */
steps steps_import(call *c);
/* Turns a power with a small whole or half exponent into products and a root. */
void steps_expand_powers(call *c, steps *block);
/* Keeps products whose value is needed twice from fusing with an addition. */
void steps_pin_shared_products(call *c, steps *block);
/* `value`, in a form whose every copy gives the same bits. */
ir_node *pin_value(call *c, ir_node *value);
/* Turns updates into folds where the target allows, and gives narrow targets a wide copy where it does not. */
void steps_gather_updates(call *c, steps *block);
/* Appends an update to `block`, between the steps that widen its narrow targets and narrow them again. Each value of
 * the ranges `apart` has elements of its own. */
void steps_push_wide_update(call *c, steps *block, step *work, const ir_ranges *apart);
/* Gives each scan the one range and the place in its step at which a family finds it. */
void steps_expose_scans(call *c, steps *block);
/* Makes each loop that may not end stop at once where no condition around it lets its result be used. */
void steps_guard_loops(call *c, steps *block);
/* Cuts each step that has more outer folds than this into several. */
enum { STEP_MOST_FOLDS = 32 };
void steps_cut_crowded(call *c, steps *block);
/* To be asked just before other steps are fused into this one. Says whether the setting allows it, and notes that the
 * tuner has a choice. */
bool step_accepts_fusion(call *c, step *into);
/* Inlines lets, drops needless fills, and merges sibling folds. */
void steps_fuse(call *c, steps *block);
/* Makes one step of consecutive maps over the same points. */
void steps_fuse_maps(call *c, steps *block);
/* Cuts repeats into blocks of rounds where that exposes products or independent lines, or else swaps buffers. */
void steps_block_repeats(call *c, steps *block);
/* Goes through scratch wherever a point may read an element that another point of its step writes. */
void steps_buffer_targets(call *c, steps *block);
/* Marks the repeats that run as one launch, and takes their lines out of their steps. */
void steps_launch_repeats(call *c, steps *block);
/* Lets the device tell when a repeat on the host has ended, since the host does not wait to find out. */
void steps_gate_repeats(call *c, steps *block);
/* Records the inputs that may be the same view as an output. */
void steps_find_in_place(call *c, steps *block);
/* Flattens a step's accesses, drops its axes of extent 1, merges contiguous ones, and puts the innermost last. */
void step_flatten(call *c, step *work, const ir_ranges *repeats);
/* The first of those alone, which keeps the ranges. */
void step_flatten_accesses(call *c, step *work, const ir_ranges *repeats);
/* On a CPU, writes out a flat step's innermost range if that is too short for a vector. */
void step_unroll_short_axis(call *c, step *work);
/* Whether flat `roots` use two plain indices only to step through memory, `outer` going on where `inner` ends. */
bool step_indices_merge(call *c, ir_node *const *roots, int count, const ir_range *outer, const ir_range *inner);
/* Merges the folds of a step that run over the same ranges into one fold of tuples, and narrows integer ones. */
void step_merge_folds(call *c, step *work);

#endif

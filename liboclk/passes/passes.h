/* From group IR as a schedule or a user writes it to group IR that the emitter takes. */
#ifndef OCLK_PASSES_PASSES_H
#define OCLK_PASSES_PASSES_H

#include "ir/group/group.h"
#include "target/target.h"

typedef struct pass_options {
    const ir_target *target;
    bool coalesce;          /* merge neighbouring scalar accesses */
    bool unaligned_vectors; /* also where alignment is unknown, through vloadn */
    bool validate;          /* after every pass, as tests do */
} pass_options;

/* Runs them all, in the order below, and simplifies before unrolling too. */
void passes_run(group_kernel *kernel, const pass_options *options);
/* The same in two halves. Between them, each access has one subscript, which still shows how its lanes vary. */
void passes_prepare(group_kernel *kernel, const pass_options *options);
void passes_finish(group_kernel *kernel, const pass_options *options);

void pass_bind_width(group_kernel *kernel);
void pass_lower_collectives(group_kernel *kernel, const ir_target *target);
/* Does nothing to a group of one item. */
void pass_place_barriers(group_kernel *kernel);
void pass_lay_out_stages(group_kernel *kernel);
/* The one subscript that it gives an access. */
ir_node *stage_flat_address(ir_graph *g, const group_access *access);
/* Returns whether it unrolled any loop. */
bool pass_unroll(group_kernel *kernel);
/* Uses the facts of enclosing loops, branches and gates, and removes what is dead. */
void pass_simplify(group_kernel *kernel);
/* The second half of that. The kernel keeps its parameters and buffers. */
void pass_remove_dead(group_kernel *kernel);
/* Makes strided accesses that leave no gaps between them contiguous ones and shuffles. */
void pass_interleave(group_kernel *kernel, const pass_options *options);
/* Makes base + stride * stepvector a vector access, a broadcast or a gather. */
void pass_lower_accesses(group_kernel *kernel, const pass_options *options);
/* Does nothing unless options->coalesce is set. */
void pass_coalesce(group_kernel *kernel, const pass_options *options);
/* Takes the words of dot products straight from the vectors that hold their fields. */
void pass_pack_words(group_kernel *kernel);

#endif

/* What the parts of pass_coalesce() share. */
#ifndef OCLK_PASSES_COALESCE_H
#define OCLK_PASSES_COALESCE_H

#include "ir/group/walk.h"
#include "passes/passes.h"

/* A scalar access, at `offset` from its group's base. */
typedef struct member {
    group_statement *statement;
    int position; /* in its block */
    int64_t offset;
    bool merged;
} member;

/* Loads, or stores, of one buffer from one base, which may all be done together. */
typedef struct access_group {
    group_kind kind;
    const group_buffer *buffer;
    ir_node *base;
    LIST(member) members;
    LIST(ir_interval) overwritten; /* of loads: the offsets that stores have changed since the first */
} access_group;

/* How the value of a scalar load is used. */
typedef struct load_uses {
    const group_buffer *buffer;
    bool computed;   /* by an operation on it alone */
    bool broadcast;  /* in every lane of a vector, perhaps after scalar operations */
    bool not_copied; /* by anything but a store into local memory */
} load_uses;

typedef struct coalescer {
    group_kernel *kernel;
    ir_graph *graph;
    const pass_options *options;
    ir_map uses;  /* of each scalar load */
    ir_map lanes; /* what stands for each load that was merged */
} coalescer;

void coalesce_find_uses(coalescer *c);
/* The widest vector that the target should make of these members of a group; 1 for none. */
int coalesce_widest(const coalescer *c, const access_group *group, member *const *members, int count);
/* Whether a vector of `width` may start at `offset`. */
bool coalesce_may_start(const coalescer *c, const access_group *group, int64_t offset, int width);
/* Merges what it can of the group. The statements that it does away with become NULL in `block`. */
void coalesce_merge(coalescer *c, access_group *group, group_block *block);

#endif

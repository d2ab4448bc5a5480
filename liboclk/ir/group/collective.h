/* The group operations: what the work-items of a group do together. pass_lower_collectives() turns them into loads,
 * stores, loops and atomics, and pass_place_barriers() adds the barriers, so a schedule need write none.
 * Every item of the group must reach a combine, a reduction or a scan: none may stand under divergent control. */
#ifndef OCLK_IR_GROUP_COLLECTIVE_H
#define OCLK_IR_GROUP_COLLECTIVE_H

#include "ir/group/group.h"

/* Stands where an atomic's ir_op would. */
#define GROUP_COMPARE_SWAP IR_SELECT

typedef enum sub_group_action {
    SUB_GROUP_ID,
    SUB_GROUP_LANE,
    SUB_GROUP_SIZE,
    SUB_GROUP_REDUCE,
    SUB_GROUP_SCAN,    /* exclusive */
    SUB_GROUP_EXCHANGE /* NVIDIA's: the first operand of the lane whose number differs in the second's bits */
} sub_group_action;

typedef struct group_collective {
    LIST(const group_buffer *) arrays; /* COMBINE, GEN_REDUCE: where the values go */
    ir_nodes indices;                  /* COMBINE: the variables of its body */
    ir_nodes extents;                  /* COMBINE, GEN_REDUCE: one for each axis of the arrays */
    ir_nodes bucket, placement;        /* GEN_REDUCE */
    ir_nodes values;                   /* REDUCE, SCAN, GEN_REDUCE: the item's operand. ATOMIC: what it expects */
    const ir_operator *op;             /* REDUCE, SCAN, GEN_REDUCE */
    ir_node *width;                    /* REDUCE, SCAN */
    int segment;                       /* REDUCE, SCAN */
    int copies;                        /* GEN_REDUCE */
    ir_op atomic;                      /* ATOMIC: ADD, MIN, MAX, AND, OR, XOR or GROUP_COMPARE_SWAP */
    /* MATRIX has its two stages in `arrays`, their corners in `bucket`, and its sums in `values`. */
    const struct matrix_instruction *instruction; /* also of MMA */
    int left_tiles;
    bool by_pointer, transposed[2];
    sub_group_action action; /* SUB_GROUP. One that joins has its operation in `atomic`, and a scalar in `values` */
} group_collective;

/* split_space: the share of `total` elements that falls to `item`, which takes at most `most`. Its elements are
 * first + k * stride, for k below count. A NULL `stride` asks for the contiguous order. */
typedef struct group_share {
    ir_node *first, *stride, *count;
} group_share;

group_share group_split_space(ir_graph *g, ir_node *total, ir_node *item, ir_node *most, ir_node *stride);

/* Opens a combine, which fills `count` local arrays of one rank. Its body runs once for each position in `extents`,
 * whose subscripts are collective->indices: neighbouring items take neighbouring positions, in as many rounds as it
 * takes. NULL extents are the arrays' own. Set `condition`, over the indices, to leave some cells alone. */
group_statement *group_combine(group_builder *b, const group_buffer *const *arrays, int count, ir_node *const *extents);
/* Closes it with a scalar for each array. */
void group_end_combine(group_builder *b, group_statement *combine, ir_node *const *values);

/* Who takes part in a reduction or a scan. All zeros is the whole group. */
typedef struct group_span {
    /* Each run of this many items works on its own. It divides the group size, and 0 means the group size. */
    int segment;
    /* The first `width` items of a segment give values, and the rest count as neutral. Its range must not pass the
     * segment's size, and NULL means that size. */
    ir_node *width;
} group_span;

/* Folds the items' `values`, op->count of them, in the order of the items, and gives every item the result.
 * Vectors are folded lane by lane. */
ir_node **group_reduce(group_builder *b, const ir_operator *op, ir_node *const *values, group_span span);

/* Each has op->count nodes. What is not used costs nothing. */
typedef struct group_prefixes {
    ir_node **inclusive, **exclusive, **total;
} group_prefixes;

group_prefixes group_scan(group_builder *b, const ir_operator *op, ir_node *const *values, group_span span);

/* The same on the first `width` elements of local arrays of rank 1. The scan is inclusive and in place. */
ir_node **group_reduce_arrays(group_builder *b, const ir_operator *op, const group_buffer *const *arrays,
                              ir_node *width);
void group_scan_arrays(group_builder *b, const ir_operator *op, const group_buffer *const *arrays, ir_node *width);

/* arrays[bucket] = op(arrays[bucket], values), whatever other items and groups do meanwhile. */
typedef struct group_update {
    const ir_operator *op; /* commutative */
    /* One for each component, of its type or of a narrow type that loads as it. Components that depend on each other
     * change together, so they need one array of words that group_pack_word() made, or a copy for each item. */
    const group_buffer *const *arrays;
    int array_count;
    ir_node *const *bucket;  /* a scalar index for each axis; outside `extents` the update is dropped */
    ir_node *const *extents; /* NULL for a local or private array's own */
    /* NULL if the bucket's axes are the arrays' own. Otherwise it has `rank` axes, the arrays have one, and this holds
     * an offset and `rank` strides for each array in turn. */
    ir_node *const *placement;
    int rank;
    ir_node *const *values;
    ir_node *gate; /* NULL is true */
    /* 0 updates the arrays directly, by a native atomic where there is one, and else by compare-and-swap. Otherwise
     * item t updates copy t % copies, in local memory, and the extents need a known bound. The copies are cleared
     * before the outermost loop that has no other use of the arrays, and join them after it. With a copy for each
     * item, only that last step can need atomics. */
    int copies;
} group_update;

void group_gen_reduce(group_builder *b, const group_update *update);

/* u32 or u64, whichever first holds all of the operator's components; IR_NO_TYPE if neither does. */
ir_type group_word_type(const ir_operator *op);
/* Appends one, and returns its result: of the first operand's type, or with none an i32. */
ir_node *group_sub_group(group_builder *b, sub_group_action action, ir_op op, ir_node *const *operands, int count);
/* The driver's name for it, such as "sub_group_reduce_add". */
const char *group_sub_group_function(arena *pool, const group_collective *asked);
/* The bits of a value, in an integer that arithmetic takes. */
ir_node *group_bits(ir_graph *g, ir_node *value);
/* The value that the low bits of such an integer are. */
ir_node *group_from_bits(ir_graph *g, ir_type type, ir_node *bits);
ir_node *group_pack_word(ir_graph *g, const ir_operator *op, ir_node *const *values);
ir_node **group_unpack_word(ir_graph *g, const ir_operator *op, ir_node *word);
/* Whether each component of the result is made of the same component of the operands alone. */
bool group_operator_separates(ir_graph *g, const ir_operator *op);

/* One atomic on a scalar of a global or local buffer. Each returns the old value, or 0 where it is gated off.
 * The first takes 32- and 64-bit integers. The second takes any type, and compares bits. */
ir_node *group_atomic(group_builder *b, ir_op op, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                      ir_node *value);
ir_node *group_compare_swap(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                            ir_node *expected, ir_node *value);

#endif

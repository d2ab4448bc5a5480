/* Group IR: the program of one work-group. Values are pure nodes over variables, and each variable is defined once,
 * by the kernel or by a statement. A pure node has no place: the emitter computes it where its operands allow. */
#ifndef OCLK_IR_GROUP_GROUP_H
#define OCLK_IR_GROUP_GROUP_H

#include "ir/array/kernel.h"
#include "ir/group/layout.h"

typedef enum group_space { GROUP_GLOBAL, GROUP_LOCAL, GROUP_PRIVATE } group_space;

typedef struct group_buffer {
    const char *name;
    group_space space;
    ir_type type;
    int rank;                     /* 1 for global buffers, and for all once stages are laid out */
    int64_t extents[IR_MAX_RANK]; /* of a local or private buffer */
    const stage_layout *layout;   /* of a stage's last two axes; NULL is row-major */
    int align, phase;             /* the address of element 0 is `phase` modulo `align`, in bytes */
    bool is_volatile;
    bool hand_synchronised; /* its barriers are all written out, so pass_place_barriers() adds none for it */
    bool streamed;          /* a hint: written once and too large to cache, so stores may go around the cache */
    ir_node *start;         /* if set, a parameter: the element of a global buffer that subscripts count from */
} group_buffer;

typedef enum group_kind {
    GROUP_LOAD,
    GROUP_STORE,
    GROUP_PREFETCH, /* a hint, whose address may lie outside the buffer */
    GROUP_LOOP,
    GROUP_IF,
    GROUP_BARRIER,
    GROUP_AWAIT, /* closes a batch of the item's asynchronous stores, and waits for all but the last few batches */
    /* The group operations, which lower to the statements above and GROUP_ATOMIC. */
    GROUP_COMBINE,
    GROUP_REDUCE,
    GROUP_SCAN,
    GROUP_GEN_REDUCE,
    GROUP_ATOMIC,
    GROUP_MATRIX, /* see ir/group/matrix.h; it lowers to loads and, where the target has it, GROUP_MMA */
    GROUP_MMA,
    GROUP_SUB_GROUP /* one of the driver's sub-group functions, which only the lowering of a fold makes */
} group_kind;

typedef struct group_statement group_statement;

typedef struct group_block {
    LIST(group_statement *) statements;
    ir_nodes yields; /* a loop's next states, or the results of an arm of an `if` */
} group_block;

/* How a warp deals out what its lanes load, 16 bytes each, as the words of matrix fragments: see ir/group/matrix.h. */
typedef enum group_ldmatrix { GROUP_PLAIN_LOAD, GROUP_LDMATRIX, GROUP_LDMATRIX_TRANSPOSED } group_ldmatrix;

/* An access is as wide as its value. Where the gate is false a load gives 0, and memory is not touched.
 * As schedules write it, subscripts and gate may be vectors. Once accesses are lowered there is one subscript: a
 * scalar means consecutive elements from there, and a vector an element for each lane. */
typedef struct group_access {
    const group_buffer *buffer;
    ir_node *subscripts[IR_MAX_RANK];
    ir_node *gate;
    ir_node *value; /* a load's result, or what is stored */
    ir_node *shift; /* if set, elements of storage past what the subscripts name; gone once stages are laid out */
    bool aligned;   /* proved to be aligned to its whole width */
    bool is_async;  /* a local store that may happen at any time until a GROUP_AWAIT has waited for it */
    group_ldmatrix ldmatrix;
} group_access;

struct group_statement {
    group_kind kind;
    int line;            /* in the text that it was parsed from, or 0 */
    group_access access; /* LOAD, STORE, PREFETCH, ATOMIC */

    int pending; /* AWAIT: the batches that it does not wait for */

    ir_range range;     /* LOOP: lo, lo + step, ... below hi */
    int64_t step;       /* positive */
    int unroll;         /* copies of the body in each trip; with 0, a GPU's driver may choose */
    ir_node *condition; /* IF: a scalar. LOOP: over the states and the index, tested before each trip */
    int usual_trips;    /* LOOP: if set, those that its condition usually allows, for the cost model */
    ir_nodes states, initial;
    group_block body, otherwise;
    ir_nodes results; /* LOOP: the last states. IF: what the chosen arm yields */

    struct group_collective *collective; /* the group operations */
};

typedef struct group_kernel {
    const char *name;
    ir_graph *graph;
    int group_size; /* launches have one dimension */
    ir_node *group_id, *local_id;
    int width;               /* what binds IR_OPEN_LANES */
    bool narrow_indices;     /* every index fits 32 bits, but for foreign ones and what is computed from them */
    ir_nodes wide_indices;   /* variables that count as foreign */
    ir_nodes narrow_scalars; /* casts that do not */
    LIST(const group_buffer *) buffers; /* the global ones, in this order, are the first kernel arguments */
    ir_nodes parameters;                /* scalar variables: the other arguments. An index is passed as an i64 */
    group_block body;
    bool hand_written; /* parsed from text, so that what a pass refuses is the user's error */
} group_kernel;

/* Appends statements to a kernel. Statements that do nothing, such as a store that is gated off, are left out. */
typedef struct group_builder {
    ir_graph *graph;
    group_kernel *kernel;
    group_block *block;
    LIST(group_block *) outer; /* the blocks around it */
    int line;                  /* given to new statements */
} group_builder;

group_builder *group_begin(ir_graph *g, const char *name, int group_size);
/* Before anything uses the local id, which it replaces. */
void group_set_size(group_kernel *kernel, int size);
/* Global buffers are element-aligned until the caller says more, and take rank 1 and no extents. */
group_buffer *group_add_buffer(group_builder *b, const char *name, group_space space, ir_type type, int rank,
                               const int64_t *extents);
group_buffer *group_add_stage(group_builder *b, const char *name, ir_type type, const stage_layout *layout);
/* The alignment that those two give it. */
int group_default_align(const group_buffer *buffer);
/* Elements of a local or private buffer, padding included. */
int64_t group_buffer_storage(const group_buffer *buffer);
/* Bytes that a group's local buffers, or one item's private ones, take. The group operations add to the first when they
 * are lowered. */
int64_t group_space_bytes(const group_kernel *kernel, group_space space);

/* A NULL gate is true. A load has the lanes of its widest subscript or gate; a store broadcasts a scalar value. */
ir_node *group_load(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate);
void group_store(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                 ir_node *value);
void group_prefetch(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts);
void group_barrier(group_builder *b);
void group_await(group_builder *b, int pending);
/* Makes the last statement, which is a store, asynchronous. */
void group_make_async(group_builder *b);

/* Opens a loop, whose range.index and states are ready to use. Set `unroll` and `condition` on it directly. */
group_statement *group_loop(group_builder *b, const char *index_name, ir_node *lo, ir_node *hi, int64_t step,
                            ir_node *const *initial, int count);
/* Closes it with a next value for each state, a scalar being broadcast. Returns its results. */
ir_node **group_end_loop(group_builder *b, group_statement *loop, ir_node *const *next);

group_statement *group_if(group_builder *b, ir_node *condition);
/* Closes the first arm with its results and opens the second. An `if` with no results need not call it. */
void group_else(group_builder *b, group_statement *branch, ir_node *const *yields, int count);
ir_node **group_end_if(group_builder *b, group_statement *branch, ir_node *const *yields);

/* Writes text that group_parse() reads. */
void group_print(text *out, const group_kernel *kernel);
/* Fails through the graph's arena, with a message that shows the statement. */
_Noreturn void group_fail(const group_kernel *kernel, const group_statement *statement, oclk_status status,
                          const char *format, ...) PRINTF_LIKE(4, 5);
/* Fails through the graph's arena, with `status` and a message that shows the statement at fault. */
void group_validate(const group_kernel *kernel, oclk_status status);

#endif

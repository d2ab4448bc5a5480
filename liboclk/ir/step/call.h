/* What a schedule may know of the call that it compiles for. Code may rest only on what call_assume() has granted,
 * which the launch list records as guards. Estimates steer heuristics alone, and are the same for a whole size class.
 */
#ifndef OCLK_IR_STEP_CALL_H
#define OCLK_IR_STEP_CALL_H

#include "ir/launch/list.h"
#include "ir/step/request.h"
#include "ir/value/walk.h"

typedef enum schedule_style { STYLE_CPU, STYLE_GPU, STYLE_COUNT } schedule_style;

typedef struct call {
    arena *pool;
    ir_graph *graph;
    const compile_request *request;
    const ir_target *target;
    launch_list *list;
    launch_steps *steps;           /* where launches go: the list's, or a repeat's */
    const struct step_array *gate; /* if set, they do nothing while its one element is 0 */

    ir_value *class_slots; /* the request's slots, with sizes and integer scalars rounded to their class */
    ir_map fixed;          /* nodes whose value a plan cannot change: sizes, strides and parameters' extents */
    ir_map typical;        /* for each index of a range, a value in the middle */
    ir_map guarded;
    ir_node *all_aligned;  /* of similar calls, once a schedule has asked */
    ir_map free_variables; /* see step_free_variables() */
    LIST(const struct group_kernel *) kernels;
    int array_count;

    const struct given_setting *setting;
    bool asks_for_matrix;         /* some part of it selects matrix instructions */
    LIST(int) named_statements;   /* those that the setting has parts for */
    LIST(int) unfused_statements; /* those for which it says `fuse=off`; 0 stands for all */
    LIST(int) fused_statements;   /* the same for `fuse=on`, and those whose part is for a shared pass */

    /* The keys that all families share, for the step at hand. Until there is one, the style is that of the overrides.
     */
    int style;
    bool coalesce, unaligned_vectors;
} call;

call *call_create(arena *pool, const compile_request *request);
/* A variable for a new slot, which the run-time fills. */
ir_node *call_add_slot(call *c, const char *name, ir_interval range, int64_t multiple);

/* Whether the list is for calls of any sizes and strides, and so should be plain. */
bool call_is_general(const call *c);
/* What code may know of the size in `slot`, given that it is at most `limit` or else `beyond`. */
ir_interval call_size_range(const call *c, int slot, int64_t limit, int64_t beyond);
/* The constant that a parameter's extent is, if it is 0 or 1 and code should know that; else NULL. */
ir_node *call_trivial_extent(call *c, ir_node *extent);

/* Whether the host can compute `node` when it launches. */
bool call_is_uniform(call *c, ir_node *node);
/* Whether it also follows from sizes and strides alone, so that it may be assumed. */
bool call_is_fixed(call *c, ir_node *node);
/* The value of a node over the request's slots. */
int64_t call_value(call *c, ir_node *node);
/* Whether `condition` holds in this call. The list will serve only calls that give the same answer. For a plan
 * over ranges the answer is no unless it holds for all their calls, and calls that share a list may get a no too. So
 * code must never rest on a no. */
bool call_assume(call *c, ir_node *condition);
/* The same for a condition that only allows faster code. If it fails, a plan still serves calls for which it holds. */
bool call_prefer(call *c, ir_node *condition);
/* Whether two indices are the same node, or fixed and equal. */
bool call_assume_equal(call *c, ir_node *a, ir_node *b);

void call_note_range(call *c, const ir_range *range);
/* A typical value of an index, or `unknown` if it rests on memory. */
int64_t call_estimate(call *c, ir_node *node, int64_t unknown);
/* The typical number of points in some ranges. */
double call_estimate_points(call *c, const ir_range *ranges, int count);
/* The magnitude of the step that `offset` takes with `index`; CALL_IRREGULAR if it is not linear in it. */
int64_t call_estimate_stride(call *c, ir_node *offset, ir_node *index);
#define CALL_IRREGULAR INT64_MAX

/* Adds a line to what `oclk explain` prints. */
void call_explain(call *c, const char *format, ...) PRINTF_LIKE(2, 3);

#endif

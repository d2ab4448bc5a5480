/* Steps: the statements of a kernel as schedules see them. They are in the call's own graph, with indices of the exact
 * index type and with what the call fixes (unit strides, extents of 1) put in. Accesses are first IR_READs with a
 * subscript for each axis; once flattened, they are IR_FETCHes with one offset and a gate. */
#ifndef OCLK_IR_STEP_STEP_H
#define OCLK_IR_STEP_STEP_H

#include "ir/step/call.h"
#include "ir/value/op.h"

typedef struct step_array {
    const char *name;
    const char *purpose; /* for people: the name of a kernel's array, or else some words; may be NULL */
    int number;          /* distinct within a call */
    ir_type type;
    int rank;
    ir_node *extents[IR_MAX_RANK], *strides[IR_MAX_RANK], *offset;
    int parameter; /* or -1: it lives in scratch, if a launch uses it */
    bool is_let;
    bool is_empty;
} step_array;

typedef struct step_store {
    const step_array *array; /* NULL for the `_` of an update */
    ir_node *subscripts[IR_MAX_RANK];
    ir_node *offset, *gate; /* once flattened, in place of the subscripts and the step's condition */
    ir_node *element;       /* of an update, once flattened: the target's position in row-major order */
    ir_node *value;
} step_store;

/* What the body of a kernel that is written in group IR may name. */
typedef struct step_signature {
    step_array *const *arrays; /* by their number in the kernel */
    ir_nodes sizes;
} step_signature;

/* Terms that an update may add to an element one by one. */
enum { STEP_LONGEST_UPDATE = 1 << 20 };

typedef LIST(struct step *) steps;

typedef struct step {
    ir_statement_kind kind; /* a fill is an assignment that may prove needless */
    int line;
    int statement;       /* the number of the statement that it comes from, counted in the kernel's text from 1 */
    const char *role;    /* where it was split off that statement, a word for what it does; else NULL */
    bool is_recut;       /* by a rule that settings with no step names do not know of: see schedule/parts.h */
    bool is_chain;       /* several steps were fused into it: see schedule/chain/fuse.c */
    bool is_fused;       /* it has taken in others, and a setting could keep them apart */
    bool is_kept_apart;  /* a setting has done so */
    bool may_fuse;       /* it could be the last member of such a step */
    bool has_lets;       /* transform/small_axes.c has put one in it */
    bool keeps_grouping; /* a let that is a product has been put in it */
    int copies_saved;    /* steps before it that version 1.0 had, and those settings count */
    ir_ranges ranges;
    ir_node *condition;
    LIST(step_store) stores;
    const ir_operator *update;
    bool may_collide;   /* two points of the ranges may store to one element */
    double points;      /* of an update: a generous estimate, where its bounds are loaded */
    bool has_long_sums; /* an element of an update's target may take so many terms that their rounding matters */
    steps body;
    const step_array *flags; /* of a repeat: it ends before the first round in which all of this is 0 */
    struct step *test;       /* of such a repeat in one launch: its value at each point is a flag */
    struct step *entry;      /* of a repeat in one launch: its stores give the registers their first values */
    const step_array *gate;  /* of one on the host: its launches do nothing while this one element is 0 */
    bool sets_gate;          /* so the step runs even then */
    bool serves_swap;        /* it is of a repeat's own statement: see transform/repeat/swap.c */
    bool is_panel;           /* a repeat over a block of pivots, which is too narrow to share */
    bool is_one_launch;      /* a repeat whose rounds run on the device: see transform/repeat/launch.c */
    ir_ranges lines; /* of such a repeat: the indices that run in parallel around it, with slots as a repeat's has */
    ir_ranges host_repeats;           /* around it, once the steps are flat */
    bool fills_stage;                 /* of a step in such a repeat: it copies a block of lines in */
    bool empties_stage;               /* it copies one back */
    bool reads_ahead;                 /* of a step in such a repeat: its points must run in order */
    bool is_idempotent;               /* of a step in such a repeat: a point may run twice */
    bool has_tiles;                   /* its lines are tiles, and not lines of its arrays */
    bool takes_groups;                /* on a GPU, the items of a group share its points */
    LIST(const step_array *) locals;  /* the arrays that no other launch needs */
    const struct step_region *region; /* set where the body is steps that share tiles: see transform/region.h */
    steps inlined;                    /* lets that fusion has still to put in the place of their reads */
    ir_nodes reads;                   /* see step_all_reads(); step_substitute() forgets them */
    const step_signature *signature;  /* set where the step is such a body, and then has no stores */
} step;

void steps_print(call *c, text *out, const steps *block);
/* Fails, naming the rewrite that it comes `after`, unless each step is well formed. */
void steps_validate(call *c, const steps *block, const char *after);

/* A row-major array in scratch. */
step_array *step_array_create(call *c, const char *name, ir_type type, ir_node *const *extents, int rank);
/* One that serves `source`, and is named after it with `suffix`. `purpose` is the words that go before the source's
 * name, such as "a copy of". */
step_array *step_array_derive(call *c, const step_array *source, const char *suffix, const char *purpose, ir_type type,
                              ir_node *const *extents, int rank);
ir_node *step_array_elements(ir_graph *g, const step_array *array);
/* The typical number of elements in all of a step's targets. */
double step_target_elements(call *c, const step *work);
ir_node *step_read(call *c, const step_array *array, ir_node *const *subscripts);
/* Flat accesses, for steps that a family makes. The store is not gated. */
ir_node *step_fetch(call *c, const step_array *array, ir_node *const *subscripts, ir_node *gate);
step_store step_flat_store(call *c, const step_array *array, ir_node *const *subscripts, ir_node *value);
/* Whether the subscripts are inside the array. */
ir_node *step_array_contains(call *c, const step_array *array, ir_node *const *subscripts);
/* A new index from lo below hi. */
ir_range step_range(call *c, const char *name, ir_node *lo, ir_node *hi);
/* Whether a range runs from 0 to a bound that the host knows. */
bool step_range_is_plain(call *c, const ir_range *range);
bool step_ranges_are_plain(call *c, const ir_ranges *ranges);
/* Why a step is not a plain nest of independent points, or NULL. */
const char *step_needs_plain_nest(call *c, step *work);
/* The position of `index` among the ranges, or -1. */
int step_range_position(const ir_ranges *ranges, const ir_node *index);
/* The product of some plain ranges' extents. */
ir_node *ranges_points(ir_graph *g, const ir_range *ranges, int count);
ir_ranges ranges_of_one(call *c, ir_range range);
/* A stable sort of the ranges, and of a key for each. */
void ranges_sort_by_falling_keys(ir_ranges *ranges, int64_t *keys);
/* Whether `node` depends on an index of these ranges. */
bool step_varies(call *c, const ir_node *node, const ir_range *ranges, int count);
/* The greatest or least value of an index over these ranges; NULL unless it is linear in them, by constants. */
ir_node *step_extreme(call *c, ir_node *index, const ir_ranges *ranges, bool greatest);
/* The same, or a value beyond it where the index also has minima, maxima, or choices, factors and divisors that do
 * not vary. */
ir_node *step_bound(call *c, ir_node *index, const ir_ranges *ranges, bool greatest);
/* A step over all of `array`, with one store that still needs its value. */
step *step_over_array(call *c, const step_array *array, const step *from, const char *role);
/* An assignment with no ranges or stores yet, which serves the statement of `from`. */
step *step_beside(call *c, const step *from, const char *role);

/* The bounds, condition, subscripts and values of a step. */
ir_nodes step_roots(call *c, step *work);
/* Every node of a step that is not a repeat, operands first. */
ir_nodes step_nodes(call *c, step *work);
/* Those with the operation `op`; for a repeat, those of its body. */
ir_nodes step_nodes_of(call *c, step *work, ir_op op);
ir_nodes nodes_of(call *c, ir_node *root, ir_op op);
void step_substitute(call *c, step *work, ir_map *map);
/* Whether an assignment has no points, or only empty targets. */
bool step_does_nothing(const step *work);
bool step_writes(const step *work, const step_array *array);
/* The reads of a step that is not a repeat, operands first. They are kept, to save searching again. */
ir_nodes step_all_reads(call *c, step *work);
bool step_reads(call *c, step *work, const step_array *array);
/* Whether `read` is of the element that one of the step's stores writes at the same point. */
bool step_reads_own_element(const step *work, const ir_node *read);
bool step_uses_fold(call *c, ir_node *outer, const ir_node *fold);
bool nodes_contain(const ir_nodes *nodes, const ir_node *node);
/* The indices and states that `node` uses and does not bind itself. */
ir_nodes step_free_variables(call *c, ir_node *node);

typedef struct step_nesting {
    ir_nodes nodes; /* all of the step's, operands first */
    ir_map ranges;  /* from each index to its ir_range */
    ir_map binders; /* from each index or state to its fold or loop; the step's own indices have none */
} step_nesting;

step_nesting step_find_nesting(call *c, step *work);
/* Whether the node is inside a fold or a loop. */
bool nesting_is_inner(call *c, const step_nesting *nesting, ir_node *node);
/* The ranges at whose every point the node is computed, outermost first: those that it varies with, and those at which
 * the folds around it are computed. */
ir_ranges nesting_ranges_around(call *c, const step_nesting *nesting, ir_node *node);
/* The folds that are not inside another fold or loop, each after those that it uses. */
ir_nodes step_outer_folds(call *c, step *work);
/* The ranges of all its folds and loops, each before those inside it. */
ir_ranges step_inner_ranges(call *c, step *work);
/* If the fold is a scan, the range of the step that one of its bounds follows; else NULL. */
const ir_range *step_scan_index(call *c, const step *work, const ir_node *fold);
/* Roughly, the scalar operations at one point of the step, its folds' included. */
double step_cost(call *c, step *work);
/* Those of the whole step, where each value is computed once for the indices that it varies with. */
double step_total_cost(call *c, step *work);

/* Whether the lanes of a vector can take different values of `index`: no loop's bounds may depend on it. */
bool nodes_can_vectorize(call *c, const ir_nodes *nodes, const ir_node *index);
bool step_can_vectorize(call *c, ir_node *root, const ir_node *index);
bool step_operator_has_loop(call *c, const ir_operator *op);
/* Whether `node` depends on the state of a function's `repeat`. */
bool step_uses_loop_state(call *c, ir_node *node);
/* The one operation that joins a part of two tuples, or IR_OP_COUNT if it takes more. */
ir_op step_simple_join(const ir_operator *op, int part);
/* Whether both join each part by one operation, and by the same. */
bool step_operators_alike(const ir_operator *a, const ir_operator *b);

#endif

/* Array IR: one kernel of the language, with its types bound, its functions inlined and its complex numbers split
 * into pairs. Sizes, indices and subscripts are i64. Immutable once built, so threads may share it. */
#ifndef OCLK_IR_ARRAY_KERNEL_H
#define OCLK_IR_ARRAY_KERNEL_H

#include "ir/value/eval.h"
#include "ir/value/node.h"

/* A complex array is an array of its parts, with one more axis, of extent 2 and stride 1. An array in a `for` block has
 * one more in front for each of the block's indices. */
enum { IR_MAX_BLOCK_RANGES = 8, IR_MAX_RANK = IR_MAX_BLOCK_RANGES + OCLK_MAX_RANK + 1 };
#define IR_MAX_EXTENT ((INT64_C(1) << 48) - 1)

typedef enum ir_role { IR_ROLE_IN, IR_ROLE_OUT, IR_ROLE_INOUT, IR_ROLE_LET, IR_ROLE_VAR } ir_role;

/* Every axis starts at 0: the front end shifts the indices and subscripts of a `let` over lo..hi. */
typedef struct ir_array {
    const char *name;
    int number; /* position in ir_kernel.arrays */
    ir_role role;
    ir_type type; /* as stored; never complex */
    int rank;
    ir_node *extents[IR_MAX_RANK]; /* over slot variables; a let's are never negative */
    const ir_formula *extent_formulas[IR_MAX_RANK];
    int parameter;  /* position in ir_kernel.parameters, or -1 */
    int first_slot; /* of a parameter: its offset, then a stride for each axis, all in elements of `type` */
} ir_array;

typedef struct ir_parameter {
    const char *name;
    ir_type type;          /* as the caller sees it: may be complex */
    const ir_array *array; /* NULL for a scalar */
    ir_node *parts[2];     /* a scalar's slot variable, in its load type; a complex one has two */
    bool steers;           /* its values reach a subscript, a bound or a dimension */
} ir_parameter;

/* An associative operator on tuples. `results` are over `left` and `right` alone. */
typedef struct ir_operator {
    const char *name;
    int count;
    ir_node **left, **right, **results;
    ir_node **neutral; /* constants */
    bool commutative;
    ir_op seeks; /* IR_MIN for argmin and IR_MAX for argmax, whose meaning is all in `results`; else IR_CONST */
} ir_operator;

typedef struct ir_range {
    ir_node *index, *lo, *hi;
} ir_range;
typedef LIST(ir_range) ir_ranges;

/* IR_FOLD, unpacked. argmin and argmax are commutative operators on (value, index) with the neutral index INT64_MAX,
 * which a select after the fold turns into -1. */
typedef struct ir_fold {
    const ir_operator *op;
    ir_ranges ranges; /* outermost first */
    ir_node *condition;
    ir_node **values; /* op->count of them, typed as op->left */
} ir_fold;

/* IR_LOOP, unpacked: a function's `repeat`. Its parts are the states after the last round. */
typedef struct ir_loop {
    ir_range range;
    int count;
    ir_node **states, **initial, **next;
    ir_node *condition; /* over the states and the index; tested before each round */
} ir_loop;

/* Each fold and loop binds variables of its own, which nothing else binds. */
ir_node *ir_fold_node(ir_graph *g, const ir_fold *fold);
ir_fold ir_fold_of(arena *pool, const ir_node *node);
ir_node *ir_loop_node(ir_graph *g, const ir_loop *loop);
ir_loop ir_loop_of(const ir_node *node);
ir_node *ir_part(ir_graph *g, ir_node *fold_or_loop, int part);
/* The operator that joins component k with ops[k]: ADD, MUL, MIN, MAX, FMIN, FMAX, AND or OR. */
const ir_operator *ir_operator_simple(ir_graph *g, const char *name, const ir_op *ops, const ir_type *types, int count);
/* An operator with its operands made, whose results and neutral elements the caller fills in. */
ir_operator *ir_operator_create(ir_graph *g, const char *name, const ir_type *types, int count);
/* op(left, right), by substitution. To lower a step's operator on values of group IR, see lower_join(). */
ir_node **ir_join(ir_graph *g, const ir_operator *op, ir_node *const *left, ir_node *const *right);
/* The greatest or least value of a type: an infinity, where it has one. */
ir_node *ir_type_extreme(ir_graph *g, ir_type type, bool greatest);

typedef struct ir_store {
    const ir_array *array; /* NULL for the `_` of an update, whose operator still needs the value */
    ir_node *subscripts[IR_MAX_RANK];
    ir_node *value; /* of the array's type under `=`, and of the operator's under an update */
} ir_store;

typedef enum ir_statement_kind {
    /* Sets all of stores[0].array to a constant: how an `out` starts, at the top of the kernel, and a `var`, where it
     * is declared. */
    IR_FILL,
    /* A `let` is one too: its ranges are its axes, in order, and its subscripts are their bare indices. */
    IR_ASSIGN,
    IR_REPEAT
} ir_statement_kind;

typedef LIST(struct ir_statement *) ir_statements;

typedef struct ir_statement {
    ir_statement_kind kind;
    int line;
    ir_ranges ranges; /* the target's new indices, then the `for`; a repeat has one, whose index has a slot */
    ir_node *condition;
    LIST(ir_store) stores;
    const ir_operator *update; /* commutative, with a component for each store; NULL for `=`. `-=` adds a negation */
    ir_statements body;
    const ir_array *flags; /* if set, an i32 `var`: a repeat ends before the first round in which all of it is 0 */
} ir_statement;

typedef struct ir_requirement {
    int line;
    const char *text; /* as the user wrote it */
    const ir_formula *holds;
} ir_requirement;

/* A size that is no whole dimension. This axis of a parameter is linear in it, and otherwise over earlier sizes. */
typedef struct ir_linear_size {
    const ir_node *size;
    const ir_array *array;
    int axis;
} ir_linear_size;

/* A call is described by its slots, an array of slot_count values that ir_bind() fills. */
typedef struct ir_kernel {
    const char *name;
    ir_graph *graph;
    LIST(ir_parameter) parameters;
    LIST(const ir_array *) arrays;
    ir_nodes sizes;                    /* slot variables, in order of first appearance */
    LIST(ir_linear_size) linear_sizes; /* the last of `sizes` */
    LIST(ir_requirement) requirements;
    ir_statements body;
    int slot_count;
    bool keeps_grouping; /* some factor of a float product is a product in parentheses, or one with a name */
    const struct ir_kernel *hashed_as; /* an earlier form of it, whose hash and stored tunings it keeps; or NULL */
    /* The body of a kernel that was written in group IR, whose only statements clear its `out` arrays; or NULL. */
    const char *group_text;
    const char *group_file; /* where that body starts */
    int group_line;
    LIST(ir_parameter) group_types; /* the names and types of its type parameters */
} ir_kernel;

void ir_kernel_print(text *out, const ir_kernel *kernel);
void ir_statements_print(text *out, const ir_statements *statements);
/* Fails, through `pool`, unless the kernel keeps the rules on this page. */
void ir_kernel_validate(arena *pool, const ir_kernel *kernel);
/* Of the kernel's meaning and types, and not its names, comments or lines. Stored tunings are keyed on it. */
uint64_t ir_kernel_hash(arena *pool, const ir_kernel *kernel);

#endif

/* Elaboration turns one definition's syntax into array IR: it resolves names, applies the typing rules, inlines fns,
 * ops and called kernels, and splits complex numbers into pairs.
 *
 * The same code checks a module before any type parameter is bound. A value whose type depends on one is then
 * VALUE_UNKNOWN, which every rule accepts, and the IR that results is thrown away. */
#ifndef OCLK_FRONT_ELABORATE_H
#define OCLK_FRONT_ELABORATE_H

#include "front/syntax.h"
#include "ir/value/walk.h"

/* More stated limits. These are measured with fns and ops inlined. */
enum {
    MAX_CALL_NESTING = 64,
    MAX_INLINED_DEPTH = 1500,
    MAX_DEFINITION_OPERATIONS = 500000,
    MAX_MODULE_OPERATIONS = 4 * MAX_DEFINITION_OPERATIONS
};

typedef enum value_kind {
    VALUE_TYPED,
    VALUE_INTEGER_LITERAL,
    VALUE_FLOAT_LITERAL,
    VALUE_TUPLE,
    VALUE_UNKNOWN
} value_kind;

typedef struct elab_literal {
    const syntax *origin;
    bool negative;
    uint64_t magnitude;               /* of an integer */
    double as_f64, as_f32;            /* a float's magnitude, rounded once to each */
    const struct elab_lookup *lookup; /* in place of a magnitude: an element of a table that is chosen at run time */
} elab_literal;

typedef struct elab_value {
    value_kind kind;
    ir_type type; /* bool, a 32- or 64-bit integer, f32, f64, c64 or c128 */
    ir_node *node, *imaginary;
    /* What a load or a cast held before it was widened. A loaded bool stays a bool here, and this marks it as the i32
     * that the language says it is. */
    ir_node *stored;
    const elab_literal *literal;
    LIST(const struct elab_value *) parts;
} elab_value;

typedef LIST(const elab_value *) elab_values;

/* A table, whose elements are literals of one kind, in row-major order. A plain constant has rank 0. */
typedef struct elab_constant {
    const syntax *declaration;
    int rank, extents[OCLK_MAX_RANK];
    value_kind kind;
    LIST(elab_literal) elements;
    const ir_array *copies[IR_TYPE_COUNT][2]; /* in memory, for each type and sign that it is read with */
} elab_constant;

/* How early a value is known. */
typedef enum elab_stage { KNOWN_AT_LAUNCH, KNOWN_EACH_ROUND, KNOWN_ON_DEVICE } elab_stage;

typedef struct elab_array {
    ir_role role;
    ir_type type; /* as the language sees it: may be complex, or IR_NO_TYPE if unknown */
    int rank;
    ir_array *real, *imaginary;       /* only a complex let has the second */
    ir_node *origins[OCLK_MAX_RANK];  /* of a let: where each axis starts */
    elab_stage stages[OCLK_MAX_RANK]; /* of the extents */
    int repeats, block_ranges;        /* around its declaration */
    /* An `out` or a `var` starts with `fill`, whose value its first statement decides. A complex one that does not
     * start with equal parts also needs `real_fill`, which is otherwise left empty and dropped. */
    ir_statement *fill, *real_fill;
    const syntax *first_statement;
    const elab_value *start;
} elab_array;

/* Each ir_statement is the start of one of these. Until blocks.c has run, a `for` block is an IR_ASSIGN with one range
 * and a body, and a repeat's condition is its `while`. */
typedef struct elab_statement {
    ir_statement statement;
    const syntax *at;
    const oclk_builder *module; /* whose text `at` is in */
    int block_ranges;           /* the outermost so many of those around it go in front of its own */
} elab_statement;

typedef enum symbol_kind {
    SYMBOL_TYPE,
    SYMBOL_SIZE,
    SYMBOL_PARAMETER,
    SYMBOL_LET, /* a scalar; with an array if it needs storage */
    SYMBOL_INDEX,
    SYMBOL_VAR,
    SYMBOL_CONSTANT,
    SYMBOL_ARRAY
} symbol_kind;

typedef struct elab_symbol {
    symbol_kind kind;
    const syntax *declaration; /* has its name */
    const elab_value *value;
    elab_array *array;
    elab_constant *constant;
    ir_type type; /* of a type parameter, or of a called kernel's scalar that has an array */
    elab_stage stage;
} elab_symbol;

/* The names of one kernel, or of one call of a fn or an op. None hides another, so one table serves all its scopes. */
typedef struct elab_frame {
    const struct elab_frame *caller;
    const syntax_definition *definition;
    name_table names;
    LIST(const char *) declared;
    ir_type default_float, default_integer;
    /* What elab_leave() restores. */
    const char *outer_binding;
    bool outer_types_unknown;
} elab_frame;

/* A definition with its type parameters bound. */
typedef struct elab_instance {
    const syntax_definition *definition;
    ir_type types[MAX_TYPE_PARAMETERS]; /* IR_NO_TYPE where one rests on a type that is not yet known */
} elab_instance;

typedef struct elaborator {
    arena *pool;
    ir_graph *g;
    const oclk_builder *module;
    ir_kernel *kernel;
    elab_frame *frame;
    const syntax *at; /* what is being elaborated, for limits that are met in passing */

    bool types_unknown;
    const char *binding; /* " (with T = f32)", for messages */
    bool in_dimension;
    int depth, operations, operation_limit;

    elab_stage stage;                       /* the latest of all that was used since it was last reset */
    const syntax *culprit;                  /* what made it so */
    int binders;                            /* folds and loops so far */
    int repeats;                            /* `repeat`s and `for` blocks around what is being elaborated */
    LIST(const elab_value *) block_indices; /* of those blocks */
    bool has_blocks;                        /* or a `while`, anywhere in the kernel */
    ir_statements *bounds_body; /* if set, where elab_bounds() keeps loaded bounds, so that they are evaluated once */
    int call_line;              /* inside a standard kernel: the line that called it, which its statements are given */
    const syntax *assignment;   /* the kernel's, whose value is being elaborated; or NULL */
    struct review *review;      /* NULL unless warnings are wanted */
    name_table calls, constants;
    ir_statements tables; /* those that put tables in memory */
    ir_map reads;         /* of the current statement */
} elaborator;

/* ---- instantiate.c ---- */

/* Checks all that does not depend on a type parameter. `operations` counts for the whole module. */
void elab_check(arena *pool, const oclk_builder *module, const syntax_definition *definition, int *operations);
/* An array of the kernel, with no extents yet. */
ir_array *elab_add_array(elaborator *e, const char *name, ir_role role, ir_type type, int rank);
/* Makes the array that a parameter or a `var` declares, and appends its first value to `body` if it has one. */
elab_array *elab_create_array(elaborator *e, const syntax *declaration, ir_statements *body);
void elab_set_dimensions(elaborator *e, const syntax *declaration, elab_array *array);
/* Makes a scratch array with the extents of `model`, and appends its first value to `body`. */
elab_array *elab_scratch_like(elaborator *e, const elab_array *model, ir_type type, const syntax *at,
                              ir_statements *body);

/* ---- sizes.c ---- */

/* Declares `name` as a size, which this axis of this parameter gives. */
typedef void (*elab_size_binder)(elaborator *e, const syntax *name, const syntax *parameter, int axis);
/* Has `bind` declare each size of the current kernel, after the sizes that its dimension needs. */
void elab_declare_sizes(elaborator *e, elab_size_binder bind);

/* ---- generic.c ---- */

/* The position of the type parameter that a declaration names, or -1. */
int elab_type_position(const syntax_definition *definition, const syntax *declaration);
/* Binds the types of a fn or an op from values for its first parameters. */
elab_instance elab_bind(elaborator *e, const syntax_definition *definition, elab_values arguments);
bool elab_is_bound(const elab_instance *instance);
/* The type of one of its parameters. */
ir_type elab_parameter_type(const elaborator *e, const elab_instance *instance, int position);
/* As elab_enter(), and also declares the type parameters and chooses the default float. */
void elab_enter_instance(elaborator *e, elab_frame *frame, const elab_instance *instance);

/* ---- constants.c ---- */

void elab_declare_constant(elaborator *e, const syntax *declaration);
/* NULL unless `use` names a `const`. */
elab_constant *elab_constant_named(elaborator *e, const syntax *use);
/* `use` is the name of a plain constant, or an element of a table. */
const elab_value *elab_read_constant(elaborator *e, elab_constant *constant, const syntax *use);
/* A literal that has a `lookup`, in the real `type` that it meets. */
ir_node *elab_look_up(elaborator *e, const elab_literal *literal, ir_type type);

/* ---- review.c: each does nothing unless there is a review ---- */

void elab_review_range(elaborator *e, ir_range range);
void elab_review_bounds(elaborator *e, const syntax *range, const ir_node *lo, const ir_node *hi);
void elab_review_subscript(elaborator *e, const syntax *subscript, const ir_node *position, const ir_node *extent);
void elab_review_argument(elaborator *e, const syntax *at, const elab_value *value, const elab_instance *callee,
                          int position);

/* ---- scope.c ---- */

_Noreturn void elab_fail(const elaborator *e, source_place place, const char *format, ...) PRINTF_LIKE(3, 4);
void elab_spend(elaborator *e, int operations);
/* The line of the user's source that `at` counts as. */
int elab_line(const elaborator *e, const syntax *at);
void elab_use(elaborator *e, elab_stage stage, const syntax *culprit);

void elab_enter(elaborator *e, elab_frame *frame, const syntax_definition *definition);
void elab_leave(elaborator *e);
/* `declaration` has the name and the place. Declaring `_` does nothing. */
elab_symbol *elab_declare(elaborator *e, symbol_kind kind, const syntax *declaration, const elab_value *value);
/* A scope ends by forgetting all that was declared since its mark. */
int elab_mark(const elaborator *e);
void elab_forget(elaborator *e, int mark);
elab_symbol *elab_local(const elaborator *e, const char *name);
/* A fn, an op, or a `const` that stands beside them. */
const syntax_definition *elab_function(const elaborator *e, const char *name);
/* Whether this is a bare name that a dimension or a target's subscript would declare. */
bool elab_is_new_name(const elaborator *e, const syntax *node);
/* "an array", "an index", "a fn" and so on; NULL if the user has not declared it. */
const char *elab_describe_name(const elaborator *e, const char *name);
/* The type that node->type names; IR_NO_TYPE for a type parameter that is not bound. */
ir_type elab_type(const elaborator *e, const syntax *node);
/* As names_hint(), but only for a slip of the fingers: among functions, a near name often has another meaning. */
const char *elab_hint_at_function(const elaborator *e, const name_guess *guess);
/* Offers the built-in types to a guess. */
void elab_offer_types(name_guess *guess);

/* ---- value.c ---- */

const elab_value *elab_unknown(void);
const elab_value *elab_real(elaborator *e, ir_node *node);
const elab_value *elab_complex(elaborator *e, ir_node *real, ir_node *imaginary);
/* From what memory of `type` holds: one node, or two for a complex type. */
const elab_value *elab_load(elaborator *e, ir_type type, ir_node *const *nodes);
const elab_value *elab_tuple(elaborator *e, elab_values parts); /* a single part stands for itself */
const elab_value *elab_literal_value(elaborator *e, value_kind kind, elab_literal literal);

bool elab_is_complex(ir_type type);
bool elab_is_inexact(const elab_value *value); /* a float or a complex number, literal or not */
/* "f32", "a tuple of 2" and so on. */
const char *elab_describe(const elaborator *e, const elab_value *value);
/* Appends the nodes of a typed value, or the types of those nodes. */
void elab_flatten(elaborator *e, const elab_value *value, ir_nodes *nodes);
typedef LIST(ir_type) elab_types;
void elab_flatten_type(elaborator *e, ir_type type, elab_types *types);

const elab_value *elab_single(const elaborator *e, const elab_value *value, const syntax *at);
/* The parts of a value that must have `count` of them, for `what`. */
elab_values elab_parts(elaborator *e, const elab_value *value, int count, const syntax *at, const char *what);
/* Gives a literal the type that it has alone, and forgets a narrow storage type. */
const elab_value *elab_settle(elaborator *e, const elab_value *value);
/* A store into `type`, which may be any, and a load back. */
const elab_value *elab_convert(elaborator *e, const elab_value *value, ir_type type, const syntax *at);
/* What that store would put in memory. */
void elab_store(elaborator *e, const elab_value *value, ir_type type, const syntax *at, ir_nodes *nodes);
/* The usual conversions; IR_NO_TYPE if a value is unknown. */
ir_type elab_common_type(const elaborator *e, const elab_value *const *values, int count, bool needs_float);
ir_node *elab_truth(elaborator *e, const elab_value *value);
/* Refuses a float where an integer `type` is updated. */
void elab_refuse_truncation(const elaborator *e, const elab_value *value, ir_type type, const syntax *at);

/* ---- operators.c and functions.c ---- */

const elab_value *elab_operator(elaborator *e, const syntax *node, const elab_value *const *operands);
/* `op` is ADD, SUB, MUL, DIV, REM, MIN or MAX, and `symbol` is its name in messages. */
const elab_value *elab_arithmetic(elaborator *e, ir_op op, const char *symbol, const elab_value *a, const elab_value *b,
                                  const syntax *at);
/* The common type of the operands of `symbol`, which takes no complex number, and perhaps no float. */
ir_type elab_real_type(const elaborator *e, const elab_value *const *operands, int count, bool needs_integers,
                       const char *symbol, const syntax *at);
const elab_value *elab_call(elaborator *e, const syntax *call);
const elab_value *elab_bitcast(elaborator *e, const syntax *node);

/* ---- complex_functions.c and random.c ---- */

/* `op` is EXP, LOG or SQRT. */
const elab_value *elab_complex_function(elaborator *e, ir_op op, const elab_value *z);
/* `call` is of random_bits, uniform or normal. */
const elab_value *elab_random(elaborator *e, const syntax *call, const elab_value *seed, const elab_value *n);

/* ---- expression.c ---- */

const elab_value *elab_expression(elaborator *e, const syntax *node);
const elab_value *elab_scalar(elaborator *e, const syntax *node); /* not a tuple */
ir_node *elab_condition(elaborator *e, const syntax *node);       /* true for NULL */
ir_node *elab_index(elaborator *e, const syntax *node, const char *what);
/* The array that an element names, which has that many axes. */
elab_array *elab_array_of(const elaborator *e, const syntax *element);
/* The position on `axis` of the array that `element` names. */
ir_node *elab_subscript(elaborator *e, const elab_array *array, const syntax *element, int axis);
/* `subscripts` has room for a complex array's last axis. */
const elab_value *elab_read(elaborator *e, const elab_array *array, ir_node **subscripts, const syntax *at);
/* Refuses a read of an `out` or a `var` that nothing has written. */
void elab_check_written(const elaborator *e, const elab_array *array, const syntax *read);
/* Around what must be known by the `latest` stage; `rule` says so in the message. */
void elab_begin_early(elaborator *e);
void elab_end_early(const elaborator *e, elab_stage latest, const char *rule);

/* ---- range.c ---- */

/* The order in which a counter visits the values of a range's index. */
typedef enum range_order { ORDER_KEPT, ORDER_REVERSED, ORDER_EITHER } range_order;

typedef struct elab_range {
    ir_range counter;
    range_order order; /* the one that was chosen */
    ir_node *index;    /* origin + position * step, where `position` rises in the range's own order */
    ir_node *position, *origin, *step;
} elab_range;

/* A range with a new variable for its counter. Its index is not yet declared. */
elab_range elab_bounds(elaborator *e, const syntax *range, range_order order);
void elab_declare_index(elaborator *e, const syntax *declaration, ir_node *value, elab_stage stage);
/* Declares each index in turn, appends its counter, and returns the first range. If `is_ordered`, all are kept in order
 * or all are reversed. */
elab_range elab_ranges(elaborator *e, const syntax_list *ranges, bool is_ordered, ir_ranges *result);

/* ---- folds.c ---- */

const elab_value *elab_fold(elaborator *e, const syntax *fold);
bool elab_is_builtin_fold(const char *name);
/* Joins values of `types`, complex ones too, part by part. */
const ir_operator *elab_builtin_operator(elaborator *e, const char *name, ir_op op, elab_types types);
/* What an `OP=` applies: a commutative op, or else ADD, SUB, MUL, DIV, MIN or MAX in `op`. */
const syntax_definition *elab_update(const elaborator *e, const syntax *assignment, ir_op *op);

/* ---- inline.c ---- */

/* `arguments` have a value for each parameter, and `at` the syntax of each, or of the whole if it has no items. */
const elab_value *elab_inline(elaborator *e, const syntax_definition *definition, elab_values arguments,
                              const syntax *at);
/* An op as an operator on its parameters' load types; NULL if they are not all known. */
const ir_operator *elab_user_operator(elaborator *e, const elab_instance *instance, const syntax *at);
/* `value` as an operand of that operator. */
void elab_user_operand(elaborator *e, const elab_instance *instance, const elab_value *value, const syntax *at,
                       ir_nodes *nodes);

/* ---- statement.c, assignment.c and kernel_call.c ---- */

void elab_statements(elaborator *e, const syntax_list *statements, ir_statements *body);
ir_statement *elab_add_statement(elaborator *e, ir_statement_kind kind, const syntax *at, ir_statements *body);
/* Has every launch check `condition`, which `words` describe. */
void elab_require(elaborator *e, ir_node *condition, const syntax *at, const char *words);
/* An assignment with a range for each of the first `rank` axes of `array`, and one store, whose value is left to give.
 */
ir_store *elab_assign_all(elaborator *e, ir_statement *statement, const ir_array *array, int rank);
/* Gives a scalar that comes from a load or a fold a place in memory, so that it is evaluated where it stands. */
elab_array *elab_keep_scalar(elaborator *e, const char *name, const elab_value *value, const syntax *at,
                             ir_statements *body);
void elab_kernel_call(elaborator *e, const syntax *call, ir_statements *body);
void elab_assignment(elaborator *e, const syntax *node, ir_statements *body);

/* ---- blocks.c ---- */

/* Whether there is a read, a fold or a loop under `node`. */
bool elab_is_loaded(elaborator *e, ir_node *node);
/* Rewrites the kernel's body without `for` blocks, and with flags for each `while`. */
void elab_expand_blocks(elaborator *e);

/* Checks the body of a `group kernel`, whose signature is done, and hands it to the kernel. */
void elab_group_body(elaborator *e, const syntax_definition *definition, const ir_type *types);

#endif

/* Pure values, shared by array IR and group IR. Nodes are immutable, hash-consed and simplified as they are built,
 * so within a graph equal pointers mean equal values. Every operation is total and has the language's meaning:
 * integers wrap, division by zero gives 0, shift counts are masked, min and max return a NaN that they meet. */
#ifndef OCLK_IR_VALUE_NODE_H
#define OCLK_IR_VALUE_NODE_H

#include "base/arena.h"
#include "base/text.h"
#include "ir/value/type.h"

typedef enum ir_op {
    IR_CONST, /* value */
    IR_VAR,   /* name, slot; each is distinct */
    IR_STEP,  /* stepvector: lane l holds l */

    /* Operands and result have one type. AND, OR, XOR and NOT also take bool. */
    IR_NEG,
    IR_NOT,
    IR_ABS,
    IR_POPCOUNT,
    IR_CLZ,
    IR_FLOOR,
    IR_CEIL,
    IR_ROUND,
    IR_RINT,
    IR_TRUNC,
    IR_SQRT,
    IR_RSQRT,
    IR_PINNED, /* its operand, with the same bits wherever it is computed: see transform/pin.c */
    IR_EXP,
    IR_EXP2,
    IR_EXPM1,
    IR_LOG,
    IR_LOG2,
    IR_LOG1P,
    IR_SIN,
    IR_COS,
    IR_TAN,
    IR_TANH,
    IR_ASIN,
    IR_ACOS,
    IR_ATAN,
    IR_SINH,
    IR_COSH,
    IR_ASINH,
    IR_ACOSH,
    IR_ATANH,
    IR_ERFC,
    IR_CBRT,
    IR_LOG10,
    IR_LGAMMA,
    IR_TGAMMA,
    IR_ERF,
    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV,
    IR_REM,
    IR_FLOORDIV,
    IR_MOD,
    IR_MULHI,
    IR_MIN,
    IR_MAX,
    IR_FMIN,
    IR_FMAX,
    IR_POW,
    IR_ATAN2,
    IR_HYPOT,
    IR_COPYSIGN,
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_SHL,
    IR_SHR,
    IR_FMA,

    /* The result is bool. On index only LT, EQ and NE remain once built, and LE may become a NOT; on bool, none. */
    IR_ISNAN,
    IR_ISINF,
    IR_LT,
    IR_LE,
    IR_EQ,
    IR_NE,

    IR_SELECT, /* condition, if true, if false */
    IR_CAST,
    IR_BITCAST,
    /* value.i + the sum of factors[k] * args[k], args in order of id: what ADD, SUB, NEG and constant factors become
     * on index. Products are multiplied out, so a term is an atom or a MUL of atoms. Only a sum or a product that
     * is too large for this form stays as it was written. */
    IR_LINEAR,

    IR_SPLAT,   /* a scalar in every lane */
    IR_PACK,    /* a vector of its scalar args */
    IR_SHUFFLE, /* lane l is lane factors[l] of its one or two args laid end to end; with one lane, an extraction */

    /* The compiler's own, which no text names: see dot.h. */
    IR_DOT_I16,
    IR_DOT_I8,
    IR_DOT_U8,
    IR_DOT_U8_I8,
    IR_WORDS,

    /* Array IR only; see ir/array/kernel.h. Simplification treats them as unknown values and does not look inside. */
    IR_READ,  /* ref: an ir_array; args: its subscripts; value.i: the source line. 0 outside the array */
    IR_FETCH, /* a read as schedules see it. ref: the schedule's array; args: flat offset, gate. 0 if gated off */
    IR_FOLD,
    IR_LOOP,
    IR_PART, /* component value.i of a fold or a loop */
    IR_OP_COUNT
} ir_op;

enum {
    IR_OPEN_LANES = 0, /* the width of a stepvector, and of what is computed from it, until a setting binds it */
    IR_MAX_LANES = 16,
    IR_NO_SLOT = -1,
    IR_MAX_NODES = 1 << 20,
    IR_MAX_DEPTH = 2000 /* building a deeper node fails, which bounds every recursive walk */
};

/* Both ends are included. On index, INT64_MIN and INT64_MAX stand for no bound. */
typedef struct ir_interval {
    int64_t min, max;
} ir_interval;

typedef struct ir_node {
    ir_op op;
    ir_type type;
    int lanes; /* 1, 2, 4, 8, 16 or IR_OPEN_LANES. A lane-wise operation may have scalar args, never a SPLAT */
    int id;    /* creation number, dense from 0: order by this, never by address */
    int depth;
    int arg_count;
    struct ir_node **args;
    const int64_t *factors;
    ir_value value;
    const void *ref;
    const char *name;
    int slot;                 /* of a variable whose value the host knows, in a call's slots; else IR_NO_SLOT */
    uint64_t var_mask;        /* bit id % 64 of each variable and stepvector below: a quick "does not depend" */
    ir_interval range;        /* of an integer, in every lane */
    int64_t modulus, residue; /* an index is residue modulo modulus in every lane; 1 says nothing, 0 says all */
} ir_node;

typedef LIST(ir_node *) ir_nodes;

typedef struct ir_graph {
    arena *pool;
    int node_count;
    struct ir_table *table;
} ir_graph;

ir_graph *ir_graph_create(arena *pool);
const char *ir_op_name(ir_op op);

/* Leaves. A variable's name is only a hint for printers, and may be any text. */
ir_node *ir_const(ir_graph *g, ir_type type, ir_value value);
ir_node *ir_int(ir_graph *g, ir_type type, int64_t value); /* converted to any type, floats too */
ir_node *ir_float(ir_graph *g, ir_type type, double value);
ir_node *ir_index(ir_graph *g, int64_t value);
ir_node *ir_bool(ir_graph *g, bool value);
ir_node *ir_var(ir_graph *g, const char *name, ir_type type, int lanes);
/* A scalar index that lies in `range` and is a multiple of `multiple`. */
ir_node *ir_index_var(ir_graph *g, const char *name, ir_interval range, int64_t multiple);
/* Marks a variable, before its first use, as the value in a call's `slot`. Returns it. */
ir_node *ir_in_slot(ir_node *var, int slot);
/* A new variable with the name, type, range and congruence of `model`, and no slot. */
ir_node *ir_var_like(ir_graph *g, const ir_node *model, int lanes);
ir_node *ir_step(ir_graph *g, ir_type type, int lanes);

/* Operands that do not fit the operation fail with OCLK_ERROR_INTERNAL. */
ir_node *ir_unary(ir_graph *g, ir_op op, ir_node *a);
ir_node *ir_binary(ir_graph *g, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_fma(ir_graph *g, ir_node *a, ir_node *b, ir_node *c);
ir_node *ir_select(ir_graph *g, ir_node *condition, ir_node *if_true, ir_node *if_false);
ir_node *ir_cast(ir_graph *g, ir_type type, ir_node *a);
ir_node *ir_bitcast(ir_graph *g, ir_type type, ir_node *a);
ir_node *ir_splat(ir_graph *g, ir_node *a, int lanes); /* `a` itself if it has that width */
ir_node *ir_pack(ir_graph *g, ir_node *const *scalars, int lanes);
ir_node *ir_shuffle(ir_graph *g, ir_node *a, ir_node *b_or_null, const int64_t *picks, int lanes);
/* A scalar is every lane of itself. Lanes of index and bool arithmetic are computed as scalars. */
ir_node *ir_lane(ir_graph *g, ir_node *a, int lane);
/* READ, FETCH, FOLD, LOOP or PART, interned as given. */
ir_node *ir_opaque(ir_graph *g, ir_op op, ir_type type, const void *ref, int64_t value, ir_node *const *args,
                   int count);
/* The same operation as `model`, which may be of another graph, on new operands. Another graph's variable gives a new
 * one like it. */
ir_node *ir_rebuild(ir_graph *g, const ir_node *model, ir_node *const *args);

/* Shorthands. Those that take a number convert it to the node's type. */
ir_node *ir_add(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_sub(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_mul(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_min(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_max(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_floordiv(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_ceildiv(ir_graph *g, ir_node *a, ir_node *b); /* for b > 0 */
ir_node *ir_mod(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_lt(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_le(ir_graph *g, ir_node *a, ir_node *b);
/* The test that an f32 or f64 is finite, and neither 0 nor subnormal; and whether a node is made of such tests. */
ir_node *ir_test_normal(ir_graph *g, ir_node *a);
bool ir_is_normal_test(ir_graph *g, const ir_node *node);
bool ir_is_float_product(const ir_node *node); /* or quotient */
ir_node *ir_eq(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_and(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_or(ir_graph *g, ir_node *a, ir_node *b);
ir_node *ir_not(ir_graph *g, ir_node *a);
ir_node *ir_plus(ir_graph *g, ir_node *a, int64_t b);
ir_node *ir_times(ir_graph *g, ir_node *a, int64_t b);

ir_node *ir_unsplat(ir_node *node); /* the scalar of a SPLAT; any other node itself */
/* How many lanes of a stepvector of this type hold their number. The rest are poison. */
int ir_step_limit(ir_type type);
bool ir_is_int(const ir_node *node, int64_t value); /* an integer, index or bool constant of that value, splat or not */
bool ir_is_true(const ir_node *node);
bool ir_is_false(const ir_node *node);

/* Writes a value as an infix expression, for messages and `explain`; a very large one is cut short. */
void ir_describe(text *out, const ir_node *node);

#endif

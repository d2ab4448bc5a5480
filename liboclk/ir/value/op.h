/* One row for each operation: what the builders check, and how it is written. */
#ifndef OCLK_IR_VALUE_OP_H
#define OCLK_IR_VALUE_OP_H

#include "ir/value/node.h"

enum { IR_TAKES_FLOAT = 1, IR_TAKES_INTEGER = 2, IR_TAKES_BOOL = 4 };

typedef struct ir_op_info {
    const char *name;
    int arity;          /* of arithmetic and comparisons, IR_NEG to IR_NE; else 0 */
    int takes;          /* IR_TAKES_... */
    const char *symbol; /* NULL if it is written as a call */
    int precedence;     /* of the symbol, as in C: a greater one binds tighter */
} ir_op_info;

const ir_op_info *ir_op_about(ir_op op);
bool ir_op_takes(ir_op op, ir_type type);
bool ir_op_commutes(ir_op op, ir_type type); /* to the bit, zeros' signs included */
bool ir_op_is_lanewise(ir_op op);            /* IR_NEG to IR_LINEAR */
bool ir_op_is_function(ir_op op);            /* such as exp: inexact, and as costly as many operations */
bool ir_op_is_test(ir_op op);                /* IR_ISNAN to IR_NE */
bool ir_op_is_opaque(ir_op op);              /* IR_READ to IR_PART */

#endif

/* Integer dot products. A word is an i32 that holds two or four fields, the first in its lowest bits. The dot product
 * of two words is the sum of the products of their fields, which wraps as an i32 does. */
#ifndef OCLK_IR_VALUE_DOT_H
#define OCLK_IR_VALUE_DOT_H

#include "ir/value/node.h"

enum { IR_MOST_FIELDS = 4 };

bool ir_op_is_dot(ir_op op);
/* The type of the fields of a dot product's first or second operand. */
ir_type ir_dot_field_type(ir_op op, int operand);
ir_node *ir_dot(ir_graph *g, ir_op op, ir_node *a, ir_node *b);

/* The word that holds the low bits of two or four i32 values, and those values again; false if `word` is no such node.
 */
ir_node *ir_word(ir_graph *g, ir_node *const *fields, int count);
bool ir_word_fields(const ir_node *word, ir_node **fields, int count);
/* A vector of 8- or 16-bit integers, seen as fewer lanes of words. */
ir_node *ir_as_words(ir_graph *g, ir_node *narrow);

#endif

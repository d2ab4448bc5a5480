/* The state of writing one kernel. placement.c first decides where each pure node is computed and how it is held;
 * then emit.c writes the statements, asking expression.c for values and access.c for loads and stores. */
#ifndef OCLK_EMIT_WRITER_H
#define OCLK_EMIT_WRITER_H

#include "base/names.h"
#include "emit/program.h"
#include "ir/value/walk.h"

/* A block of the kernel. Its text joins its parent's when it is complete, so until then more can be put before it. */
typedef struct c_scope {
    struct c_scope *parent;
    int depth;
    bool is_loop;
    text lines;
} c_scope;

typedef struct c_node {
    ir_node *node;
    c_type type;
    bool unbounded; /* an index made from data or a large constant, which narrow_indices does not vouch for */
    c_scope *home;  /* the outermost scope that has all its variables */
    c_scope *place; /* where it is computed */
    int uses;
    bool hoisted;

    struct c_node *last_variable;    /* the last defined of those that it depends on */
    int position;                    /* of a variable, in the order of definition */
    bool waits;                      /* something else is defined between its last variable and its use */
    LIST(struct c_node *) followers; /* of a variable: what is computed as soon as it is defined */

    int epoch;             /* barriers before the first of the loads that it depends on; INT_MAX if there is none */
    int searched;          /* the last epoch in which those loads were looked for */
    bool outlives_barrier; /* a load, on which something after a later barrier depends */

    const char *name; /* once it has one */
    bool overwritten; /* a loop's state that has been given its next value */
} c_node;

typedef struct c_buffer {
    const group_buffer *buffer;
    const char *name;
    bool loaded, stored;
} c_buffer;

typedef struct c_writer {
    arena *pool;
    c_program *program;
    const group_kernel *kernel;
    ir_graph *graph;
    ir_map nodes, simpler; /* to a c_node, and to the node that is written in its place */
    LIST(c_buffer) buffers;
    LIST(c_scope *) scopes; /* the kernel's, then those of loops and arms in the order that they are written */
    int scopes_opened, names_given;
    name_table names; /* from each of those to its number */
    c_scope *scope;
    int sub_group_size; /* that the kernel must have, or 0 */
    bool read_overwritten, streamed, fences_global, has_barrier;
} c_writer;

/* An access as C has it: elements from `base`, at `spread` as the pattern says. */
typedef struct c_address {
    c_pattern pattern;
    ir_node *base, *spread; /* the spread is NULL for consecutive elements */
    ir_node *gate;          /* a scalar or a mask; NULL for true */
} c_address;

void c_place_nodes(c_writer *w);
/* Of a node that the kernel uses or defines. */
c_node *c_node_of(c_writer *w, ir_node *node);
c_buffer *c_buffer_of(c_writer *w, const group_buffer *buffer);
c_address c_address_of(c_writer *w, const group_access *access);
bool c_fits_int(ir_interval range);

/* How tightly an expression binds. */
typedef enum c_binding { C_LOOSE, C_SUM, C_PRODUCT, C_UNARY, C_PRIMARY } c_binding;

typedef struct c_value {
    const char *text;
    c_binding binding;
    c_type type;
} c_value;

/* It may first write temporaries, to this scope and those around it. */
c_value c_value_of(c_writer *w, ir_node *node);
/* Broadcast, and converted as C would. */
c_value c_value_as(c_writer *w, ir_node *node, c_type type);
c_value c_convert(c_writer *w, c_value value, c_type type);
c_value c_literal(c_writer *w, c_type type, ir_value value);
/* Its text, bracketed unless it binds at least this tightly. */
const char *c_bound(c_writer *w, c_value value, c_binding binding);
void c_write_followers(c_writer *w, const c_node *variable);

/* A new identifier that recalls `hint`, which may be any text. */
const char *c_new_name(c_writer *w, const char *hint);
void c_line(c_scope *scope, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes a constant of that value, and returns it. */
c_value c_declare(c_writer *w, c_scope *scope, const char *hint, c_value value);

ir_type c_element_type(const c_writer *w, const group_buffer *buffer);
void c_write_access(c_writer *w, const group_statement *statement);
void c_write_mma(c_writer *w, const group_statement *statement);
const char *c_ldmatrix(c_writer *w, const group_access *access, const char *pointer);
/* Writes a load and the asynchronous store of its value as one copy, if the device has such a thing. */
bool c_write_copy(c_writer *w, const group_statement *load, const group_statement *store);
/* The function for such a copy. It takes (to, from, bytes to read). */
const char *c_async_copy(c_program *program, int size);
void c_write_await(c_writer *w, const group_statement *statement);
void c_write_sub_group(c_writer *w, const group_statement *statement);

#endif

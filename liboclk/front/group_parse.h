/* Group IR from text; docs/group-ir.md has the syntax, which is experimental. Both functions fail through the graph's
 * arena with OCLK_ERROR_SOURCE, and neither validates. */
#ifndef OCLK_FRONT_GROUP_PARSE_H
#define OCLK_FRONT_GROUP_PARSE_H

#include "ir/group/group.h"

/* Reads `group name { ... }`, as group_print() writes it. */
group_kernel *group_parse(ir_graph *g, const char *source);

/* A name that a hand-written kernel has from its parameter list: a type, a scalar, or an array. */
typedef struct group_given {
    const char *name;
    ir_type type;
    ir_node *value;
    /* An access takes `rank` subscripts, and is gated off where one is outside its extent. */
    const group_buffer *buffer;
    bool writable;
    int rank;
    ir_node *extents[IR_MAX_RANK];
    ir_node *placement[IR_MAX_RANK + 1]; /* the offset, then the strides */
} group_given;

typedef struct group_host {
    const char *file; /* for messages */
    int line;         /* on which the text starts */
    LIST(group_given) given;
    /* Each is told what the text says, and returns what to use. NULL keeps the former. */
    int (*choose_width)(void *data, int written);
    layout_kind (*choose_layout)(void *data, const char *stage, layout_kind written);
    void *data;
    ir_node *groups; /* set by the parser: how many to launch, over the given scalars */
} group_host;

/* Gives a kernel's type parameters and real scalars, and says where its text is. Sizes and arrays are left to add. */
group_host group_host_of(ir_graph *g, const ir_kernel *kernel);
/* Reads a hand-written kernel's `{ ... }` into an empty kernel. */
void group_parse_body(group_builder *b, group_host *host, const char *source);
/* Whether the body of a `group kernel` is `sort;`, which leaves its launches to the sort family. */
bool group_text_is_sort(const char *body);

#endif

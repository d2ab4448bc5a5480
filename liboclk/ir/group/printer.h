/* What group_print.c, which writes statements, shares with group_print_value.c. */
#ifndef OCLK_IR_GROUP_PRINTER_H
#define OCLK_IR_GROUP_PRINTER_H

#include "base/names.h"
#include "ir/group/walk.h"

typedef struct printed_block {
    struct printed_block *outer;
    int depth;
    bool closed;
} printed_block;

typedef struct printed_thing {
    const void *thing; /* a buffer or an operator */
    const char *name;
} printed_thing;

typedef struct group_printer {
    arena *pool;
    text *out;
    const group_kernel *kernel;
    name_table taken;
    LIST(printed_thing) things;
    ir_map printed, met, shared;
    printed_block *block;
} group_printer;

/* A name like `hint` that nothing else has, and that is no word of the syntax. */
const char *printer_new_name(group_printer *p, const char *hint);
void printer_name_as(group_printer *p, const ir_node *variable, const char *name);
/* To be called on every use, before any is printed. */
void printer_count_use(ir_node **node, void *printer);
/* These may first write `let` lines. */
const char *printer_value(group_printer *p, ir_node *node);
const char *printer_values(group_printer *p, ir_node *const *nodes, int count);
/* Where the parser knows the type to expect, so that a number needs none. */
const char *printer_expected(group_printer *p, ir_node *node);
void printer_indent(group_printer *p);
void printer_line(group_printer *p, const char *line);

#endif

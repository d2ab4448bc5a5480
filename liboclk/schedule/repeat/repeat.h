/* What the files of the repeat family share. */
#ifndef OCLK_SCHEDULE_REPEAT_REPEAT_H
#define OCLK_SCHEDULE_REPEAT_REPEAT_H

#include "lower/lower.h"
#include "transform/repeat/region.h"

/* A task, a group or an item takes a block of neighbouring lines at a time. */
typedef enum block_kind {
    BLOCK_OF_ONE,
    BLOCK_IN_LANES, /* its lines are the lanes of every vector */
    BLOCK_AS_RANGE  /* they are one more range of each step */
} block_kind;

typedef struct repeat_plan {
    call *c;
    step *launch;
    block_kind kind;
    int64_t block;
    int lanes, vectors; /* along a step's own innermost range */
    int items;          /* that share each step's points */

    /* The last of the launch's lines is first_line + lane. A stage has a part for each owner. */
    ir_node *first_line, *lane, *owner;
    ir_node *lines_in_block; /* of the one at hand, where it is a range */
    LIST(const step_array *) private_stages;
    /* Where items or lanes have lines of their own, but move their rows together. */
    LIST(const step_array *) windows;
    ir_node *item, *group_line, *window_rows;
    int window_lanes;   /* of the vectors that move them on a CPU */
    ir_node *is_active; /* the item has a line; NULL where no other item runs */
    ir_map constants;   /* the small sizes that the launch is specialised for */
} repeat_plan;

/* ---- ahead.c ---- */

/* Only where one item has a line's steps to itself. */
void ahead_drop_copies(call *c, step *repeat);

/* ---- stages.c ---- */

/* The bytes of one line of all that the launch would stage. */
double stages_line_bytes(const repeat_plan *plan, bool copies);
/* Moves the launch's local arrays to stages, and with `copies` the others that it goes over many times. */
void stages_add(repeat_plan *plan, ir_node *owners, bool copies);
/* An extent with its small sizes put in, which the launch is then specialised for. */
ir_node *stages_constant_if_small(repeat_plan *plan, ir_node *extent);
/* Gives the launch its private stages and its windows, and takes them off its arguments again. */
void stages_declare(const repeat_plan *plan, launch *l);
void stages_undeclare(launch *l);

/* ---- windows.c ---- */

enum { MOST_WINDOWED_POINTS = 256 }; /* of a stage's copy */

/* Has the items of a group, which each have a line, move the rows that they sweep through local memory. A CPU's
 * lanes do the same through private memory. */
void windows_add(repeat_plan *plan, int group);

/* ---- registers.c ---- */

/* Keeps the elements that one round passes to the next in registers. */
void registers_add(const repeat_plan *plan);

/* ---- nest.c ---- */

/* Flattens every step. */
void nest_prepare(repeat_plan *plan);
/* Runs all the rounds for the block that `s` binds. */
void nest_lower(scope *s, const repeat_plan *plan);

#endif

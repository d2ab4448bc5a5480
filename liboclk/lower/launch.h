/* One launch under construction: a group kernel, the arrays that it is passed, and what the host computes for it. */
#ifndef OCLK_LOWER_LAUNCH_H
#define OCLK_LOWER_LAUNCH_H

#include "ir/group/group.h"
#include "ir/step/step.h"
#include "passes/traffic.h"

typedef struct launch_array {
    const step_array *array;
    group_buffer *buffer;
} launch_array;

typedef struct launch {
    call *c;
    ir_graph *g;
    group_builder *b;
    LIST(launch_array) arrays;
    ir_map computed;   /* from a parameter to what the host computes for it */
    ir_map parameters; /* and back */
    ir_nodes made;     /* those parameters, each after the ones that it is computed from */
    ir_map bit_masks;  /* for a scalar condition, an i32 that is all ones where it holds: see lower_choose() */
    int fold_lanes, fold_vectors; /* if set, how a fold with a scalar result runs: see lower_fold() */
    struct kept_value *kept;      /* see kept.h */
    bool has_fills;               /* of stages, in GPU style */
    ir_node *groups;
    group_statement *active; /* open until the end, where some groups have no task */
    ir_node *task;           /* see launch_begin_tasks() */
} launch;

/* `groups` is uniform. `name` is the family's own word, never a user's. */
launch *launch_begin(call *c, const char *name, int group_size, ir_node *groups);
/* In CPU style: groups of one item, each with a different `task` below `tasks`. */
launch *launch_begin_tasks(call *c, const char *name, ir_node *tasks);
/* Runs the passes, checks the device's limits, and adds the launch to the list. */
void launch_end(launch *l);

group_buffer *launch_buffer_of(launch *l, const step_array *array);
/* Has the step's targets written past the cache. */
void launch_stream_targets(launch *l, const step *work);
/* From here on an array in scratch is so many elements of local memory, which each group has to itself. */
void launch_keep_locally(launch *l, const step_array *array, int64_t elements);
/* A uniform value as a kernel parameter, so that the host computes it once and the source does not depend on how. */
ir_node *launch_uniform(launch *l, const char *name, ir_node *index);
/* The same even for a constant, whose value the driver then cannot see. */
ir_node *launch_hidden(launch *l, const char *name, ir_node *index);
/* A positive number as a kernel parameter, so that settings that differ only in it share a program. */
ir_node *launch_setting(launch *l, const char *name, int64_t value);
/* Takes the innermost digit, in base `extent`, off `*flat`. The extent is positive wherever this runs. */
ir_node *launch_take_digit(launch *l, ir_node **flat, ir_node *extent);

/* Makes the kernel's parameters the variables in it whose values the host has. launch_end() does so too. */
void launch_find_parameters(launch *l);
/* A map with which ir_substitute() turns a parameter into a formula of the call's slots. */
ir_map launch_resolve_parameters(launch *l);
/* The last change to a kernel: it computes its indices in 32 bits, if a guard shows that they fit. */
void launch_narrow_indices(launch *l);
/* For the model of traffic: the target's warp, and typical values of the parameters. */
traffic_options launch_traffic_options(launch *l, int samples);
/* Says what the model makes of each buffer once the passes have run. `before` are the buffers as they were. */
void launch_explain_traffic(launch *l, const group_buffer *const *before, int count);

/* The least multiple of `unit` that is not below `index`. */
ir_node *index_round_up(ir_graph *g, ir_node *index, int64_t unit);

static inline int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* The least power of two that is not below `value`, or the greatest up to `most`. */
static inline int power_of_two_from(double value, int64_t most)
{
    int power = 1;
    while (power < value && power <= most / 2)
        power *= 2;
    return power;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

#endif

/* A statement's values, flattened into instructions that hold their own results. An instruction is computed when it is
 * asked for, so the other arm of a select never is, and it is kept until a variable that it depends on changes. */
#ifndef OCLK_INTERPRET_TAPE_H
#define OCLK_INTERPRET_TAPE_H

#include "interpret/embedded.h"
#include "interpret/softmax.h"
#include "interpret/storage.h"
#include "interpret/table.h"
#include "interpret/tally.h"
#include "ir/value/walk.h"

typedef struct machine {
    arena *pool;
    const ir_kernel *kernel;
    const ir_target *device; /* or NULL */
    ir_value *slots;
    storage *arrays; /* by number */
    int64_t steps, step_limit;
    int64_t stamp; /* counts the statements run */
    LIST(struct runner *) runners;
} machine;

/* Variables that change together: a range's index, a loop's index and states, or an operator's operands. */
typedef struct binder {
    int order;     /* an enclosing binder has a lower one */
    int64_t clock; /* ticks when they change */
    LIST(struct instruction *) variables;
} binder;
typedef LIST(binder *) binders;

typedef struct instruction {
    estimate result;
    int64_t computed_at;
    const int64_t *clock; /* of the innermost binder that it depends on */
    const ir_node *node;
    struct instruction **args;
    binders depends_on; /* in order */
    bool reads, loops, is_regrouped;
    softmax_role in_softmax;
    int64_t strays, strays_before_replay; /* of a read */
    struct fold *fold;
    struct loop *loop;
    estimate *parts; /* of a fold or a loop */
} instruction;

typedef struct span {
    binder *scope;
    instruction *index, *lo, *hi;
} span;

typedef struct reducer {
    const ir_operator *op;
    bool is_simple; /* each component is a built-in operator of its own; the rest of this is then unused */
    binder *scope;  /* the left operands, then the right */
    instruction **results;
    bool rounds;     /* it does float arithmetic, so that the grouping matters */
    int tally_count; /* one for each component; if it rounds, as many again for each component's greatest run */
} reducer;

/* What a scan remembers, so that it never goes over a line's terms again. */
typedef struct scan {
    bool is_reversed;        /* `lo` moves, not `hi` */
    LIST(instruction *) key; /* the variables that pick a line */
    int64_t *key_values;
    key_table table;
    LIST(struct scan_line *) lines; /* the first table.count are in use */
} scan;

typedef struct fold {
    const reducer *join;
    int span_count;
    span *spans;
    instruction *condition, **values;
    estimate *terms;
    tally *tallies;
    scan *scan; /* or NULL */
} fold;

typedef struct loop {
    span range; /* its binder has the index, then the states */
    int count;
    instruction **initial, **next, *condition;
} loop;

typedef struct tape {
    machine *host;
    ir_map instructions, reducers;
    binder start; /* ticks each time that the statement starts */
    int binder_count;
    bool in_operator;
    LIST(instruction *) reads;
    LIST(scan *) scans;
} tape;

/* Building. Add a range before anything that uses its index. */
tape *tape_create(machine *host);
instruction *tape_add(tape *t, ir_node *node);
span tape_add_range(tape *t, const ir_range *range);
const reducer *tape_add_operator(tape *t, const ir_operator *op);

/* Running. tape_restart() forgets every result, since memory or slots may have changed. */
void tape_restart(tape *t);
estimate tape_compute(tape *t, instruction *in);
/* Counts a step, and fails past the limit. */
void span_set(tape *t, const span *range, int64_t index);
/* Returns false if rounding may have moved a bound. */
bool span_bounds(tape *t, const span *range, int64_t *lo, int64_t *hi);

static inline estimate tape_value(tape *t, instruction *in)
{
    return in->computed_at == *in->clock ? in->result : tape_compute(t, in);
}

/* `tallies` has join->tally_count of them. */
void reducer_start(const reducer *join, tally *tallies);
void reducer_add(tape *t, const reducer *join, tally *tallies, const estimate *terms, chance happens, bool in_front);
/* Fills in->parts. */
void fold_compute(tape *t, instruction *in);

/* Computes one element of a postponed `let`. */
void runner_demand(struct runner *let, const int64_t *subscripts);

#endif

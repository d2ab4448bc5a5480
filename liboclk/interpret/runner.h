/* Statements, made ready to run. */
#ifndef OCLK_INTERPRET_RUNNER_H
#define OCLK_INTERPRET_RUNNER_H

#include "interpret/interpret.h"
#include "interpret/tape.h"

typedef struct target {
    storage *array; /* NULL for `_` */
    instruction *subscripts[IR_MAX_RANK], *value;
    int64_t strays;
} target;

typedef struct held_write {
    storage *array;
    int64_t element;
    estimate value;
    chance happens;
} held_write;

/* What an update has gathered for one element, or for a tuple of them where the components are not separate. */
typedef struct gathering {
    int first, count; /* components */
    int64_t *elements;
    tally *tallies;
} gathering;

typedef struct runner {
    const ir_statement *statement;
    tape *code;
    span *spans;
    instruction *condition;
    target *targets;
    LIST(struct runner *) body;
    int64_t stamp;
    bool spoils; /* rounding decided where its writes went */

    bool holds_writes; /* until the end, since it reads what it writes or may be abandoned */
    LIST(held_write) held;
    const reducer *update;
    estimate *terms;
    int64_t *elements;
    key_table gathering_of;
    LIST(gathering *) gatherings; /* the first gathering_of.count are in use */

    const int64_t *pins; /* if not NULL, each range whose pin is not negative takes that value alone */
    bool is_postponed;
    int postponed_depth; /* the longest chain of postponed statements that it sets off */
} runner;

/* Opens the arrays and makes a runner for each statement. Those of the top level are the result's body. */
runner *machine_open(machine *host, arena *pool, const interpret_call *call);
interpret_strays machine_strays(const machine *host);

bool runner_reads(const runner *r, const storage *array);
bool runner_writes(const runner *r, const storage *array);
void runner_run(runner *r);
/* The stages of running an assignment. Starting again abandons the writes that are held. */
void runner_start(runner *r, bool holds_writes);
void runner_visit(runner *r);
void runner_finish(runner *r);

/* Makes a `let` compute each element when it is first read. */
void runner_postpone(runner *let);
/* Computes the rest of a postponed `let`, unless the machine's steps pass `step_limit` first. */
void runner_catch_up(runner *let, int64_t step_limit);

/* The pins that a statement was visited with. Each decides the elements that have those subscripts. */
typedef struct sample {
    const runner *of;
    LIST(const int64_t *) points;
} sample;

/* Starts and visits an assignment to parameters: all of it if that takes about `budget` steps or cannot be helped, in
 * which case the result is NULL, and otherwise a sample. */
const sample *runner_sample(runner *r, int64_t budget, uint64_t seed);
/* The axis of the target whose subscript is the bare index of the range, or -1. */
int target_axis(const target *to, const span *range);

#endif

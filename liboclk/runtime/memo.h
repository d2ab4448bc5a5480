/* Formulas with their last values. From call to call, and from round to round, few slots change, and working out
 * every argument of a launch again would cost more than the launch does. A memo's owner locks it. */
#ifndef OCLK_RUNTIME_MEMO_H
#define OCLK_RUNTIME_MEMO_H

#include "ir/value/eval.h"

typedef struct memo {
    LIST(struct memo_formula) formulas;
    LIST(struct memo_slot) slots; /* those that any formula reads */
    ir_value *values;
    bool is_filled;
} memo;

/* Fails through `pool`. The formulas read only slots below `slot_count`. */
memo memo_create(arena *pool, const ir_formula *const *formulas, int count, int slot_count);
/* The value of each formula, valid until the next run. */
const ir_value *memo_run(memo *remembered, const ir_value *slots);

#endif

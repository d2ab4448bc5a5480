#include "runtime/memo.h"

typedef struct memo_formula {
    const ir_formula *formula;
    uint64_t reads; /* bit k % 64 for the memo's kth slot */
} memo_formula;

typedef struct memo_slot {
    int number;
    uint64_t last;
} memo_slot;

static uint64_t bit_of(int position)
{
    return UINT64_C(1) << position % 64;
}

memo memo_create(arena *pool, const ir_formula *const *formulas, int count, int slot_count)
{
    memo made = {.formulas = {arena_array(pool, memo_formula, count), count, count},
                 .values = arena_array(pool, ir_value, count)};
    for (int k = 0; k < count; k++)
        made.formulas.items[k].formula = formulas[k];
    for (int slot = 0; slot < slot_count; slot++) {
        bool is_read = false;
        list_each (each, made.formulas) {
            if (ir_formula_reads(each->formula, slot)) {
                each->reads |= bit_of(made.slots.count);
                is_read = true;
            }
        }
        if (is_read)
            list_push(pool, &made.slots, (memo_slot){slot, 0});
    }
    return made;
}

const ir_value *memo_run(memo *remembered, const ir_value *slots)
{
    uint64_t changed = 0;
    for (int k = 0; k < remembered->slots.count; k++) {
        memo_slot *slot = &remembered->slots.items[k];
        if (slot->last != slots[slot->number].u) {
            slot->last = slots[slot->number].u;
            changed |= bit_of(k);
        }
    }
    for (int k = 0; (changed || !remembered->is_filled) && k < remembered->formulas.count; k++) {
        const memo_formula *each = &remembered->formulas.items[k];
        if (!remembered->is_filled || (each->reads & changed))
            remembered->values[k] = ir_formula_run(each->formula, slots);
    }
    remembered->is_filled = true;
    return remembered->values;
}

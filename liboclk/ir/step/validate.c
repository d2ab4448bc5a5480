/* The rules that every rewrite of steps must keep. A broken one is a fault of the compiler. */
#include "ir/step/step.h"

typedef struct checker {
    call *c;
    const char *after; /* the rewrite that has just run */
    const step *work;
} checker;

static void demand(const checker *s, bool holds, const char *rule)
{
    if (!holds)
        arena_fail(s->c->pool, OCLK_ERROR_INTERNAL, "after %s, a step of line %d breaks the rule that %s", s->after,
                   s->work->line, rule);
}

static void check_scope(const checker *s, ir_node *node, int ranges)
{
    ir_nodes variables = step_free_variables(s->c, node);
    list_each (variable, variables) {
        int position = step_range_position(&s->work->ranges, *variable);
        demand(s, position >= 0 && position < ranges, "each index is used inside its range");
    }
}

static void check_store(const checker *s, const step_store *store)
{
    const step *work = s->work;
    ir_type type = work->update   ? work->update->left[store - work->stores.items]->type
                   : store->array ? store->array->type
                                  : IR_NO_TYPE;
    demand(s, store->value->type == type, "a value has the type of its array, or of its update's operator");
    for (int axis = 0; store->array && !store->offset && axis < store->array->rank; axis++)
        demand(s, store->subscripts[axis] && store->subscripts[axis]->type == IR_INDEX, "each axis has an index");
}

static void check_step(const checker *s, step *work)
{
    demand(s, work->condition->type == IR_BOOL, "a condition is a bool");
    demand(s, !work->update || work->update->count == work->stores.count, "an update stores each part of its operator");
    list_each (range, work->ranges) {
        demand(s, range->lo->type == IR_INDEX && range->hi->type == IR_INDEX, "bounds are indices");
        check_scope(s, range->lo, (int)(range - work->ranges.items));
        check_scope(s, range->hi, (int)(range - work->ranges.items));
    }
    list_each (store, work->stores)
        check_store(s, store);
    ir_nodes roots = step_roots(s->c, work);
    list_each (root, roots)
        check_scope(s, *root, work->ranges.count);
}

static void check_block(checker s, const steps *block)
{
    list_each (work, *block) {
        s.work = *work;
        check_step(&s, *work);
        check_block(s, &(*work)->body);
    }
}

void steps_validate(call *c, const steps *block, const char *after)
{
    check_block((checker){.c = c, .after = after}, block);
}

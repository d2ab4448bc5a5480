/* The host enqueues the rounds of a `while` before it can know that they are needed. So each launch of the body first
 * reads a gate, which is open for as long as any of the repeat's flags is set and the gate around it is open:
 *
 *     gate[] = any of live;
 *     repeat t in T while gate[] { ...; gate[] = any of live; }
 *
 * The run-time reads the gate now and then, and stops enqueueing once it is shut: see runtime/feed.c. */
#include "transform/transform.h"

static step *set_gate(call *c, const step *repeat, const step_array *outer)
{
    ir_graph *g = c->graph;
    step *each = step_over_array(c, repeat->flags, repeat, NULL),
         *work = step_over_array(c, repeat->gate, repeat, "gate");
    ir_node *open = step_read(c, repeat->flags, each->stores.items->subscripts);
    if (each->ranges.count) {
        const ir_operator *any = ir_operator_simple(g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1);
        open = ir_part(g, ir_fold_node(g, &(ir_fold){any, each->ranges, NULL, &open}), 0);
    }
    work->stores.items->value = outer ? ir_and(g, open, step_read(c, outer, NULL)) : open;
    work->sets_gate = true;
    return work;
}

static void gate_repeats(call *c, steps *block, const step_array *outer)
{
    steps rewritten = {0};
    list_each (each, *block) {
        step *work = *each;
        if (work->flags && !work->is_one_launch) {
            work->gate = step_array_create(c, "gate", IR_I32, NULL, 0);
            list_push(c->pool, &rewritten, set_gate(c, work, outer));
            list_push(c->pool, &work->body, set_gate(c, work, outer));
        }
        if (!work->is_one_launch)
            gate_repeats(c, &work->body, work->gate ? work->gate : outer);
        list_push(c->pool, &rewritten, work);
    }
    *block = rewritten;
}

void steps_gate_repeats(call *c, steps *block)
{
    gate_repeats(c, block, NULL);
}

/* What the schedule of a chain has in both styles: whether it pays, and how its keys are split. */
#include "schedule/chain/chain.h"

#include "schedule/contract/gpu.h"

#include <math.h>

enum { MOST_SPLITS = 256, SHORTEST_SPLIT = 256 };

bool chain_pays(call *c, step *work)
{
    enum { FEWEST_QUERIES = 16, FEWEST_KEYS = 4 };
    chain form;
    if (chain_analyse(c, work, false, &form))
        return false;
    return work->is_chain || (call_estimate_points(c, &form.query, 1) >= FEWEST_QUERIES &&
                              call_estimate_points(c, &form.key, 1) >= FEWEST_KEYS &&
                              chain_width(c, &form) <= (double)chain_most_width(c, &form));
}

int64_t chain_most_width(call *c, const chain *form)
{
    enum { ON_A_CPU = 4096, ON_A_GPU = 1024 }; /* bytes for each query */
    int64_t bytes = 0;
    list_each (own, form->folds)
        for (int k = 0; (*own)->is_wide && k < (*own)->elements.count; k++)
            bytes += round_up(ir_type_bytes((*own)->elements.items[k]->type), 4);
    int64_t room = c->style == STYLE_CPU ? clamp(c->target->local_bytes / 128, 1, ON_A_CPU)
                                         : clamp(c->target->registers * 4, ON_A_GPU / 4, ON_A_GPU);
    return power_of_two_from((double)room / (double)(bytes ? bytes : 1) * 0.75, ON_A_CPU);
}

int64_t chain_capacity(call *c, const ir_ranges *ranges, int64_t least, int64_t most)
{
    ir_node *points = ranges_points(c->graph, ranges->items, ranges->count);
    if (!step_ranges_are_plain(c, ranges) || !call_is_fixed(c, points))
        return 0;
    for (int64_t power = least; power <= most; power *= 2) {
        if (call_assume(c, ir_le(c->graph, points, ir_index(c->graph, power))))
            return power;
        int64_t between = power * 3 / 2;
        if (between % least == 0 && between <= most &&
            call_assume(c, ir_le(c->graph, points, ir_index(c->graph, between))))
            return between;
    }
    return 0;
}

/* Enough parts for each compute unit to have a few groups, while their scratch stays smaller than the keys' operands.
 */
static int64_t preferred_splits(call *c, const chain_plan *plan)
{
    const chain *form = &plan->form;
    double queries = call_estimate_points(c, &form->query, 1), keys = call_estimate_points(c, &form->key, 1);
    double groups =
        call_estimate_points(c, form->batch.items, form->batch.count) * ceil(queries / (double)plan->queries);
    double wanted = 2.0 * c->target->compute_units;
    double most = fmin(keys / SHORTEST_SPLIT, keys * chain_depth(c, form) / (4 * queries * (chain_width(c, form) + 2)));
    if (groups >= 0.8 * c->target->compute_units || most < 2)
        return 1;
    return power_of_two_from(fmin(wanted / fmax(groups, 1), most / 2), MOST_SPLITS);
}

static void explain(call *c, const chain_plan *plan)
{
    const chain *form = &plan->form;
    int rescaled = 0, by_matrix = 0;
    list_each (own, form->folds)
        rescaled += (*own)->top != NULL;
    list_each (own, plan->contractions)
        by_matrix += own->op.matrix != MATRIX_OFF;
    call_explain(c, "  a chain: queries %s, keys %s; %d row folds, %d of them rescaled, in %d pass%s",
                 form->query.index->name, form->key.index->name, form->folds.count, rescaled, form->passes,
                 form->passes > 1 ? "es" : "");
    if (by_matrix)
        call_explain(c, "  matrix fragments in %d of its %d products, by %s", by_matrix, plan->contractions.count,
                     gpu_matrix_name(c, plan->spread.instruction));
}

bool chain_lower(call *c, step *work, knobs *k)
{
    chain_plan plan = {.items = 1};
    if (chain_analyse(c, work, false, &plan.form))
        return false;
    chain_analyse(c, work, true, &plan.form);
    list_each (product, plan.form.products)
        list_push(c->pool, &plan.contractions, (chain_contraction){.form = product});
    list_each (own, plan.form.folds)
        if ((*own)->is_wide)
            list_push(c->pool, &plan.contractions, (chain_contraction){.form = &(*own)->second});
    (c->style == STYLE_CPU ? chain_cpu_plan : chain_gpu_plan)(c, &plan, k);
    explain(c, &plan);
    int64_t splits =
        plan.form.passes > 1 ? 1 : knob_share(k, "split", 1, preferred_splits(c, &plan), (ir_interval){1, MOST_SPLITS});
    steps joins = splits > 1 ? chain_split(c, &plan.form, splits) : (steps){0};
    chain_write_tiles(c, &plan, k);
    list_each (join, joins)
        family_schedule_helper(c, *join);
    return true;
}

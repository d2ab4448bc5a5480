/* The choices of a contraction's form, which both styles read from a setting and explain alike. */
#include "lower/launch.h"
#include "schedule/contract/cost.h"
#include "schedule/outline.h"
#include "target/fitted.h"

int contraction_knob_along(call *c, step *work, knobs *k, int64_t preferred, contraction *form)
{
    int64_t last = work->ranges.count > 1 ? work->ranges.count - 1 : 0;
    int64_t choice = knob_number(k, "along", 0, preferred, (ir_interval){0, IR_MAX_RANK * 4});
    knob_offer(k, "along", NULL);
    for (int64_t other = 0; other <= last; other++)
        knob_offer(k, "along", arena_format(c->pool, "%d", (int)other));
    int position = work->ranges.count - 1 - (int)clamp(choice, 0, last);
    const char *problem = contraction_analyse(c, work, position, false, form);
    if (problem)
        knob_fail(k, "contract cannot run vectors along=%d: %s", (int)choice, problem);
    return position;
}

bool contraction_with_planes(call *c, const contraction *form, int position, contraction *solid)
{
    const char *lack = contraction_lacks_planes(c, form);
    if (!lack)
        lack = contraction_analyse(c, form->work, position, true, solid);
    if (lack)
        call_explain(c, "  no 3-D register tiling: %s", lack);
    return !lack;
}

const char *contraction_describe_sides(call *c, const contraction *form)
{
    static const char *const names[SIDE_COUNT] = {"columns", "rows", "planes"};
    text sides = {.pool = c->pool};
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (form->sides[side].count)
            text_format(&sides, "; %s", names[side]);
        list_each (range, form->sides[side])
            text_format(&sides, " %s", range->index->name);
    }
    return text_string(&sides);
}

/* The ranges that an operand varies with, in the order that suits its fill; none unless a copy of it in that order
 * would be no larger than the array that it reads. */
static ir_ranges packed_order(call *c, const contraction *form, const contraction_operand *operand)
{
    ir_ranges order = {0};
    ir_nodes fetches = nodes_of(c, operand->value, IR_FETCH);
    const ir_ranges *groups[] = {&form->batch, &form->sides[operand->side], &form->fold.ranges};
    ir_fold written = ir_fold_of(c->pool, form->node);
    if (!step_ranges_are_plain(c, &written.ranges))
        return order;
    for (int group = 0; group < COUNT_OF(groups) && fetches.count == 1; group++)
        list_each (range, *groups[group])
            if (ir_depends(c->graph, operand->value, range->index))
                list_push(c->pool, &order, *range);
    if (!order.count)
        return order;
    const step_array *array = fetches.items[0]->ref;
    double bytes = ir_type_bytes(array->type);
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= (double)call_estimate(c, array->extents[axis], 1);
    if (call_estimate_points(c, order.items, order.count) * ir_type_bytes(operand->value->type) > 1.5 * bytes)
        order.count = 0;
    return order;
}

bool contraction_knob_pack(call *c, const contraction *form, knobs *k)
{
    enum { LARGE_OPERAND = 1 << 16 };
    bool packed = false;
    for (int position = 0; position < form->operands.count; position++) {
        const contraction_operand *operand = &form->operands.items[position];
        bool gathered = cost_is_gathered(c, form, operand);
        ir_ranges order = gathered ? packed_order(c, form, operand) : (ir_ranges){0};
        double reuse = contraction_extent(c, form, operand->side == SIDE_COLUMNS ? SIDE_ROWS : SIDE_COLUMNS);
        bool pays = reuse >= (c->target->is_gpu ? GPU_PACKING_REUSE : CPU_PACKING_REUSE) &&
                    call_estimate_points(c, order.items, order.count) >= LARGE_OPERAND;
        if (!order.count || !knob_stage_switch(k, "pack", position, operand->name, false, pays))
            continue;
        call_explain(c, "  %s is packed first", operand->name);
        family_schedule_helper(c, step_store_value(c, form->work, operand->value, operand->name, &order));
        packed = true;
    }
    return packed;
}

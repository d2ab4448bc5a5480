/* The choices of a contraction's form, which both styles read from a setting and explain alike. */
#include "schedule/contraction.h"
#include "schedule/launch.h"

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

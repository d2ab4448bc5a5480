#include "schedule/gpu/stage_choice.h"

#include "ir/group/matrix.h"

enum { SAMPLES_FOR_A_CHOICE = 4 };

typedef struct score {
    layout_kind kind;
    bool usable;
    double passes;
    int64_t storage;
} score;

/* Among equals, one with no swizzle, which costs instructions and registers, and then the smaller. */
static bool is_better(const score *a, const score *b)
{
    if (a->usable != b->usable)
        return a->usable;
    if (a->passes != b->passes)
        return a->passes < b->passes;
    bool swizzles = a->kind == LAYOUT_SWIZZLED_BLOCKS || b->kind == LAYOUT_SWIZZLED_BLOCKS;
    return swizzles ? b->kind == LAYOUT_SWIZZLED_BLOCKS : a->storage < b->storage;
}

static void rank(score *scores)
{
    for (int k = 1; k < LAYOUT_COUNT; k++) {
        for (int at = k; at > 0 && is_better(&scores[at], &scores[at - 1]); at--) {
            score moved = scores[at];
            scores[at] = scores[at - 1];
            scores[at - 1] = moved;
        }
    }
}

static void offer_in_order(knobs *k, const char *key, const score *ranked)
{
    knob_offer(k, key, NULL);
    for (int at = 0; at < LAYOUT_COUNT && ranked[at].usable; at++)
        knob_offer(k, key, layout_names[ranked[at].kind]);
}

static score score_layout(launch *l, group_buffer *stage, bool by_pointer, const traffic_options *options)
{
    group_kernel *kernel = l->b->kernel;
    const stage_layout *layout = stage->layout;
    score own = {layout->kind, .storage = layout_storage(layout)};
    own.usable = group_space_bytes(kernel, GROUP_LOCAL) <= l->c->target->local_bytes &&
                 !(by_pointer && matrix_pointer_fault(layout));
    if (own.usable) {
        buffer_traffic seen = traffic_of(kernel, stage, options);
        own.passes = seen.loads.passes + seen.stores.passes;
    }
    return own;
}

static void explain_ranking(call *c, const group_buffer *stage, const score *ranked)
{
    text line = {.pool = c->pool};
    for (int at = 0; at < LAYOUT_COUNT && ranked[at].usable; at++)
        text_format(&line, "%s %s %lld", at ? "," : "", layout_names[ranked[at].kind],
                    (long long)(ranked[at].passes < 1e18 ? ranked[at].passes : 1e18));
    call_explain(c, "  passes over the banks for each warp, %s:%s", stage->name, text_string(&line));
}

static bool reads_by_pointer(const tile_block *block)
{
    list_each (op, *block)
        if ((*op)->matrix == MATRIX_BY_POINTER || reads_by_pointer(&(*op)->body))
            return true;
    return false;
}

void stages_choose_layouts(launch *l, knobs *k, const tile_program *p, group_buffer *const *stages)
{
    call *c = l->c;
    bool has_stages = false, by_pointer = reads_by_pointer(&p->body);
    for (int number = 0; number < p->all.count; number++)
        has_stages |= stages[number] != NULL;
    if (!has_stages)
        return;
    traffic_options options = launch_traffic_options(l, SAMPLES_FOR_A_CHOICE);
    score totals[LAYOUT_COUNT];
    for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++)
        totals[kind] = (score){.kind = kind, .usable = true};
    list_each (own, p->all) {
        group_buffer *stage = stages[(*own)->number];
        const char *name = (*own)->name;
        int position = (*own)->operand;
        if (!stage)
            continue;
        stage_layout *layout = arena_copy(c->pool, stage->layout, 1, sizeof *layout);
        stage->layout = layout;
        score scores[LAYOUT_COUNT];
        for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++) {
            layout->kind = kind;
            scores[kind] = score_layout(l, stage, by_pointer, &options);
            totals[kind].usable &= scores[kind].usable;
            totals[kind].passes += scores[kind].passes;
            totals[kind].storage += scores[kind].storage;
        }
        rank(scores);
        explain_ranking(c, stage, scores);
        layout->kind = knob_layout(k, position, name, scores[0].kind);
        if (by_pointer && matrix_pointer_fault(layout))
            knob_fail(k, "matrix=pointer, for %s: %s", name, matrix_pointer_fault(layout));
        offer_in_order(k, knob_stage_key(k, "layout", position, name), scores);
    }
    rank(totals);
    offer_in_order(k, "layout", totals);
}

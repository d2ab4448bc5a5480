#include "schedule/slow.h"

#include "ir/value/index.h"
#include "ir/value/walk.h"
#include "schedule/family.h"
#include "schedule/general.h"
#include "schedule/scan/scan.h"

#include <string.h>

enum { NOTICEABLE_OPERATIONS = 1 << 18, LONG_SIDE = 32, LONG_FOLD = 16 };

static const char *objection_of(call *c, const family *asked, step *work)
{
    return asked->styles[c->style].judge(c, work).objection;
}

/* Whether a fold has two reads that each serve a whole side of the results, which is what tiling exploits. */
static bool could_reuse_reads(call *c, const step *work, ir_node *fold)
{
    ir_ranges own = ir_fold_of(c->pool, fold).ranges;
    ir_nodes fetches = nodes_of(c, fold, IR_FETCH), sides = {0};
    list_each (fetch, fetches) {
        bool is_reused = false;
        if (!step_varies(c, *fetch, own.items, own.count))
            continue;
        list_each (range, work->ranges) {
            if (call_estimate_points(c, range, 1) < LONG_SIDE || ir_depends(c->graph, *fetch, range->index) ||
                !ir_depends(c->graph, fold, range->index))
                continue;
            is_reused = true;
            if (!nodes_contain(&sides, range->index))
                list_push(c->pool, &sides, range->index);
        }
        if (!is_reused)
            return false;
    }
    return sides.count > 1 && call_estimate_points(c, own.items, own.count) >= LONG_FOLD;
}

/* An array that a map reads through a quotient or a remainder of its innermost index; or NULL. A periodic subscript is
 * plain away from its ends. */
static const step_array *divided_read(call *c, step *work, const ir_node *index)
{
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    list_each (fetch, fetches) {
        ir_nodes parts = {0};
        ir_collect((*fetch)->args[0], &(ir_map){.pool = c->pool}, &parts);
        list_each (part, parts)
            if (((*part)->op == IR_FLOORDIV || (*part)->op == IR_DIV) && ir_depends(c->graph, (*part)->args[0], index))
                return (*fetch)->ref;
    }
    return NULL;
}

static const char *slow_map(call *c, step *work)
{
    const ir_node *innermost = work->ranges.items[work->ranges.count - 1].index;
    if (!family_can_vectorize(c, work, innermost))
        return arena_format(c->pool,
                            "runs without vectors, since the bounds of a loop in it vary with %s\tgive that loop the "
                            "same bounds everywhere, and test them with `if`",
                            innermost->name);
    const step_array *gathered = divided_read(c, work, innermost);
    return gathered ? arena_format(c->pool,
                                   "gathers %s lane by lane, since its subscript divides %s\tview that axis as two, "
                                   "and give each its own index",
                                   gathered->name, innermost->name)
                    : NULL;
}

static bool has_loaded_range(call *c, ir_ranges ranges)
{
    list_each (range, ranges)
        if (nodes_of(c, range->lo, IR_FETCH).count || nodes_of(c, range->hi, IR_FETCH).count)
            return true;
    return false;
}

/* Plain ranges under an `if` visit every point, so that advice alone would ruin sparse work. */
static const char *remedy_for_scalars(call *c, step *work)
{
    if (scan_find_serial(c, work).count)
        return "if the segments are few and long, write one scan over them all, with an `op` that starts again at each";
    if (work->update)
        return "update one array in each statement, with a value that is not a running fold";
    if (has_loaded_range(c, work->ranges))
        return "if its ranges are nearly full, bound them by sizes and test the rest with `if`; if they are sparse, "
               "run one index over all the entries, and read each one's row from an array";
    return "bound its ranges by sizes, and move the other limits into an `if`";
}

/* An `if` on the indices alone would only become the same bound again. */
static const char *remedy_for_product(call *c, ir_node *fold)
{
    ir_ranges ranges = ir_fold_of(c->pool, fold).ranges;
    if (!step_ranges_are_plain(c, &ranges) && !has_loaded_range(c, ranges))
        return "fold over plain ranges, and mask a factor in a `let`, as in `k < limit ? a[i, k] : 0`";
    return "write one fold over plain ranges, with each factor in a `let` and any other limit in an `if`";
}

const char *slow_path_cause(call *c, step *work, const char *family)
{
    if (work->kind != IR_ASSIGN || work->signature || work->region || step_total_cost(c, work) < NOTICEABLE_OPERATIONS)
        return NULL;
    if (strcmp(family, general_family.name) == 0 && general_choose_vectors(c, work) == GENERAL_SCALARS) {
        const char *objection = objection_of(c, work->update ? &scatter_family : &map_family, work);
        return arena_format(c->pool, "runs in scalars%s, since %s\t%s", work->update ? " on one work-item" : "",
                            objection ? objection : "its setting says so",
                            objection ? remedy_for_scalars(c, work) : "leave the family out of the setting");
    }
    bool is_map = strcmp(family, map_family.name) == 0;
    if (!is_map && strcmp(family, reduce_family.name) != 0 && strcmp(family, scatter_family.name) != 0 &&
        strcmp(family, general_family.name) != 0)
        return NULL;
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds) {
        const char *objection = could_reuse_reads(c, work, *fold) ? objection_of(c, &contract_family, work) : NULL;
        if (objection)
            return arena_format(c->pool, "is a product that is not tiled, since %s\t%s", objection,
                                remedy_for_product(c, *fold));
    }
    return is_map && c->style == STYLE_CPU ? slow_map(c, work) : NULL;
}

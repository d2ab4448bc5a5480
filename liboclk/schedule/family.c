/* Choosing a family for a step, and what the families share. */
#include "schedule/family.h"

#include "ir/value/index.h"
#include "lower/tiles.h"
#include "schedule/chain/chain.h"
#include "schedule/gpu/stage_choice.h"
#include "target/fitted.h"

#include <string.h>

static const char *const style_names[] = {"cpu", "gpu", NULL};
static const char *const shared_keys[] = {"style", "coalesce", "layout", "fuse", NULL};
enum { COALESCE_ON, COALESCE_ALIGNED, COALESCE_OFF };
static const char *const coalesce_names[] = {"on", "aligned", "off", NULL};

const family *family_at(int position)
{
    static const family *const families[] = {&scatter_family, &scan_family,    &contract_family, &reduce_family,
                                             &map_family,     &general_family, &sort_family,     &manual_family,
                                             &repeat_family,  &region_family};
    return position < COUNT_OF(families) ? families[position] : NULL;
}

static const family *family_named(arena *pool, const char *name)
{
    text known = {.pool = pool};
    for (int k = 0; family_at(k); k++) {
        if (strcmp(family_at(k)->name, name) == 0)
            return family_at(k);
        text_format(&known, "%s%s", k ? ", " : "", family_at(k)->name);
    }
    arena_fail(pool, OCLK_ERROR_SETTING, "setting: there is no family %.60s; there are %s", name, text_string(&known));
}

typedef LIST(const char *) key_list;

static bool has_key(const key_list *keys, const char *key, size_t length)
{
    list_each (known, *keys)
        if (strlen(*known) == length && strncmp(*known, key, length) == 0)
            return true;
    return false;
}

static void add_keys(arena *pool, key_list *keys, const char *const *more)
{
    for (; *more; more++)
        if (!has_key(keys, *more, strlen(*more)))
            list_push(pool, keys, *more);
}

/* These keys may be followed by a dot and an operand. */
static bool is_stage_key(const char *key, size_t length)
{
    key_list keys = {.items = (const char *[]){"layout", "chunk", "stage", "turn", "pack"}, .count = 5};
    return has_key(&keys, key, length);
}

static void check_part(arena *pool, const given_part *part)
{
    key_list keys = {0};
    add_keys(pool, &keys, shared_keys);
    const family *named = part->family ? family_named(pool, part->family) : NULL;
    for (int k = 0; family_at(k); k++)
        if (!named || named == family_at(k))
            add_keys(pool, &keys, family_at(k)->keys);

    knobs scratch = {.pool = pool, .given = part};
    knob_choice(&scratch, "style", style_names, 0, 0);
    knob_switch(&scratch, "fuse", false, false);
    knob_choice(&scratch, "coalesce", coalesce_names, 0, 0);
    list_each (pair, part->pairs) {
        size_t length = strcspn(pair->key, ".");
        if (strncmp(pair->key, "layout", length) == 0 && length == strlen("layout"))
            knob_choice(&scratch, pair->key, layout_names, 0, 0);
        if (has_key(&keys, pair->key, length) && (pair->key[length] == '\0' || is_stage_key(pair->key, length)))
            continue;
        text known = {.pool = pool};
        list_each (key, keys)
            text_format(&known, "%s%s", key == keys.items ? "" : ", ", *key);
        knob_fail(&scratch, "unknown key %.60s; %s has %s", pair->key, named ? named->name : "oclk",
                  text_string(&known));
    }
}

void family_check_setting(arena *pool, const given_setting *setting)
{
    check_part(pool, &setting->overrides);
    list_each (part, setting->parts)
        check_part(pool, part);
}

static verdict judge(call *c, const family *candidate, step *work)
{
    if (work->signature && candidate != &manual_family && candidate != &sort_family)
        return VERDICT_REFUSES("the kernel is written in group IR");
    if (work->is_one_launch && candidate != &repeat_family)
        return VERDICT_REFUSES("it is a repeat in one launch");
    if (work->region && candidate != &region_family)
        return VERDICT_REFUSES("it is several statements that share tiles");
    if (work->is_chain && candidate != &contract_family && chain_pays(c, work))
        return VERDICT_REFUSES("it is a fused chain");
    if (!candidate->styles[c->style].judge)
        return VERDICT_REFUSES("it has no schedule in this style");
    return candidate->styles[c->style].judge(c, work);
}

static const family *first_taker(call *c, step *work, setting_part *part)
{
    const family *taker = call_is_general(c) && !judge(c, &general_family, work).refuses ? &general_family : NULL;
    for (int k = 0; family_at(k); k++) {
        verdict said = judge(c, family_at(k), work);
        if (!said.refuses)
            list_push(c->pool, &part->other_families, family_at(k)->name);
        if (!taker && said.objection && !work->region && !work->is_one_launch && family_at(k) != &sort_family)
            call_explain(c, "  not %s: %s", family_at(k)->name, said.objection);
        if (!taker && !said.objection)
            taker = family_at(k);
    }
    return taker;
}

/* The general family is left out too: it is only ever a last resort, and may take minutes over a large call.
 * A scan has no rivals, since any other family takes quadratic time over it. */
static void keep_rivals(setting_part *part)
{
    int kept = 0;
    list_each (name, part->other_families)
        if (*name != part->family && *name != general_family.name && part->family != scan_family.name)
            part->other_families.items[kept++] = *name;
    part->other_families.count = kept;
}

static int read_style(call *c, knobs *k)
{
    return knob_choice(k, "style", style_names, STYLE_CPU, c->target->is_gpu ? STYLE_GPU : STYLE_CPU);
}

/* Families take slices of the ranges, and C allows no offset from NULL. */
static void allocate_ranges(call *c, step *work)
{
    if (!work->ranges.items)
        work->ranges.items = arena_new(c->pool, ir_range);
}

int family_style(call *c, const given_part *part)
{
    return read_style(c, &(knobs){.pool = c->pool, .given = part});
}

const given_part *family_borrow(call *c, step *work, const given_part *part)
{
    allocate_ranges(c, work);
    c->style = family_style(c, part);
    int taker = 0;
    while (judge(c, family_at(taker), work).objection)
        taker++;
    if (strcmp(family_at(taker)->name, part->family) != 0)
        return NULL;
    given_part *fitted = arena_copy(c->pool, part, 1, sizeof *part);
    fitted->is_borrowed = true;
    return fitted;
}

setting_part family_schedule(call *c, step *work, const given_part *given, bool lenient)
{
    knobs k = {.pool = c->pool, .given = given};
    allocate_ranges(c, work);
    c->style = read_style(c, &k);
    int coalesce = knob_choice(&k, "coalesce", coalesce_names, COALESCE_ON, COALESCE_ON);
    c->coalesce = coalesce != COALESCE_OFF;
    c->unaligned_vectors = coalesce == COALESCE_ON;
    if (c->style == STYLE_CPU)
        knob_offer(&k, "coalesce", NULL);
    else if (c->target->is_gpu) /* groups of one item would run for long enough to hang a display */
        knob_offer(&k, "style", NULL);

    /* Fusion has read this key already, but reading it here offers it to the tuner. */
    if (work->is_kept_apart)
        knob_switch(&k, "fuse", true, false);
    else if (work->is_chain || work->may_fuse)
        knob_switch(&k, "fuse", work->is_chain, work->is_chain);
    else if (work->is_fused)
        knob_switch(&k, "fuse", true, true);

    const family *chosen = first_taker(c, work, &k.used);
    if (given->family) {
        const family *named = family_named(c->pool, given->family);
        verdict said = judge(c, named, work);
        if (said.refuses && !lenient)
            knob_fail(&k, "%s cannot take line %d: %s", named->name, work->line, said.objection);
        if (said.refuses)
            knobs_use_defaults(&k);
        else
            chosen = named;
    }
    k.used.family = chosen->name;
    keep_rivals(&k.used);
    call_explain(c, "  family %s, style %s", chosen->name, style_names[c->style]);
    chosen->styles[c->style].lower(c, work, &k);
    return k.used;
}

void family_schedule_helper(call *c, step *work)
{
    given_part given = {.defaults = true};
    list_push(c->pool, &given.pairs, (setting_pair){"style", style_names[c->style]});
    int coalesce = !c->coalesce ? COALESCE_OFF : c->unaligned_vectors ? COALESCE_ON : COALESCE_ALIGNED;
    list_push(c->pool, &given.pairs, (setting_pair){"coalesce", coalesce_names[coalesce]});
    call_explain(c, "  with a step of its own:");
    family_schedule(c, work, &given, false);
}

void family_launch_tiles(const tile_program *p, knobs *k)
{
    call *c = p->c;
    if (c->request->tile_ir)
        tile_print(c->request->tile_ir, p);
    if (c->request->validate)
        tile_validate(p);
    group_buffer **stages = arena_array(c->pool, group_buffer *, p->all.count);
    launch *l = c->style == STYLE_CPU ? cpu_lower_tiles(p) : gpu_lower_tiles(p, stages);
    if (c->style == STYLE_GPU)
        stages_choose_layouts(l, k, p, stages);
    launch_end(l);
}

bool family_can_vectorize(call *c, step *work, const ir_node *index)
{
    ir_nodes nodes = step_nodes(c, work);
    return nodes_can_vectorize(c, &nodes, index);
}

int family_natural_width(call *c, step *work)
{
    enum { GPU_ACCESS_BYTES = 16 };
    int bytes = 4;
    ir_nodes nodes = step_nodes(c, work);
    ir_map subscripts = {.pool = c->pool};
    list_each (node, nodes)
        if ((*node)->op == IR_CAST && (*node)->type == IR_INDEX)
            ir_map_put(&subscripts, (*node)->args[0], *node);
    list_each (node, nodes)
        if ((*node)->type == IR_F64 ||
            ((*node)->op == IR_FETCH && ir_type_bytes((*node)->type) == 8 && !ir_map_get(&subscripts, *node)))
            bytes = 8;
    int width = (c->target->vector_bytes ? c->target->vector_bytes : GPU_ACCESS_BYTES) / bytes;
    return width < 1 ? 1 : width > IR_MAX_LANES ? IR_MAX_LANES : width;
}

int64_t family_task_points(call *c, double points, double cost)
{
    double share = points * cost / (CPU_TASKS_FOR_EACH_UNIT * c->target->compute_units);
    share = share > CPU_TASK_OPERATIONS        ? CPU_TASK_OPERATIONS
            : share < CPU_SMALLEST_SHARED_WORK ? CPU_SMALLEST_SHARED_WORK
                                               : share;
    int64_t each = 1;
    while ((double)each * (cost > 1 ? cost : 1) < share)
        each *= 2;
    return each;
}

int64_t family_step_task_points(call *c, step *work)
{
    return family_task_points(c, call_estimate_points(c, work->ranges.items, work->ranges.count), step_cost(c, work));
}

bool family_streams(call *c, step *work, const ir_range *along, bool whole_lines, bool pieces, knobs *k)
{
    enum { SHORTEST_RUN = 64 };
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    double bytes = 0;
    list_each (store, work->stores) {
        ir_node *factor;
        ir_node *rest;
        if (!ir_split_linear(c->graph, store->offset, along->index, &factor, &rest) || !ir_is_int(factor, 1) ||
            nodes_of(c, rest, IR_PART).count)
            return false;
        list_each (fetch, fetches)
            if ((*fetch)->ref == store->array)
                return false;
        bytes += ir_type_bytes(store->array->type) * call_estimate_points(c, work->ranges.items, work->ranges.count);
    }
    bytes *= pieces ? 2 : 1; /* short pieces of rows are not prefetched, so each store would wait for its line */
    return knob_switch(k, "stream", false,
                       whole_lines && bytes >= CPU_UNCACHED_TARGET &&
                           call_estimate_points(c, along, 1) >= SHORTEST_RUN);
}

bool family_writes_whole_lines(call *c, const step *work, int lanes, bool pieces)
{
    enum { LONG_ROW = 2048, MANY_POINTS = 1 << 22 };
    ir_graph *g = c->graph;
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    /* A small target is not streamed, and a guard for it would only cost a second compile. */
    if (call_estimate_points(c, work->ranges.items, work->ranges.count) < MANY_POINTS)
        return false;
    if (!pieces && call_estimate_points(c, innermost, 1) >= LONG_ROW)
        return true;
    for (const ir_range *range = work->ranges.items; range < innermost; range++) {
        ir_node *factor;
        ir_node *rest;
        if (!ir_split_linear(g, work->stores.items[0].offset, range->index, &factor, &rest) ||
            !call_assume_equal(c, ir_mod(g, factor, ir_index(g, lanes)), ir_index(g, 0)))
            return false;
    }
    return true;
}

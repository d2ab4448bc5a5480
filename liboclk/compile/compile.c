/* The schedule's pipeline: statements become steps, steps are fused, and a family takes each in turn. */
#include "compile/compile.h"

#include "compile/scratch.h"
#include "emit/emit.h"
#include "ir/group/group.h"
#include "schedule/chain/chain.h"
#include "schedule/family.h"
#include "schedule/outline.h"
#include "schedule/parts.h"
#include "schedule/slow.h"
#include "transform/region.h"

#include <string.h>

typedef struct compilation {
    call *c;
    ir_ranges repeats; /* around the step at hand */
    steps all;         /* that are not repeats, in order */
    step_part *parts;  /* for each of those */
    bool degenerate;   /* a size is 0 or 1, which takes structure away: a setting for the full kernel may not apply */
} compilation;

/* Flattens each step, and gives the folds that need it steps of their own. */
static steps flatten_block(compilation *job, const steps *block)
{
    call *c = job->c;
    steps flat = {0};
    list_each (each, *block) {
        step *work = *each;
        if (work->is_one_launch) {
            list_each (range, job->repeats) /* its family flattens it */
                list_push(c->pool, &work->host_repeats, *range);
            list_push(c->pool, &flat, work);
            list_push(c->pool, &job->all, work);
        } else if (work->region) {
            list_push(c->pool, &flat, work);
            list_push(c->pool, &job->all, work);
        } else if (work->kind == IR_REPEAT) {
            list_push(c->pool, &job->repeats, work->ranges.items[0]);
            work->body = flatten_block(job, &work->body);
            job->repeats.count--;
            list_push(c->pool, &flat, work);
        } else if (!step_does_nothing(work)) {
            int first = flat.count;
            step_flatten(c, work, &job->repeats);
            if (!work->is_chain)
                step_unroll_short_axis(c, work);
            step_outline_folds(c, work, &flat);
            int saved = work->copies_saved;
            work->copies_saved = 0;
            flat.items[first]->copies_saved = saved;
            for (int k = first; k < flat.count; k++)
                list_push(c->pool, &job->all, flat.items[k]);
        }
    }
    return flat;
}

static void explain_step(call *c, step *work)
{
    text targets = {.pool = c->pool};
    list_each (store, work->stores)
        if (store->array && (store == work->stores.items || store->array != store[-1].array))
            text_format(&targets, "%s%s", targets.length ? ", " : "", store->array->name);
    double operations = step_total_cost(c, work);
    call_explain(c, "line %d %s %s: about %lld operations", work->line, work->kind == IR_FILL ? "fills" : "computes",
                 text_string(&targets), operations < 1e18 ? (long long)operations : (long long)1e18);
}

static void note_line(launch_steps *launches, int first, int line)
{
    for (int k = first; k < launches->count; k++) {
        launches->items[k].line = line;
        note_line(&launches->items[k].body, 0, line);
    }
}

static void schedule_step(compilation *job, step *work)
{
    call *c = job->c;
    const step_part *own = &job->parts[c->list->parts.count];
    if (work->signature)
        call_explain(c, "line %d is written in group IR", work->line);
    else if (work->is_one_launch)
        call_explain(c, "line %d repeats in one launch, %s%s", work->line,
                     work->lines.count ? "in parallel for each " : "since its rounds are small",
                     work->lines.count ? work->lines.items->index->name : "");
    else if (work->region)
        call_explain(c, "line %d runs in one launch with %d steps before it", work->line, work->body.count - 1);
    else if (c->request->explanation)
        explain_step(c, work);
    /* The only step needs no name, unless that is what keeps its repeat on the host, or its position would be in doubt.
     */
    bool is_named = job->all.count > 1 || work->is_recut || c->steps != &c->list->steps;
    if (is_named)
        call_explain(c, "  step %s", own->name);
    int first = c->steps->count;
    step *unlowered = c->request->slow_paths ? step_copy(c, work) : NULL;
    setting_part part = family_schedule(c, work, own->given, job->degenerate);
    const char *cause = unlowered ? slow_path_cause(c, unlowered, part.family) : NULL;
    if (cause)
        text_format(c->request->slow_paths, "line %d %s\n", work->line, cause);
    note_line(c->steps, first, work->line);
    part.step = is_named ? own->name : NULL;
    list_push(c->pool, &c->list->parts, part);
}

static void schedule_block(compilation *job, const steps *block);

static void schedule_repeat(compilation *job, const step *work)
{
    call *c = job->c;
    const ir_range *range = &work->ranges.items[0];
    launch_step repeat = {
        .is_repeat = true,
        .index_slot = range->index->slot,
        .lo = ir_formula_create(c->pool, range->lo),
        .hi = ir_formula_create(c->pool, range->hi),
        .gate_slot = work->gate ? work->gate->offset->slot : 0,
    };
    launch_steps *outer = c->steps;
    c->steps = &repeat.body;
    call_explain(c, "line %d repeats, for each %s:", work->line, range->index->name);
    const step_array *outer_gate = c->gate;
    c->gate = work->gate ? work->gate : outer_gate;
    schedule_block(job, &work->body);
    c->gate = outer_gate;
    call_explain(c, "end of the repeat on line %d", work->line);
    c->steps = outer;
    if (repeat.body.count)
        list_push(c->pool, c->steps, repeat);
}

static void schedule_block(compilation *job, const steps *block)
{
    list_each (work, *block) {
        const step_array *gate = job->c->gate;
        if ((*work)->kind == IR_REPEAT && !(*work)->is_one_launch) {
            schedule_repeat(job, *work);
            continue;
        }
        job->c->gate = (*work)->sets_gate ? NULL : gate;
        schedule_step(job, *work);
        job->c->gate = gate;
    }
}

static bool is_degenerate(const compile_request *request)
{
    list_each (parameter, request->kernel->parameters)
        for (int axis = 0; parameter->array && axis < parameter->array->rank; axis++)
            if (parameter->array->extents[axis]->op != IR_CONST &&
                ir_formula_run(parameter->array->extent_formulas[axis], request->slots).i <= 1)
                return true;
    return false;
}

static bool names_an_array(const ir_kernel *kernel, const char *name)
{
    list_each (array, kernel->arrays)
        if (strcmp((*array)->name, name) == 0)
            return true;
    return *name && strspn(name, "0123456789") == strlen(name);
}

static void check_operand_names(arena *pool, const ir_kernel *kernel, const given_part *part)
{
    list_each (pair, part->pairs) {
        const char *dot = strchr(pair->key, '.');
        if (dot && !kernel->group_text && !names_an_array(kernel, dot + 1))
            arena_fail(pool, OCLK_ERROR_SETTING, "setting: %.60s names no array of kernel %s", pair->key, kernel->name);
    }
}

static void check_setting(arena *pool, const ir_kernel *kernel, const given_setting *setting)
{
    family_check_setting(pool, setting);
    check_operand_names(pool, kernel, &setting->overrides);
    list_each (part, setting->parts)
        check_operand_names(pool, kernel, part);
}

static void fit_borrowed_parts(compilation *job, const given_setting *setting)
{
    bool applies = !setting->parts.count;
    for (int k = 0; k < job->all.count; k++) {
        const given_part **given = &job->parts[k].given;
        const given_part *fitted = (*given)->family ? family_borrow(job->c, job->all.items[k], *given) : NULL;
        *given = fitted ? fitted : &setting->overrides;
        applies |= fitted != NULL;
    }
    if (!applies)
        arena_fail(job->c->pool, OCLK_ERROR_SETTING, "setting: it was tuned for other steps than this call has");
}

static const struct rewrite {
    const char *name;
    void (*run)(call *c, steps *block);
} rewrites[] = {
    {"expanding powers", steps_expand_powers},
    {"making indices exact", steps_normalise_indices},
    {"normalising edges", steps_normalise_edges},
    {"inverting updates", steps_invert_updates},
    {"turning conditions into bounds", steps_normalise_conditions},
    {"pinning products", steps_pin_shared_products},
    {"gathering updates", steps_gather_updates},
    {"sharing quotients", steps_share_quotients},
    {"unrolling small axes", steps_unroll_small_axes},
    {"selecting stores", steps_select_stores},
    {"fusing lets", steps_fuse},
    {"fusing maps", steps_fuse_maps},
    {"joining compactions", steps_join_compactions},
    {"fusing chains", steps_fuse_chains},
    {"halving symmetric folds", steps_halve_symmetric},
    {"sorting factors", steps_sort_factors},
    {"exposing scans", steps_expose_scans},
    {"tiling loaded ranges", steps_tile_loaded_ranges},
    {"guarding loops", steps_guard_loops},
    {"cutting crowded steps", steps_cut_crowded},
    {"finding views in place", steps_find_in_place},
    {"blocking repeats", steps_block_repeats},
    {"buffering targets", steps_buffer_targets},
    {"launching repeats", steps_launch_repeats},
    {"splitting divided indices", steps_split_divided},
    {"using dot products", steps_use_dot_products},
    {"gating repeats", steps_gate_repeats},
    {"tiling the lets of stencils", steps_tile_stencil_lets},
    {"sharing passes", steps_share_passes},
};

static steps transform(compilation *job)
{
    call *c = job->c;
    steps block = steps_import(c);
    step *group_body = c->request->kernel->group_text ? block.items[--block.count] : NULL;
    for (int k = 0; k < COUNT_OF(rewrites); k++) {
        rewrites[k].run(c, &block);
        if (c->request->validate)
            steps_validate(c, &block, rewrites[k].name);
    }
    if (c->request->steps)
        steps_print(c, c->request->steps, &block);
    block = flatten_block(job, &block);
    if (c->request->validate)
        steps_validate(c, &block, "flattening");
    if (group_body) {
        list_push(c->pool, &block, group_body);
        list_push(c->pool, &job->all, group_body);
    }
    return block;
}

static void renumber_entries(launch_steps *steps, const int *entries)
{
    list_each (step, *steps) {
        if (step->is_repeat)
            renumber_entries(&step->body, entries);
        else
            step->entry = entries[step->entry];
    }
}

/* Launches with the same code share an entry point, which the driver compiles once. */
static void write_source(call *c)
{
    text source = {.pool = c->pool};
    int *firsts = arena_array(c->pool, int, c->kernels.count), *entries = arena_array(c->pool, int, c->kernels.count);
    c->list->kernels = arena_array(c->pool, const group_kernel *, c->kernels.count);
    if (c->kernels.count)
        emit_distinct_kernels(&source, c->kernels.items, c->kernels.count, c->target, firsts);
    for (int k = 0; k < c->kernels.count; k++) {
        const char *name = c->kernels.items[k]->name;
        entries[k] = firsts[k] == k ? c->list->entries.count : entries[firsts[k]];
        c->list->kernels[entries[k]] = c->kernels.items[firsts[k]];
        if (firsts[k] == k)
            list_push(c->pool, &c->list->entries, name);
        else
            call_explain(c, "%s runs the code of %s", name, c->kernels.items[firsts[k]]->name);
    }
    renumber_entries(&c->list->steps, entries);
    c->list->source = text_string(&source);
}

/* A setting that was given by position, and fits so, reads back the same way. */
static const char *describe_setting(const compilation *job, const given_setting *given)
{
    const launch_list *list = job->c->list;
    setting_part *parts = arena_copy(job->c->pool, list->parts.items, (size_t)list->parts.count, sizeof *parts);
    bool by_position = given->parts.count == list->parts.count;
    for (int k = 0; k < list->parts.count; k++)
        by_position = by_position && job->parts[k].given == &given->parts.items[k] && !job->parts[k].given->step;
    for (int k = 0; k < list->parts.count && by_position; k++)
        parts[k].step = NULL;
    text used = {.pool = job->c->pool};
    setting_print(&used, parts, list->parts.count);
    return text_string(&used);
}

const launch_list *compile_kernel(arena *pool, const compile_request *request)
{
    call *c = call_create(pool, request);
    compilation job = {.c = c, .degenerate = is_degenerate(request)};
    given_setting setting = setting_parse(pool, request->setting);
    check_setting(pool, request->kernel, &setting);

    c->style = family_style(c, &setting.overrides);
    c->setting = &setting;
    c->asks_for_matrix = setting_turns_on(&setting, "matrix");
    if (!request->is_borrowed)
        parts_note_statements(c, &setting);
    steps block = transform(&job);
    job.parts = parts_match(c, &job.all, &setting, job.degenerate);
    if (request->is_borrowed)
        fit_borrowed_parts(&job, &setting);
    schedule_block(&job, &block);
    scratch_share_regions(c);
    write_source(c);

    c->list->setting = describe_setting(&job, &setting);
    return c->list;
}

/* The schedule's pipeline: statements become steps, steps are fused, and a family takes each in turn. */
#include "compile/compile.h"

#include "emit/emit.h"
#include "schedule/family.h"
#include "schedule/outline.h"
#include "transform/transform.h"

#include <string.h>

typedef struct compilation {
    call *c;
    given_setting setting;
    int parts_used;
    bool degenerate;   /* a size is 0 or 1, which takes structure away: a setting for the full kernel may not apply */
    ir_ranges repeats; /* around the step at hand */
} compilation;

static const given_part *next_part(compilation *job)
{
    if (job->parts_used++ < job->setting.parts.count)
        return &job->setting.parts.items[job->parts_used - 1];
    return &job->setting.overrides;
}

static bool does_nothing(const step *work)
{
    list_each (range, work->ranges)
        if (range->hi->range.max <= range->lo->range.min)
            return true;
    list_each (store, work->stores)
        if (store->array && !store->array->is_empty)
            return false;
    return true;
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

static void schedule_step(compilation *job, step *work)
{
    call *c = job->c;
    for (step *earlier = step_outline_fold(c, work); earlier; earlier = step_outline_fold(c, work))
        schedule_step(job, earlier);
    if (c->request->explanation)
        explain_step(c, work);
    setting_part part = family_schedule(c, work, next_part(job), job->degenerate);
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
    };
    launch_steps *outer = c->steps;
    c->steps = &repeat.body;
    list_push(c->pool, &job->repeats, *range);
    call_explain(c, "line %d repeats, for each %s:", work->line, range->index->name);
    schedule_block(job, &work->body);
    call_explain(c, "end of the repeat on line %d", work->line);
    job->repeats.count--;
    c->steps = outer;
    if (repeat.body.count)
        list_push(c->pool, c->steps, repeat);
}

static void schedule_block(compilation *job, const steps *block)
{
    list_each (work, *block) {
        if ((*work)->kind == IR_REPEAT) {
            schedule_repeat(job, *work);
        } else if (!does_nothing(*work)) {
            step_cut_divided_ranges(job->c, *work);
            step_flatten(job->c, *work, &job->repeats);
            step_unroll_short_axis(job->c, *work);
            schedule_step(job, *work);
        }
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

const launch_list *compile_kernel(arena *pool, const compile_request *request)
{
    call *c = call_create(pool, request);
    compilation job = {.c = c, .setting = setting_parse(pool, request->setting), .degenerate = is_degenerate(request)};
    check_setting(pool, request->kernel, &job.setting);

    steps block = steps_import(c);
    step *group_body = request->kernel->group_text ? block.items[--block.count] : NULL;
    steps_pin_shared_products(c, &block);
    steps_gather_updates(c, &block);
    steps_fuse(c, &block);
    steps_expose_scans(c, &block);
    steps_guard_loops(c, &block);
    steps_find_in_place(c, &block);
    steps_snapshot_targets(c, &block);
    schedule_block(&job, &block);
    if (group_body) {
        call_explain(c, "line %d is written in group IR", group_body->line);
        list_push(pool, &c->list->parts, family_schedule(c, group_body, next_part(&job), job.degenerate));
    }
    if (job.setting.parts.count && job.setting.parts.count != job.parts_used && !job.degenerate)
        arena_fail(pool, OCLK_ERROR_SETTING, "setting: it has %d parts, and kernel %s has %d steps",
                   job.setting.parts.count, request->kernel->name, job.parts_used);

    text source = {.pool = pool};
    if (c->kernels.count)
        emit_program(&source, c->kernels.items, c->kernels.count, request->target);
    c->list->source = text_string(&source);
    text setting = {.pool = pool};
    setting_print(&setting, c->list->parts.items, c->list->parts.count);
    c->list->setting = text_string(&setting);
    return c->list;
}

/* Whether a product in GPU style runs on a matrix instruction, and on which. Its factors must be exact widenings of the
 * instruction's element, and its sum no wider than the instruction's, so precision is never lowered. */
#include "schedule/contract/gpu.h"

/* The narrowest come first, since they are the fastest. */
static const ir_type elements[] = {IR_F16, IR_BF16, IR_I8, IR_F32, IR_F64};

/* The value of type `element` that a factor is a widening of, or NULL. */
static ir_node *narrow_factor(ir_node *value, ir_type element)
{
    while (value->op == IR_CAST && value->type != element && ir_type_bytes(value->type) >= GPU_WORD_BYTES &&
           ir_type_is_float(value->type) == ir_type_is_float(value->args[0]->type) &&
           (ir_type_is_float(value->type) || ir_type_is_signed(value->type)))
        value = value->args[0];
    return value->type == element ? value : NULL;
}

static const gpu_stage *stage_of(const gpu_plan *plan, const ir_node *value)
{
    for (int k = 0; k < plan->form.operands.count; k++)
        if (plan->stages[k].operand->value == value)
            return &plan->stages[k];
    return NULL;
}

static bool has_only_tests(const gpu_plan *plan, const ir_node *condition)
{
    const gpu_stage *stage = stage_of(plan, condition);
    if (stage || condition->op != IR_AND)
        return stage ? stage->is_test : ir_is_true(condition);
    return has_only_tests(plan, condition->args[0]) && has_only_tests(plan, condition->args[1]);
}

static bool is_sum_of_products(const gpu_plan *plan, int part)
{
    const ir_node *term = plan->form.fold.values[part];
    if (term->op == IR_CAST && term->type == IR_I64 && term->args[0]->type == IR_I32)
        term = term->args[0];
    if (step_simple_join(plan->form.fold.op, part) != IR_ADD || term->op != IR_MUL)
        return false;
    const gpu_stage *left = stage_of(plan, term->args[0]), *right = stage_of(plan, term->args[1]);
    return left && right && left->operand->side + right->operand->side == SIDE_COLUMNS + SIDE_ROWS;
}

static bool suits(const gpu_plan *plan, ir_type element)
{
    bool does = true;
    for (int part = 0; part < plan->form.fold.op->count; part++)
        does &= (plan->form.fold.values[part]->type == IR_F64) == (element == IR_F64);
    for (const gpu_stage *stage = plan->stages; stage < plan->stages + plan->form.operands.count; stage++)
        does &= stage->is_test || narrow_factor(stage->value, element);
    return does;
}

const char *gpu_matrix_prepare(gpu_plan *plan, matrix_unit unit)
{
    const contraction *form = &plan->form;
    for (int part = 0; part < form->fold.op->count; part++)
        if (!is_sum_of_products(plan, part) || form->sides[SIDE_PLANES].count)
            return "the fold is not a plain sum of a row's value times a column's";
    if (!has_only_tests(plan, form->fold.condition))
        return "the fold's condition is more than a triangle or a band";
    for (int k = 0; k < COUNT_OF(elements) && !plan->instruction; k++)
        if (suits(plan, elements[k]))
            plan->instruction = matrix_instruction_of(unit, elements[k]);
    if (!plan->instruction)
        return "no instruction takes the types of both factors and of the sum, and precision is never lowered";
    plan->fragments = fragments_of(plan->instruction);
    for (gpu_stage *stage = plan->stages; stage < plan->stages + form->operands.count; stage++)
        if (!stage->is_test)
            stage->value = narrow_factor(stage->value, plan->instruction->element);
    return NULL;
}

matrix_unit gpu_matrix_unit(call *c, const knobs *k)
{
    knobs unrecorded = {.pool = c->pool, .given = k->given};
    matrix_unit named = (matrix_unit)knob_choice(&unrecorded, "unit", matrix_unit_names, UNIT_NONE, UNIT_NONE);
    return named ? named : c->target->matrix_unit ? c->target->matrix_unit : UNIT_AMPERE;
}

void gpu_matrix_record_unit(knobs *k)
{
    knob_choice(k, "unit", matrix_unit_names, UNIT_NONE, UNIT_NONE);
    knob_offer(k, "unit", NULL);
}

bool gpu_matrix_is_default(call *c, const matrix_instruction *instruction)
{
    const ir_target *target = c->target;
    if (instruction->units >> target->matrix_unit & 1 && !target_runs(target, instruction))
        call_explain(c, "  no %s for %s: the driver refused it, or it failed its self-check", instruction->name,
                     ir_type_name(instruction->element));
    return target_runs(target, instruction) && !instruction->waits_for_tuner &&
           target->max_group_size >= fragments_of(instruction).warp;
}

static bool fills_half_a_tile(call *c, const gpu_plan *plan)
{
    return 2 * contraction_extent(c, &plan->form, SIDE_ROWS) >= plan->fragments.extents[MATRIX_LEFT] &&
           2 * contraction_extent(c, &plan->form, SIDE_COLUMNS) >= plan->fragments.extents[MATRIX_RIGHT] &&
           2 * contraction_depth(c, &plan->form) >= plan->fragments.depth;
}

void gpu_matrix_choose(call *c, gpu_plan *plan, knobs *k)
{
    static const char *const names[] = {"off", "rows", "pointer", NULL};
    gpu_plan trial = *plan;
    trial.stages = arena_copy(c->pool, plan->stages, (size_t)plan->form.operands.count, sizeof *plan->stages);
    const char *fault = gpu_matrix_prepare(&trial, gpu_matrix_unit(c, k));
    knobs unrecorded = {.pool = c->pool, .given = k->given};
    bool pays = !fault && gpu_matrix_is_default(c, trial.instruction) && fills_half_a_tile(c, &trial);
    trial.matrix = (tile_matrix)knob_choice(fault ? &unrecorded : k, "matrix", names, MATRIX_OFF,
                                            pays ? MATRIX_BY_ROWS : MATRIX_OFF);
    if (trial.matrix && fault && k->given->family)
        knob_fail(k, "matrix=%s does not apply: %s", names[trial.matrix], fault);
    if (trial.matrix && fault)
        call_explain(c, "  no matrix fragments: %s", fault);
    if (fault)
        return;
    if (!target_runs(c->target, trial.instruction))
        knob_offer(k, "matrix", NULL);
    if (!trial.matrix)
        return;
    gpu_matrix_record_unit(k);
    *plan = trial;
}

const char *gpu_matrix_name(const call *c, const matrix_instruction *instruction)
{
    return target_runs(c->target, instruction) ? instruction->name : "its plain twin";
}

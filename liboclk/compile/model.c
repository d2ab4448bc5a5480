#include "compile/model.h"

#include "base/random.h"
#include "ir/group/walk.h"
#include "ir/value/cost.h"
#include "ir/value/interval.h"

#include <math.h>
#include <string.h>

enum {
    PROBES = 32,
    GROUPS_SEARCHED = 4096, /* for those that have work */
    ROUNDS_PROBED = 3,
    LOADED_TRIPS = 16,
    LAUNCH_CYCLES = 10000,
    FLOAT_LATENCY = 4,
    LINE_BYTES = 64,
    GPU_LANES = 128, /* of a compute unit */
    GPU_LATENCY = 8  /* work-items for each lane that keep it busy */
};

/* Cycles of one instruction, on a core that starts two vector and four scalar ones at a time. */
static const double vector_cycles = 0.5, index_cycles = 0.25, address_cycles = 0.05, load_cycles = 0.25,
                    store_cycles = 1, miss_cycles = 1.5;

/* A node in one probe. */
typedef struct sample {
    int probe, moved_probe;
    bool is_known;
    ir_value value, moved_value; /* of a scalar; the second with one variable a step further */
    double runs;                 /* how often it is computed, which follows from its innermost variable */
} sample;

typedef struct model {
    arena *pool;
    const ir_target *target;
    sample *samples;    /* by node */
    ir_value *operands; /* room for those of one node */
    int probe, moves, turn;
    uint64_t seed;
    double cycles;
    const ir_node *local_id;
} model;

static void bind(model *m, const ir_node *variable, bool is_known, ir_value value, double runs)
{
    m->samples[variable->id] = (sample){.probe = m->probe, .is_known = is_known, .value = value, .runs = runs};
}

static double node_cycles(const model *m, const ir_node *node)
{
    bool fuses = (node->op == IR_ADD || node->op == IR_SUB) && ir_type_is_float(node->type) &&
                 (node->args[0]->op == IR_MUL || node->args[1]->op == IR_MUL);
    /* A driver turns sums of indices into addresses that step with their loops. */
    if (node->op == IR_LINEAR && node->lanes == 1)
        return address_cycles;
    if (fuses || node->op == IR_SPLAT || node->op == IR_PINNED)
        return 0;
    bool is_index = node->lanes == 1 && !ir_type_is_float(node->type);
    return ir_op_cost(node, m->target->vector_bytes) * (is_index ? index_cycles : vector_cycles);
}

/* Evaluates a node if it can, and counts it once in each probe. */
static const sample *visit(model *m, const ir_node *node)
{
    sample *own = &m->samples[node->id];
    if (own->probe == m->probe)
        return own;
    *own = (sample){
        .probe = m->probe, .is_known = node->lanes == 1 && node->op != IR_VAR, .value = node->value, .runs = 1};
    for (int k = 0; k < node->arg_count; k++) {
        const sample *arg = visit(m, node->args[k]);
        own->is_known &= arg->is_known;
        own->runs = fmax(own->runs, arg->runs);
    }
    for (int k = 0; own->is_known && k < node->arg_count; k++)
        m->operands[k] = m->samples[node->args[k]->id].value;
    if (own->is_known && node->arg_count)
        own->value = ir_eval_op(node, m->operands);
    m->cycles += own->runs * node_cycles(m, node);
    return own;
}

static void visit_all(model *m, const ir_nodes *nodes)
{
    list_each (node, *nodes)
        visit(m, *node);
}

/* The value of a known node if `variable` were `step` more. */
static ir_value moved(model *m, const ir_node *node, const ir_node *variable, int64_t step)
{
    sample *own = &m->samples[node->id];
    if (node == variable)
        return (ir_value){.u = own->value.u + (uint64_t)step};
    if (!node->arg_count || !(node->var_mask & variable->var_mask))
        return own->value;
    if (own->moved_probe != m->moves) {
        for (int k = 0; k < node->arg_count; k++)
            moved(m, node->args[k], variable, step);
        for (int k = 0; k < node->arg_count; k++)
            m->operands[k] = moved(m, node->args[k], variable, step);
        own->moved_value = ir_eval_op(node, m->operands);
        own->moved_probe = m->moves;
    }
    return own->moved_value;
}

/* Whether the next trip of the loop, or on a GPU the next work-item, finds its element in another line. */
static bool is_scattered(model *m, const group_access *access, const group_statement *loop)
{
    const ir_node *subscript = access->subscripts[0];
    const ir_node *along = m->target->is_gpu ? m->local_id : loop ? loop->range.index : NULL;
    if (access->buffer->space != GROUP_GLOBAL || !along || along->op != IR_VAR)
        return false;
    const sample *here = &m->samples[subscript->id];
    if (!here->is_known)
        return subscript->lanes == 1;
    m->moves++;
    double elements =
        fabs((double)moved(m, subscript, along, m->target->is_gpu ? 1 : loop->step).i - (double)here->value.i);
    /* An unrolled loop on a CPU has several accesses to share a longer step. */
    return elements * ir_type_bytes(access->buffer->type) > (m->target->is_gpu ? 1 : 8) * LINE_BYTES;
}

static double registers_of(const model *m, const ir_node *value)
{
    int bytes = m->target->vector_bytes ? m->target->vector_bytes : 16;
    return ceil((double)(value->lanes * ir_type_bytes(value->type)) / bytes);
}

static void follow_access(model *m, const group_statement *statement, const group_statement *loop, double runs)
{
    const group_access *access = &statement->access;
    const sample *gate = visit(m, access->gate);
    visit(m, access->subscripts[0]);
    if (statement->kind == GROUP_LOAD)
        bind(m, access->value, false, (ir_value){0}, runs);
    if (gate->is_known && !gate->value.i)
        return;
    if (statement->kind != GROUP_LOAD)
        visit(m, access->value);
    bool by_lane = access->subscripts[0]->lanes > 1;
    double each = statement->kind == GROUP_LOAD ? load_cycles : store_cycles;
    double cycles = by_lane ? access->value->lanes * (each + vector_cycles) : registers_of(m, access->value) * each;
    cycles += access->gate->lanes > 1 ? 2 * vector_cycles : 0;
    if (is_scattered(m, access, loop))
        cycles += miss_cycles * (m->target->is_gpu ? 8 : 1);
    m->cycles += runs * cycles;
}

static void follow_block(model *m, const group_block *block, const group_statement *loop, double runs);

static void follow_loop(model *m, const group_statement *loop, double runs)
{
    const sample *lo = visit(m, loop->range.lo), *hi = visit(m, loop->range.hi);
    bool is_known = lo->is_known && hi->is_known;
    double trips = is_known ? ceil(((double)hi->value.i - (double)lo->value.i) / (double)loop->step) : LOADED_TRIPS;
    if (loop->usual_trips)
        trips = fmin(trips, loop->usual_trips);
    if (trips <= 0)
        return;
    /* Across the probes each loop's trips are sampled evenly, in an order of its own. */
    uint64_t own = m->seed + (uint64_t)loop->range.index->id;
    uint64_t place = ((random_bits(&own) | 1) * (uint64_t)m->turn + random_bits(&own)) % PROBES;
    uint64_t trip = (uint64_t)(trips * ((double)place + 0.5) / PROBES);
    bind(m, loop->range.index, lo->is_known, (ir_value){.u = lo->value.u + trip * (uint64_t)loop->step}, runs * trips);
    double registers = 0, latency = 0;
    for (int k = 0; k < loop->states.count; k++) {
        const ir_node *state = loop->states.items[k];
        const sample *initial = visit(m, loop->initial.items[k]);
        bind(m, state, initial->is_known && state->type == IR_INDEX, initial->value, runs * trips);
        registers += state->type == IR_INDEX ? 0 : registers_of(m, state);
        latency = ir_type_is_float(state->type) && !m->target->is_gpu ? FLOAT_LATENCY : latency;
    }
    double before = m->cycles;
    follow_block(m, &loop->body, loop, runs * trips);
    double spills = fmax(registers - (m->target->registers - 2), 0) * (load_cycles + store_cycles);
    m->cycles = fmax(m->cycles + runs * trips * (2 * index_cycles + spills), before + runs * trips * latency);
}

static void follow_if(model *m, const group_statement *branch, const group_statement *loop, double runs)
{
    const sample *condition = visit(m, branch->condition);
    /* With a condition on data, one arm is as likely as the other. */
    bool holds = condition->is_known ? condition->value.i : m->turn % 2;
    const group_block *arm = holds ? &branch->body : &branch->otherwise;
    follow_block(m, arm, loop, runs);
    for (int k = 0; k < arm->yields.count; k++) {
        const sample *yielded = visit(m, arm->yields.items[k]);
        bind(m, branch->results.items[k], yielded->is_known, yielded->value, runs);
    }
}

static void follow_block(model *m, const group_block *block, const group_statement *loop, double runs)
{
    enum { OTHER_CYCLES = 8 };
    list_each (each, block->statements) {
        const group_statement *statement = *each;
        list_each (result, statement->results)
            bind(m, *result, false, (ir_value){0}, runs);
        if (statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE)
            follow_access(m, statement, loop, runs);
        else if (statement->kind == GROUP_LOOP)
            follow_loop(m, statement, runs);
        else if (statement->kind == GROUP_IF)
            follow_if(m, statement, loop, runs);
        else
            m->cycles += runs * (statement->kind == GROUP_PREFETCH ? load_cycles : OTHER_CYCLES);
    }
    visit_all(m, &block->yields);
}

static void begin_probe(model *m, const group_kernel *kernel, const ir_value *scalars, int64_t group, int64_t item)
{
    m->probe++;
    for (int k = 0; k < kernel->parameters.count; k++)
        bind(m, kernel->parameters.items[k], true, scalars[k], 1);
    if (kernel->group_id->op == IR_VAR)
        bind(m, kernel->group_id, true, (ir_value){.i = group}, 1);
    if (kernel->local_id->op == IR_VAR)
        bind(m, kernel->local_id, true, (ir_value){.i = item}, 1);
}

typedef LIST(int64_t) group_numbers;

/* A launch may be padded with groups that fail a test around the whole kernel. Returns how many have work. */
static double find_busy_groups(model *m, const group_kernel *kernel, const ir_value *scalars, int64_t groups,
                               group_numbers *busy)
{
    const group_statement *last =
        kernel->body.statements.count ? kernel->body.statements.items[kernel->body.statements.count - 1] : NULL;
    bool is_padded = last && last->kind == GROUP_IF && !last->otherwise.statements.count && kernel->group_size == 1;
    int64_t searched = int_min(groups, is_padded ? GROUPS_SEARCHED : PROBES);
    for (int64_t k = 0; k < searched; k++) {
        /* Consecutive residues, since padding has a period. */
        int64_t group = k * (groups / searched) / searched * searched + k;
        group = is_padded ? int_min(group, groups - 1) : k * (groups / searched) + k * (groups % searched) / searched;
        begin_probe(m, kernel, scalars, group, 0);
        const sample *test = is_padded ? visit(m, last->condition) : NULL;
        if (!test || !test->is_known || test->value.i)
            list_push(m->pool, busy, group);
    }
    return (double)groups * busy->count / (double)searched;
}

static double launch_cycles(model *m, const launch_step *step, const group_kernel *kernel, const ir_value *slots)
{
    int64_t groups = ir_formula_run(step->groups, slots).i;
    if (groups <= 0)
        return 0;
    ir_value *scalars = arena_array(m->pool, ir_value, step->scalars.count);
    for (int k = 0; k < step->scalars.count; k++)
        scalars[k] = ir_formula_run(step->scalars.items[k].value, slots);
    group_numbers busy = {0};
    double tasks = find_busy_groups(m, kernel, scalars, groups, &busy);
    m->local_id = kernel->local_id;
    m->cycles = 0;
    for (m->turn = 0; m->turn < PROBES && busy.count; m->turn++) {
        begin_probe(m, kernel, scalars, busy.items[(int64_t)m->turn * busy.count / PROBES],
                    (int64_t)m->turn * 13 % PROBES * kernel->group_size / PROBES);
        follow_block(m, &kernel->body, NULL, 1);
    }
    double each = m->cycles / PROBES, waves = ceil(tasks / m->target->compute_units);
    double items = waves * kernel->group_size;
    return LAUNCH_CYCLES + each * (m->target->is_gpu ? fmax(items / GPU_LANES, GPU_LATENCY) : items);
}

static double steps_cycles(model *m, const launch_list *list, const launch_steps *steps, ir_value *slots,
                           int rounds_probed)
{
    double cycles = 0;
    list_each (step, *steps) {
        if (!step->is_repeat) {
            cycles += launch_cycles(m, step, list->kernels[step->entry], slots);
            continue;
        }
        int64_t lo = ir_formula_run(step->lo, slots).i;
        double rounds = (double)ir_formula_run(step->hi, slots).i - (double)lo;
        for (int k = 0; k < rounds_probed && rounds > 0; k++) {
            slots[step->index_slot].u = (uint64_t)lo + (uint64_t)(rounds * (k + 0.5) / rounds_probed);
            cycles += steps_cycles(m, list, &step->body, slots, 1) * rounds / rounds_probed;
        }
    }
    return cycles;
}

double model_cycles(arena *pool, const compile_request *request, const launch_list *list, const ir_value *slots)
{
    enum { MOST_OPERANDS = 1 << 12 };
    if (!list->entries.count)
        return 0;
    ir_value *all = arena_array(pool, ir_value, list->slot_count);
    memcpy(all, slots, (size_t)request->kernel->slot_count * sizeof *all);
    int nodes = 0;
    for (int k = 0; k < list->entries.count; k++)
        nodes = list->kernels[k]->graph->node_count > nodes ? list->kernels[k]->graph->node_count : nodes;
    model m = {pool, request->target, arena_array(pool, sample, nodes), arena_array(pool, ir_value, MOST_OPERANDS),
               .seed = 1};
    return steps_cycles(&m, list, &list->steps, all, ROUNDS_PROBED);
}

/* Each address becomes a formula of the work-item and the trips of the loops around it, in one work-group, and is
 * run for the items of sampled warps. */
#include "passes/traffic.h"

#include "ir/group/matrix.h"
#include "ir/group/walk.h"
#include "ir/value/eval.h"
#include "passes/passes.h"
#include "passes/pattern.h"

#include <stdlib.h>

enum {
    WIDEST_ACCESS = 16,
    MOST_SLOTS = 16, /* the item's, then one for each loop */
    MOST_TRIPS_SAMPLED = 64,
    FAR_RARER = 64,
    MOST_UNITS = TRAFFIC_WIDEST_WARP * WIDEST_ACCESS
};

typedef struct model {
    group_kernel *kernel;
    ir_graph *g;
    const group_buffer *buffer;
    int warp_size, samples;
    ir_map meanings; /* of the kernel's variables, over `counters` */
    ir_node *counters[MOST_SLOTS];
    int64_t trips[MOST_SLOTS]; /* the first counts warps */
    int depth;
    buffer_traffic found;
} model;

/* NULL if the node depends on anything but the counters. */
static ir_node *over_counters(model *m, ir_node *node)
{
    node = ir_substitute(m->g, node, &m->meanings);
    ir_nodes order = {0};
    ir_collect(node, &(ir_map){.pool = m->g->pool}, &order);
    list_each (leaf, order) {
        int slot = (*leaf)->slot;
        if ((*leaf)->op == IR_VAR && (slot < 0 || slot >= m->depth || m->counters[slot] != *leaf))
            return NULL;
    }
    return node;
}

static int compare_units(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t unit_of(int64_t address, int unit)
{
    return address / unit - (address % unit < 0);
}

/* The different units of memory that some accesses touch, in order. */
static int touched_units(const int64_t *addresses, int count, int bytes, int unit, int64_t *units)
{
    int all = 0, distinct = 0;
    for (int k = 0; k < count; k++)
        for (int64_t at = unit_of(addresses[k], unit); at <= unit_of(addresses[k] + bytes - 1, unit); at++)
            units[all++] = at;
    qsort(units, (size_t)all, sizeof *units, compare_units);
    for (int k = 0; k < all; k++)
        if (k == 0 || units[k] != units[k - 1])
            units[distinct++] = units[k];
    return distinct;
}

static int note_phase(const model *m, traffic *to, const int64_t *addresses, int count, int bytes)
{
    int64_t words[MOST_UNITS];
    int distinct = touched_units(addresses, count, bytes, TRAFFIC_WORD_BYTES, words);
    int asked[TRAFFIC_BANKS] = {0}, degree = 0;
    for (int k = 0; k < distinct; k++) {
        int of_bank = ++asked[(uint64_t)words[k] % TRAFFIC_BANKS];
        degree = of_bank > degree ? of_bank : degree;
    }
    if (degree > to->degree) {
        to->degree = degree;
        to->words.items = arena_copy(m->g->pool, words, (size_t)distinct, sizeof *words);
        to->words.count = to->words.capacity = distinct;
    }
    return degree;
}

static void note_sectors(traffic *to, const int64_t *addresses, int count, int bytes)
{
    int64_t units[MOST_UNITS];
    int sectors = touched_units(addresses, count, bytes, TRAFFIC_SECTOR_BYTES, units);
    int least = (touched_units(addresses, count, bytes, 1, units) + TRAFFIC_SECTOR_BYTES - 1) / TRAFFIC_SECTOR_BYTES;
    int waste = sectors * to->least_sectors - to->sectors * least;
    if (waste > 0 || (waste == 0 && sectors > to->sectors)) {
        to->sectors = sectors;
        to->least_sectors = least;
    }
}

/* One instruction: a scalar, or up to 16 consecutive bytes. */
typedef struct instruction {
    const ir_formula *element, *gate;
    int bytes;
    traffic *to;
} instruction;

/* Returns the passes that it takes. slots[0] comes as the warp's number. */
static int run_warp(const model *m, const instruction *one, ir_value *slots)
{
    bool local = m->buffer->space == GROUP_LOCAL;
    int64_t first = slots[0].i * m->warp_size, addresses[TRAFFIC_WIDEST_WARP];
    int in_phase = !local                             ? m->warp_size
                   : one->bytes <= TRAFFIC_WORD_BYTES ? TRAFFIC_BANKS
                                                      : LAYOUT_BANK_BYTES / one->bytes;
    int count = 0, passes = 0;
    for (int lane = 0; lane < m->warp_size; lane++) {
        slots[0].i = first + lane;
        if (slots[0].i < m->kernel->group_size && ir_formula_run(one->gate, slots).i)
            addresses[count++] = ir_formula_run(one->element, slots).i % IR_MAX_EXTENT * ir_type_bytes(m->buffer->type);
        if (count == 0 || ((lane + 1) % in_phase && lane + 1 < m->warp_size))
            continue;
        if (local)
            passes += note_phase(m, one->to, addresses, count, one->bytes);
        else
            note_sectors(one->to, addresses, count, one->bytes);
        one->to->bytes = one->bytes > one->to->bytes ? one->bytes : one->to->bytes;
        count = 0;
    }
    return passes;
}

static void sample(model *m, traffic *to, ir_node *element, ir_node *gate, int bytes)
{
    element = over_counters(m, element);
    gate = over_counters(m, gate);
    to->irregular |= !element;
    if (!element)
        return;
    gate = gate ? gate : ir_bool(m->g, true);
    instruction one = {ir_formula_create(m->g->pool, element), ir_formula_create(m->g->pool, gate), bytes, to};
    int64_t choices[MOST_SLOTS], combinations = 1;
    double times = 1;
    for (int slot = 0; slot < m->depth; slot++) {
        bool matters = combinations < INT32_MAX && m->trips[slot] > 1 && ir_depends(m->g, element, m->counters[slot]);
        choices[slot] = !matters ? 1 : m->trips[slot] < MOST_TRIPS_SAMPLED ? m->trips[slot] : MOST_TRIPS_SAMPLED;
        combinations *= choices[slot];
        times *= slot ? (double)m->trips[slot] : 1;
    }
    if (m->buffer->space == GROUP_GLOBAL && times * FAR_RARER < to->most_times)
        return;
    if (times > to->most_times * FAR_RARER)
        to->sectors = to->least_sectors = 0;
    to->most_times = times > to->most_times ? times : to->most_times;
    int64_t samples = combinations < m->samples ? combinations : m->samples;
    /* An odd stride, so that the samples differ in their warps too. */
    int64_t stride = samples < combinations ? combinations / samples | 1 : 1;
    for (int64_t k = 0; k < samples; k++) {
        ir_value slots[MOST_SLOTS] = {{0}};
        int64_t rest = k * stride;
        for (int slot = 0; slot < m->depth; rest /= choices[slot++])
            slots[slot].i = rest % choices[slot];
        to->passes += run_warp(m, &one, slots) * times / (double)samples;
    }
}

static void add_access(model *m, const group_statement *statement, ir_node *condition)
{
    ir_graph *g = m->g;
    group_access flat = statement->access;
    flat.subscripts[0] = stage_flat_address(g, &flat);
    access_pattern pattern = access_classify(g, &flat);
    int size = ir_type_bytes(m->buffer->type), lanes = flat.value->lanes;
    bool contiguous = pattern.kind == ACCESS_CONTIGUOUS;
    int together = contiguous ? (lanes * size < WIDEST_ACCESS ? lanes : WIDEST_ACCESS / size) : 1;
    /* A GPU splits a vector that may not be aligned. */
    while (together > 1 && !access_is_aligned(m->buffer, pattern.base, together))
        together /= 2;
    for (int lane = 0; lane < lanes; lane += together) {
        ir_node *element = contiguous ? ir_plus(g, pattern.base, lane) : ir_lane(g, flat.subscripts[0], lane);
        ir_node *gate = ir_lane(g, flat.gate, lane);
        sample(m, statement->kind == GROUP_LOAD ? &m->found.loads : &m->found.stores, element,
               over_counters(m, gate) ? ir_and(g, condition, gate) : condition, together * size);
    }
}

static void add_block(model *m, const group_block *block, ir_node *condition);

static void add_loop(model *m, const group_statement *loop, ir_node *condition)
{
    ir_graph *g = m->g;
    if (m->depth == MOST_SLOTS) {
        add_block(m, &loop->body, condition);
        return;
    }
    ir_node *lo = over_counters(m, loop->range.lo), *span = over_counters(m, ir_sub(g, loop->range.hi, loop->range.lo));
    int64_t length = span ? ir_formula_run(ir_formula_create(g->pool, span), (ir_value[MOST_SLOTS]){{0}}).i : 1;
    int slot = m->depth++;
    m->trips[slot] = length > 0 ? (length - 1) / loop->step + 1 : 0;
    m->counters[slot] = ir_in_slot(ir_index_var(g, "trip", (ir_interval){0, MOST_TRIPS_SAMPLED}, 1), slot);
    if (lo)
        ir_map_put(&m->meanings, loop->range.index, ir_add(g, lo, ir_times(g, m->counters[slot], loop->step)));
    add_block(m, &loop->body, condition);
    m->depth--;
}

static void add_branch(model *m, const group_statement *branch, ir_node *condition)
{
    ir_graph *g = m->g;
    bool known = over_counters(m, branch->condition) != NULL;
    add_block(m, &branch->body, known ? ir_and(g, condition, branch->condition) : condition);
    add_block(m, &branch->otherwise, known ? ir_and(g, condition, ir_not(g, branch->condition)) : condition);
}

static void add_block(model *m, const group_block *block, ir_node *condition)
{
    list_each (at, block->statements) {
        const group_statement *statement = *at;
        if (statement->kind == GROUP_LOOP) {
            add_loop(m, statement, condition);
        } else if (statement->kind == GROUP_IF) {
            add_branch(m, statement, condition);
        } else if (statement->kind == GROUP_MATRIX) {
            group_block lowered = {0};
            matrix_lower(group_builder_at(m->kernel, &lowered), statement, true);
            add_block(m, &lowered, condition);
        } else if (statement->access.buffer == m->buffer && statement->kind != GROUP_PREFETCH) {
            add_access(m, statement, condition);
        }
    }
}

buffer_traffic traffic_of(group_kernel *kernel, const group_buffer *buffer, const traffic_options *options)
{
    ir_graph *g = kernel->graph;
    model m = {kernel, g, buffer, options->warp_size, options->samples, {.pool = g->pool}, .depth = 1};
    m.counters[0] = ir_in_slot(ir_index_var(g, "item", (ir_interval){0, kernel->group_size - 1}, 1), 0);
    m.trips[0] = (kernel->group_size + m.warp_size - 1) / m.warp_size;
    if (kernel->local_id->op == IR_VAR)
        ir_map_put(&m.meanings, kernel->local_id, m.counters[0]);
    ir_map_put(&m.meanings, kernel->group_id, ir_index(g, options->group));
    list_each (parameter, kernel->parameters)
        if (options->values && ir_map_get(options->values, *parameter))
            ir_map_put(&m.meanings, *parameter, ir_map_get(options->values, *parameter));
    add_block(&m, &kernel->body, ir_bool(g, true));
    return m.found;
}

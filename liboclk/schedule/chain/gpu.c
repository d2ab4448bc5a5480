/* The sizes of a chain in GPU style. An item has the same queries in both products, so what it knows of a row stays in
 * its registers. Under a matrix instruction four items share a row. On NVIDIA and CDNA those are lanes of one warp, so
 * warps divide the queries and not the keys, as in FlashAttention-2 (Dao, 2023). The key `tile` is queries by keys by
 * depth. */
#include "schedule/contract/gpu.h"
#include "ir/value/interval.h"
#include "lower/long_sum.h"
#include "schedule/chain/chain.h"
#include "target/fitted.h"

#include <string.h>

enum { FEWEST_KEYS = 32, DEPTH_UNIT = 32, DEEPEST_WHOLE = 256, LARGEST_TILE = 1 << 10, MOST_UNROLLED = 32 };
enum { SMALL_SIDE = 16, ROW_SHARERS = 4 };
enum { QUERIES, KEYS, DEPTH };

typedef struct sizes {
    gpu_plan *plans;                       /* for each contraction */
    const matrix_instruction *instruction; /* if set, all the contractions have its lanes */
    fragments f;
    int64_t tile[3], registers[2], width;
} sizes;

typedef struct operands {
    const gpu_plan *plan;
    int first_position;
} operands;

static tile *add_operand(tile_program *p, const chain_contraction *own, int position, bool fills)
{
    const operands *all = own->operands;
    return (fills ? gpu_write_operand : gpu_add_operand)(p, &all->plan->stages[position],
                                                         all->first_position + position, &own->op);
}

static bool has_same_sums(const fragments *a, const fragments *b)
{
    return memcmp(a->sums, b->sums, sizeof a->sums) == 0;
}

static void choose_matrix(call *c, const chain_plan *plan, sizes *s, knobs *k)
{
    static const char *const names[] = {"off", "rows", "pointer", NULL};
    gpu_plan *trials = arena_copy(c->pool, s->plans, (size_t)plan->contractions.count, sizeof *trials);
    const gpu_plan *first = NULL;
    bool is_default = true, is_native = true;
    for (int number = 0; number < plan->contractions.count; number++) {
        gpu_plan *trial = &trials[number];
        gpu_stages_create(c, trial);
        /* A sum in i64 could overflow the instruction's 32 bits, and a block of keys may be too short a step for i8. */
        if (gpu_matrix_prepare(trial, gpu_matrix_unit(c, k)) || trial->form.fold.op->left[0]->type == IR_I64 ||
            (number >= plan->form.products.count && trial->instruction->element == IR_I8) ||
            trial->fragments.warp > c->target->max_group_size ||
            (first && !has_same_sums(&first->fragments, &trial->fragments)))
            continue;
        trial->matrix = MATRIX_BY_ROWS;
        first = first ? first : trial;
        is_default &= gpu_matrix_is_default(c, trial->instruction);
        is_native &= target_runs(c->target, trial->instruction);
    }
    if (!first)
        return;
    bool is_on = knob_choice(k, "matrix", names, MATRIX_OFF, is_default);
    knob_offer(k, "matrix", NULL);
    if (is_native)
        knob_offer(k, "matrix", names[!is_on]);
    if (!is_on)
        return;
    gpu_matrix_record_unit(k);
    s->instruction = first->instruction;
    s->f = first->fragments;
    for (int number = 0; number < plan->contractions.count; number++)
        if (trials[number].matrix)
            s->plans[number] = trials[number];
}

/* Rounds the sizes to what the lanes allow, and gives them to each contraction. */
static void share_sizes(call *c, chain_plan *plan, const sizes *s)
{
    const fragments *f = s->instruction ? &s->f : NULL;
    int64_t rows = round_up(s->registers[QUERIES], f ? f->own[MATRIX_LEFT] : 1);
    plan->queries = round_up(s->tile[QUERIES], rows * (f ? f->items[MATRIX_LEFT] : 1));
    int64_t columns = f ? ROW_SHARERS * f->own[MATRIX_RIGHT] : 0;
    /* Any instruction that may fold the keys takes at most SMALL_SIDE of them at a time. */
    plan->keys = round_up(s->tile[KEYS], f ? int_max(columns, SMALL_SIDE) : s->registers[KEYS]);
    int64_t across = f ? ROW_SHARERS : plan->keys / s->registers[KEYS];
    int most = (int)clamp((c->target->vector_bytes ? c->target->vector_bytes : GPU_VECTOR_BYTES) / GPU_WORD_BYTES, 1,
                          IR_MAX_LANES);
    int lanes = f ? f->lanes : (int)int_gcd(s->registers[KEYS], most);
    plan->width = round_up(s->width, f ? columns : across);
    plan->items = (int)int_min(plan->queries / rows * across, INT32_MAX);
    for (int number = 0; number < plan->contractions.count; number++) {
        chain_contraction *own = &plan->contractions.items[number];
        gpu_plan *each = &s->plans[number];
        bool is_first = number < plan->form.products.count;
        int64_t whole = is_first ? chain_capacity(c, &own->form->fold.ranges, DEPTH_UNIT, s->tile[DEPTH]) : 0;
        own->is_whole = whole > 0;
        own->depth = !is_first ? plan->keys
                     : whole   ? whole
                               : round_up(s->tile[DEPTH], each->matrix ? each->fragments.depth : 1);
        each->depth = own->depth;
        each->tile[SIDE_ROWS] = plan->queries;
        each->tile[SIDE_COLUMNS] = is_first ? plan->keys : plan->width;
        each->registers[SIDE_ROWS] = rows;
        each->registers[SIDE_COLUMNS] = each->tile[SIDE_COLUMNS] / across;
        each->tile[SIDE_PLANES] = each->registers[SIDE_PLANES] = each->slices = each->buffers = 1;
        each->lanes = (int)int_gcd(each->registers[SIDE_COLUMNS], lanes);
    }
}

static bool fits(call *c, const chain_plan *plan, const sizes *s)
{
    enum { EXCHANGE_BYTES = 16 }; /* of a vector of rows */
    int64_t local = 0, private = 0;
    for (int number = 0; number < plan->contractions.count; number++) {
        const gpu_plan *each = &s->plans[number];
        local += gpu_stages_most_bytes(each) * (number < plan->form.products.count ? plan->form.passes : 1);
        for (const gpu_stage *stage = each->stages; stage < each->stages + each->form.operands.count; stage++)
            if (stage->operand->side == SIDE_COLUMNS)
                local += (plan->buffers - 1) * gpu_stage_most_bytes(each, stage) * plan->form.passes;
        for (int part = 0; part < each->form.fold.op->count; part++)
        private += 2 * plan->queries * each->tile[SIDE_COLUMNS] * ir_type_bytes(each->form.fold.op->left[part]->type);
    }
    list_each (own, plan->form.folds)
        for (int part = 0; !(*own)->is_wide && !c->target->has_ampere_ptx && part < (*own)->elements.count; part++)
            local += (int64_t)plan->items * EXCHANGE_BYTES * ir_type_bytes((*own)->elements.items[part]->type) /
                     GPU_WORD_BYTES;
    return local <= c->target->local_bytes && private <= c->target->private_bytes &&
           plan->items <= c->target->max_group_size;
}

/* Items enough to hide each other's waits, and to keep the width in their registers beside a block's. */
static void prefer_registers(call *c, sizes *s)
{
    enum { USUAL_REGISTERS = 4, FEWEST_ITEMS = 64 };
    s->registers[QUERIES] =
        s->instruction ? s->f.own[MATRIX_LEFT] : clamp(s->tile[QUERIES] / SMALL_SIDE, 1, USUAL_REGISTERS);
    int64_t down = s->tile[QUERIES] / s->registers[QUERIES];
    int64_t across = int_max(int_max(s->tile[KEYS] / USUAL_REGISTERS, FEWEST_ITEMS / int_max(down, 1)),
                             s->width * s->registers[QUERIES] * 8 / int_max(c->target->registers, 128));
    across = power_of_two_from((double)across, int_min(s->tile[KEYS], c->target->max_group_size / int_max(down, 1)));
    s->registers[KEYS] = int_max(s->tile[KEYS] / across, 1);
}

/* The keys go first, then the queries' stage stops holding the whole depth, and then everything shrinks in turn. */
static bool shrink(sizes *s)
{
    int64_t least = s->instruction ? SMALL_SIDE : 1;
    int64_t *const order[] = {&s->tile[KEYS], &s->tile[DEPTH],   &s->tile[QUERIES], &s->tile[KEYS], &s->tile[DEPTH],
                              &s->width,      &s->tile[QUERIES], &s->tile[KEYS],    &s->width};
    const int64_t floors[] = {FEWEST_KEYS,    DEPTH_UNIT, SMALL_SIDE, SMALL_SIDE, SMALL_SIDE / 2,
                              GPU_CHAIN_SIDE, least,      least,      1};
    for (int k = 0; k < COUNT_OF(order); k++) {
        if (*order[k] > floors[k]) {
            *order[k] /= 2;
            return true;
        }
    }
    return false;
}

static void choose_sizes(call *c, chain_plan *plan, sizes *s, knobs *k)
{
    const chain *form = &plan->form;
    int64_t most = chain_most_width(c, form);
    s->width = form->width.count ? chain_capacity(c, &form->width, int_min(SMALL_SIDE, most), most) : 1;
    s->width = s->width ? s->width : most;
    int64_t queries = s->instruction || s->width * 2 <= most ? GPU_CHAIN_SIDE : GPU_CHAIN_SIDE / 2;
    bool has_few_registers = c->target->is_gpu && c->target->registers < GPU_MANY_REGISTERS;
    queries /= has_few_registers ? 2 : 1;
    int64_t keys = s->instruction && has_few_registers ? FEWEST_KEYS : GPU_CHAIN_SIDE;
    s->tile[QUERIES] = power_of_two_from(call_estimate_points(c, &form->query, 1), queries);
    s->tile[KEYS] = power_of_two_from(call_estimate_points(c, &form->key, 1), keys);
    s->tile[DEPTH] = DEEPEST_WHOLE;
    if (s->instruction && s->width > 2 * GPU_CHAIN_SIDE)
        s->width = 2 * GPU_CHAIN_SIDE;
    do {
        prefer_registers(c, s);
        share_sizes(c, plan, s);
    } while (!fits(c, plan, s) && shrink(s));
    knob_shape(k, "tile", 3, (int64_t[]){32, 32, 8}, s->tile, LARGEST_TILE);
    prefer_registers(c, s);
    knob_shape(k, "reg", 2, (int64_t[]){4, 4}, s->registers, GPU_MOST_ACCUMULATORS);
    share_sizes(c, plan, s);
    for (int number = 0; number < plan->contractions.count; number++)
        gpu_size_check(c, &s->plans[number], k);
}

void chain_gpu_plan(call *c, chain_plan *plan, knobs *k)
{
    enum { USUAL_UNROLL = 4 };
    const chain *form = &plan->form;
    sizes s = {.plans = arena_array(c->pool, gpu_plan, plan->contractions.count)};
    for (int number = 0; number < plan->contractions.count; number++) {
        s.plans[number].form = *plan->contractions.items[number].form;
        gpu_stages_create(c, &s.plans[number]);
    }
    choose_matrix(c, plan, &s, k);
    plan->buffers = gpu_knob_buffers(k, 1);
    plan->is_async = gpu_knob_async(c, k, plan->buffers);
    choose_sizes(c, plan, &s, k);
    int64_t unroll = knob_number(k, "unroll", 1, c->target->is_gpu ? USUAL_UNROLL : 1, (ir_interval){1, MOST_UNROLLED});
    for (int number = 0, position = 0; number < plan->contractions.count; number++) {
        chain_contraction *own = &plan->contractions.items[number];
        gpu_plan *each = &s.plans[number];
        for (int at = 0; number >= form->products.count && at < each->form.operands.count; at++)
            each->stages[at].is_mapped = each->stages[at].operand->side == SIDE_ROWS;
        each->unroll = (int)int_gcd(unroll, each->depth / (each->matrix ? each->fragments.depth : 1));
        each->aligned = plan->aligned;
        gpu_stages_shape(c, each, k, position);
        plan->aligned = each->aligned;
        own->op = (tile_op){.spread = gpu_plan_spread(each), .matrix = each->matrix};
        own->op.spread.instruction = each->matrix ? each->instruction : s.instruction;
        own->op.spread.runs[SIDE_ROWS] = s.instruction ? 1 : plan->contractions.items[0].op.spread.runs[SIDE_ROWS];
        own->operands = arena_copy(c->pool, &(operands){each, position}, 1, sizeof(operands));
        position += each->form.operands.count;
    }
    plan->spread = plan->contractions.items[0].op.spread;
    plan->add_operand = add_operand;
    plan->longest_sum = c->target->is_gpu ? GPU_LONGEST_SUM : plan->keys * int_max(SUM_BLOCK - plan->keys, 1);
}

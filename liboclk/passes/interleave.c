/* Interleaved elements, such as the coordinates of points or the parts of complex numbers, are moved as whole vectors.
 * Accesses that have one constant stride, and that leave no gap between them, become contiguous ones and shuffles:
 *
 *     x = load p[2 * step];  y = load p[2 * step + 1]
 *     a = load p[step];  b = load p[4 + step];  x = shuffle(a, b, 0, 2, 4, 6);  y = shuffle(a, b, 1, 3, 5, 7)
 *
 * An even stride is halved by taking even and odd elements. An odd one puts each element of a field in a different lane
 * of its vector, so blends gather the field and one permutation orders it. */
#include "ir/group/walk.h"
#include "passes/passes.h"
#include "passes/pattern.h"

enum { LARGEST_STRIDE = 16, FURTHEST_APART = 512 };

typedef struct interleaving {
    ir_graph *g;
    const ir_target *target;
    group_builder *b;
    ir_map values; /* what stands for each load that was replaced */
} interleaving;

/* Accesses whose first lanes are consecutive elements. */
typedef struct fields {
    int count;
    int positions[LARGEST_STRIDE]; /* in their block */
    ir_node *base;
} fields;

static ir_node *every_other(ir_graph *g, ir_node *a, ir_node *b, int first, int lanes)
{
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = 2 * lane + first;
    return ir_shuffle(g, a, b, picks, lanes);
}

static ir_node *alternating(ir_graph *g, ir_node *a, ir_node *b, int half, int lanes)
{
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = (half * lanes + lane) / 2 + lane % 2 * lanes;
    return ir_shuffle(g, a, b, picks, lanes);
}

/* Takes each lane from the same lane of the vector that `sources` names for it. */
static ir_node *blend(ir_graph *g, ir_node *const *vectors, int count, const int *sources, int lanes)
{
    ir_node *result = vectors[sources[0]];
    for (int k = 0; k < count; k++) {
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = lane + (sources[lane] == k && k != sources[0] ? lanes : 0);
        result = ir_shuffle(g, result, vectors[k], picks, lanes);
    }
    return result;
}

/* From `count` consecutive vectors to their fields, which go to every `spacing`-th place of `out`. */
static void take_apart(ir_graph *g, ir_node *const *vectors, int count, int lanes, ir_node **out, int spacing)
{
    for (int first = 0; count % 2 == 0 && first < 2; first++) {
        ir_node *half[LARGEST_STRIDE] = {NULL};
        for (int k = 0; k < count / 2; k++)
            half[k] = every_other(g, vectors[2 * k], vectors[2 * k + 1], first, lanes);
        take_apart(g, half, count / 2, lanes, out + first * spacing, 2 * spacing);
    }
    for (int field = 0; count % 2 && field < count; field++) {
        int sources[IR_MAX_LANES] = {0};
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            picks[lane] = (count * lane + field) % lanes;
            sources[picks[lane]] = (count * lane + field) / lanes;
        }
        out[field * spacing] = ir_shuffle(g, blend(g, vectors, count, sources, lanes), NULL, picks, lanes);
    }
}

/* The reverse. */
static void put_together(ir_graph *g, ir_node *const *in, int spacing, int count, int lanes, ir_node **vectors)
{
    ir_node *parts[2][LARGEST_STRIDE] = {{NULL}};
    if (count % 2 == 0) {
        for (int first = 0; first < 2; first++)
            put_together(g, in + first * spacing, 2 * spacing, count / 2, lanes, parts[first]);
        for (int k = 0; k < count; k++)
            vectors[k] = alternating(g, parts[0][k / 2], parts[1][k / 2], k % 2, lanes);
        return;
    }
    for (int field = 0; field < count; field++) {
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            picks[(count * lane + field) % lanes] = lane;
        parts[0][field] = ir_shuffle(g, in[field * spacing], NULL, picks, lanes);
    }
    for (int k = 0; k < count; k++) {
        int sources[IR_MAX_LANES] = {0};
        for (int lane = 0; lane < lanes; lane++)
            sources[lane] = (k * lanes + lane) % count;
        vectors[k] = blend(g, parts[0], count, sources, lanes);
    }
}

static bool is_access(const group_statement *statement)
{
    return statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE;
}

/* The stride of an access that could be a field, or 0. */
static int stride_of(const interleaving *in, const group_statement *statement, ir_node **base)
{
    const group_access *access = &statement->access;
    if (!is_access(statement) || access->value->lanes < 2 || ir_unsplat(access->gate)->lanes != 1 ||
        access->buffer->is_volatile || access->buffer->rank != 1)
        return 0;
    access_pattern p = access_classify(in->g, access);
    *base = p.base;
    bool fits = p.kind == ACCESS_STRIDED && p.stride->op == IR_CONST && p.stride->value.u <= LARGEST_STRIDE;
    return fits ? (int)p.stride->value.i : 0;
}

/* Finds the other fields of the access at `first`, among those that follow it with nothing in their way. Loads move up
 * to the first of them, and stores down to the last. */
static bool find_fields(const interleaving *in, const group_block *block, int first, fields *found)
{
    const group_statement *model = block->statements.items[first];
    int stride = stride_of(in, model, &found->base), near[2 * LARGEST_STRIDE], *place = near + LARGEST_STRIDE;
    if (!stride)
        return false;
    for (int k = 0; k < COUNT_OF(near); k++)
        near[k] = -1;
    for (int at = first; at < block->statements.count && at < first + FURTHEST_APART; at++) {
        const group_statement *other = block->statements.items[at];
        if (other && !is_access(other) && other->kind != GROUP_PREFETCH)
            return false;
        if (!other || other->access.buffer != model->access.buffer)
            continue;
        ir_node *base = NULL;
        bool is_alike = other->kind == model->kind && other->access.gate == model->access.gate &&
                        other->access.value->lanes == model->access.value->lanes &&
                        stride_of(in, other, &base) == stride;
        const ir_node *apart = is_alike ? ir_sub(in->g, base, found->base) : NULL;
        if (apart && apart->op == IR_CONST && apart->value.i > -stride && apart->value.i < stride &&
            place[apart->value.i] < 0)
            place[apart->value.i] = at;
        else if (other->kind == GROUP_STORE || model->kind == GROUP_STORE)
            return false;
        int lowest = 0;
        while (place[lowest - 1] >= 0)
            lowest--;
        for (found->count = 0; found->count < stride && place[lowest + found->count] >= 0; found->count++)
            found->positions[found->count] = place[lowest + found->count];
        if (found->count == stride) {
            found->base = ir_plus(in->g, found->base, lowest);
            return true;
        }
    }
    return false;
}

static ir_node *lanes_from(ir_graph *g, const fields *found, int first, int lanes)
{
    return ir_add(g, ir_plus(g, found->base, first), ir_step(g, IR_INDEX, lanes));
}

/* Narrow elements come in wider vectors, since a register holds more of them. */
static void load_fields(interleaving *in, const group_block *block, const fields *found)
{
    const group_access *model = &block->statements.items[found->positions[0]]->access;
    int lanes = model->value->lanes, together = 1;
    while (found->count % (2 * together) == 0 && 2 * together * lanes <= IR_MAX_LANES &&
           2 * together * lanes * ir_type_bytes(model->buffer->type) <= in->target->vector_bytes)
        together *= 2;
    ir_node *vectors[LARGEST_STRIDE] = {NULL}, *values[LARGEST_STRIDE] = {NULL}, *wide = NULL;
    for (int k = 0; k < found->count; k++) {
        ir_node *at = lanes_from(in->g, found, k * lanes, together * lanes);
        wide = k % together ? wide : group_load(in->b, model->buffer, &at, ir_unsplat(model->gate));
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = k % together * lanes + lane;
        vectors[k] = ir_shuffle(in->g, wide, NULL, picks, lanes);
    }
    take_apart(in->g, vectors, found->count, lanes, values, 1);
    for (int k = 0; k < found->count; k++) {
        ir_map_put(&in->values, block->statements.items[found->positions[k]]->access.value, values[k]);
        block->statements.items[found->positions[k]] = NULL;
    }
}

/* The vectors are stored where the last field was. `followers` has a block for each position. */
static void store_fields(interleaving *in, const group_block *block, const fields *found, group_block *followers)
{
    ir_node *values[LARGEST_STRIDE] = {NULL}, *vectors[LARGEST_STRIDE] = {NULL};
    group_access model = block->statements.items[found->positions[0]]->access;
    int last = 0, lanes = model.value->lanes;
    for (int k = 0; k < found->count; k++) {
        values[k] = block->statements.items[found->positions[k]]->access.value;
        block->statements.items[found->positions[k]] = NULL;
        last = found->positions[k] > last ? found->positions[k] : last;
    }
    put_together(in->g, values, 1, found->count, lanes, vectors);
    group_enter(in->b, &followers[last]);
    for (int k = 0; k < found->count; k++)
        group_store(in->b, model.buffer, (ir_node *[]){lanes_from(in->g, found, k * lanes, lanes)}, model.gate,
                    vectors[k]);
    group_leave(in->b);
}

static void interleave_block(interleaving *in, group_block *block)
{
    group_block old = *block, *later = arena_array(in->g->pool, group_block, old.statements.count);
    *block = (group_block){.yields = old.yields};
    group_enter(in->b, block);
    for (int at = 0; at < old.statements.count; at++) {
        group_statement *statement = old.statements.items[at];
        fields found;
        if (statement && find_fields(in, &old, at, &found)) {
            if (statement->kind == GROUP_LOAD)
                load_fields(in, &old, &found);
            else
                store_fields(in, &old, &found, later);
        } else if (statement) {
            interleave_block(in, &statement->body);
            interleave_block(in, &statement->otherwise);
            group_append(in->b, statement);
        }
        list_each (store, later[at].statements)
            group_append(in->b, *store);
    }
    group_leave(in->b);
}

void pass_interleave(group_kernel *kernel, const pass_options *options)
{
    ir_graph *g = kernel->graph;
    if (!options->target->vector_bytes)
        return;
    interleaving in = {g, options->target, group_builder_at(kernel, &kernel->body), {.pool = g->pool}};
    interleave_block(&in, &kernel->body);
    if (in.values.count)
        group_substitute(g, &kernel->body, &in.values);
}

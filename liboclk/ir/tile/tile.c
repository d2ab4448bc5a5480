/* Writing tile programs, and the questions that their lowerings share. */
#include "ir/tile/tile.h"

tile_program *tile_begin(call *c, const char *name, step *work, int items)
{
    tile_program *p = arena_new(c->pool, tile_program);
    *p = (tile_program){.c = c, .name = name, .work = work, .items = items, .standing = {.pool = c->pool}};
    return p;
}

tile_span *tile_add_span(tile_program *p, span_source source, ir_ranges ranges, int64_t size)
{
    tile_span *span = arena_new(p->c->pool, tile_span);
    *span = (tile_span){.number = p->spans.count, .source = source, .ranges = ranges, .size = size, .unit = 1};
    list_push(p->c->pool, &p->spans, span);
    return span;
}

tile_span *tile_add_grid(tile_program *p, ir_ranges ranges, int64_t size)
{
    ir_graph *g = p->c->graph;
    tile_span *span = tile_add_span(p, SPAN_GRID, ranges, size);
    span->pieces = ir_ceildiv(g, ranges_points(g, ranges.items, ranges.count), ir_index(g, size));
    list_push(p->c->pool, &p->grid, span);
    return span;
}

static void stand_for_parts(tile_program *p, tile *written)
{
    list_each (part, written->parts)
        ir_map_put(&p->standing, *part, written);
}

tile *tile_add(tile_program *p, tile model, ir_node *node)
{
    call *c = p->c;
    tile *added = arena_copy(c->pool, &model, 1, sizeof model);
    added->number = p->all.count;
    bool is_fold = node && node->op == IR_FOLD;
    for (int k = 0; node && k < (is_fold ? ((const ir_operator *)node->ref)->count : 1); k++)
        list_push(c->pool, &added->parts, is_fold ? ir_part(c->graph, node, k) : node);
    if (!added->held)
        added->held = added->parts.items[0];
    list_push(c->pool, &p->all, added);
    if (added->place == TILE_GLOBAL)
        stand_for_parts(p, added);
    return added;
}

ir_node *tile_element(call *c, const char *name, ir_type type, const ir_ranges *ranges)
{
    step_array *array = arena_new(c->pool, step_array);
    *array = (step_array){.name = name, .type = type, .rank = ranges->count, .parameter = -1};
    ir_node **indices = arena_array(c->pool, ir_node *, ranges->count);
    for (int k = 0; k < ranges->count; k++)
        indices[k] = ranges->items[k].index;
    return ir_opaque(c->graph, IR_READ, type, array, 0, indices, ranges->count);
}

ir_nodes tile_op_roots(call *c, const tile_op *op)
{
    ir_nodes roots = op->kind == TILE_STORE ? step_roots(c, op->work) : (ir_nodes){0};
    if (op->kind == TILE_FILL)
        list_push(c->pool, &roots, op->result->held);
    list_each (value, op->values)
        list_push(c->pool, &roots, *value);
    if (op->fold.op)
        list_push(c->pool, &roots, op->fold.condition);
    for (int k = 0; op->fold.op && k < op->fold.op->count; k++)
        list_push(c->pool, &roots, op->fold.values[k]);
    if (op->scale)
        list_push(c->pool, &roots, op->scale);
    return roots;
}

static void add_once(call *c, tiles *list, tile *wanted)
{
    list_each (known, *list)
        if (*known == wanted)
            return;
    list_push(c->pool, list, wanted);
}

static bool is_over(const tile_op *op, const tile_span *span)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        if (tile_span_is_within(op->sides[side], span))
            return true;
    return tile_span_is_within(op->depth, span);
}

bool tile_op_covers(const tile_op *op, const tile *own)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        if (own->spans[side] && !is_over(op, own->spans[side]))
            return false;
    return true;
}

/* Only a contraction has operands in global memory; anything else just computes them. */
static void find_inputs(tile_program *p, tile_op *op, const ir_node *node, ir_map *seen)
{
    if (ir_map_get(seen, node))
        return;
    ir_map_put(seen, node, op);
    tile *known = ir_map_get(&p->standing, node);
    /* A stage may have taken an element's place with copies of it. Outside its spans, the element's own tile serves. */
    for (int k = 0; node->op == IR_READ && !(known && tile_op_covers(op, known)) && k < p->all.count; k++)
        known = nodes_contain(&p->all.items[k]->parts, node) ? p->all.items[k] : known;
    if (known && tile_op_covers(op, known) && (known->place != TILE_GLOBAL || op->kind == TILE_CONTRACT)) {
        add_once(p->c, &op->inputs, known);
        return;
    }
    for (int k = 0; k < node->arg_count; k++)
        find_inputs(p, op, node->args[k], seen);
}

tile_op *tile_append(tile_program *p, tile_op model)
{
    call *c = p->c;
    tile_op *op = arena_copy(c->pool, &model, 1, sizeof model);
    for (int side = 0; side < SIDE_COUNT && op->result; side++)
        op->sides[side] = op->sides[side] ? op->sides[side] : op->result->spans[side];
    ir_nodes roots = op->kind == TILE_FILL ? (ir_nodes){0} : tile_op_roots(c, op);
    ir_map seen = {.pool = c->pool};
    list_each (root, roots)
        find_inputs(p, op, *root, &seen);
    if (op->result)
        stand_for_parts(p, op->result);
    list_push(c->pool, p->open.count ? &p->open.items[p->open.count - 1]->body : &p->body, op);
    return op;
}

void tile_keep(tile_program *p, tile_op *reduction, tile *kept)
{
    find_inputs(p, reduction, kept->held, &(ir_map){.pool = p->c->pool});
    list_push(p->c->pool, &reduction->kept, kept);
    stand_for_parts(p, kept);
}

tile_op *tile_open_loop(tile_program *p, tile_op model)
{
    model.kind = TILE_LOOP;
    tile_op *loop = tile_append(p, model);
    list_push(p->c->pool, &p->open, loop);
    return loop;
}

static bool writes(const tile_block *block, const tile *wanted)
{
    list_each (op, *block)
        if ((*op)->result == wanted || writes(&(*op)->body, wanted))
            return true;
    return false;
}

/* A tile is carried if a trip may use it before it writes all of it. */
static void find_carried(call *c, tile_op *loop, const tile_block *block, tiles *fresh)
{
    list_each (each, *block) {
        const tile_op *op = *each;
        tiles used = op->inputs;
        used.capacity = 0;
        if (op->joins || (op->kind == TILE_CONTRACT && op->depth == loop->depth))
            list_push(c->pool, &used, op->result);
        list_each (input, used) {
            bool is_fresh = false;
            list_each (known, *fresh)
                is_fresh |= *known == *input;
            if (!is_fresh && writes(&loop->body, *input))
                add_once(c, &loop->carried, *input);
        }
        find_carried(c, loop, &op->body, fresh);
        if (op->result)
            list_push(c->pool, fresh, op->result);
    }
}

void tile_close_loop(tile_program *p)
{
    tile_op *loop = p->open.items[--p->open.count];
    find_carried(p->c, loop, &loop->body, &(tiles){0});
    /* What varies with the loop's span is gone with its last piece. */
    list_each (each, p->all)
        for (int side = 0; side < SIDE_COUNT; side++)
            for (int k = 0; (*each)->spans[side] == loop->depth && k < (*each)->parts.count; k++)
                ir_map_put(&p->standing, (*each)->parts.items[k], NULL);
}

bool tile_span_is_within(const tile_span *span, const tile_span *whole)
{
    while (span && span != whole)
        span = span->whole;
    return span != NULL;
}

tile_side tile_operand_side(const tile_op *contraction, const tile *operand)
{
    bool is_depth_major = operand->spans[SIDE_ROWS] == contraction->depth;
    if (!is_depth_major && operand->spans[SIDE_COLUMNS] != contraction->depth)
        return SIDE_COUNT;
    tile_side side = 0;
    while (side < SIDE_COUNT && contraction->sides[side] != operand->spans[is_depth_major ? SIDE_COLUMNS : SIDE_ROWS])
        side++;
    return side;
}

static const tile_op *find_contraction(const tile_block *block, const tile_span *depth)
{
    list_each (op, *block) {
        bool matches = (*op)->kind == TILE_CONTRACT && (*op)->depth == depth && !(*op)->joins;
        const tile_op *found = matches ? *op : find_contraction(&(*op)->body, depth);
        if (found)
            return found;
    }
    return NULL;
}

const tile_op *tile_loop_contraction(const tile_op *loop)
{
    return find_contraction(&loop->body, loop->depth);
}

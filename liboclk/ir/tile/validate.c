/* The rules of tile IR. */
#include "ir/tile/tile.h"

typedef struct checker {
    const tile_program *p;
    bool *is_placed;  /* for each span */
    bool *is_written; /* for each tile */
} checker;

static void demand(const checker *s, bool holds, const char *rule)
{
    if (!holds)
        arena_fail(s->p->c->pool, OCLK_ERROR_INTERNAL, "the tile IR of line %d breaks the rule that %s",
                   s->p->work->line, rule);
}

static bool has_index(const tile_span *span, const ir_node *index)
{
    return span && step_range_position(&span->ranges, index) >= 0;
}

static bool binds(const checker *s, const tile_op *op, const ir_node *index)
{
    bool is_bound = has_index(op->depth, index) || step_range_position(&s->p->batch, index) >= 0;
    for (int side = 0; side < SIDE_COUNT; side++)
        is_bound |= has_index(op->sides[side], index) ||
                    (side < SIDE_PLANES && step_range_position(&op->walked[side], index) >= 0);
    list_each (span, s->p->grid)
        is_bound |= (*span)->team && has_index(*span, index);
    return is_bound || (!op->depth && step_range_position(&op->fold.ranges, index) >= 0);
}

static void check_tile(const checker *s, const tile_op *op, const tile *used)
{
    demand(s, tile_op_covers(op, used) || (op->kind == TILE_REDUCE && !op->depth),
           "an operation runs over every span of the tiles that it uses");
    if (used->place != TILE_STAGE)
        return;
    demand(s, !layout_fault(&used->layout) && used->layout.element_bytes == ir_type_bytes(used->held->type),
           "a stage has a layout for its elements");
    demand(s,
           used->layout.rows >= used->spans[SIDE_ROWS]->size && used->layout.columns >= used->spans[SIDE_COLUMNS]->size,
           "a stage has room for its spans");
}

static void check_expressions(const checker *s, const tile_op *op)
{
    call *c = s->p->c;
    ir_map cut = {.pool = c->pool};
    list_each (input, op->inputs)
        list_each (part, (*input)->parts)
            ir_map_put(&cut, *part, ir_var(c->graph, "input", (*part)->type, 1));
    ir_nodes roots = tile_op_roots(c, op);
    list_each (root, roots) {
        ir_node *own = ir_substitute(c->graph, *root, &cut);
        demand(s, !nodes_of(c, own, IR_READ).count, "a tile is written before it is read");
        ir_nodes variables = step_free_variables(c, own);
        list_each (variable, variables)
            demand(s, (*variable)->type != IR_INDEX || binds(s, op, *variable), "each index is in a span or the batch");
    }
}

static void check_contraction(const checker *s, const tile_op *op)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        demand(s, op->sides[side] && op->sides[side]->size % op->spread.registers[side] == 0,
               "a contraction's sides are whole register tiles");
    demand(s, op->spread.registers[SIDE_COLUMNS] % op->spread.lanes == 0, "a register tile is whole vectors");
    demand(s,
           !op->depth_lanes ||
               (op->depth->source == SPAN_WHOLE && op->fold.op->commutative && !op->joins &&
                op->spread.registers[SIDE_COLUMNS] == op->spread.lanes && op->spread.lanes <= op->depth_lanes),
           "vectors run along a depth that is whole, for one vector of results in each row");
    list_each (input, op->inputs)
        demand(s, tile_operand_side(op, *input) != SIDE_COUNT || (*input)->parts.items[0] == op->scale,
               "each operand has the depth and one side");
}

static void check_operation(const checker *s, const tile_op *op)
{
    for (int side = 0; side <= SIDE_COUNT; side++) {
        const tile_span *span = side < SIDE_COUNT ? op->sides[side] : op->depth;
        demand(s, !span || s->is_placed[span->number], "a loop's span is used inside it");
    }
    list_each (input, op->inputs) {
        demand(s, (*input)->place == TILE_GLOBAL || s->is_written[(*input)->number],
               "a tile is written before it is read");
        check_tile(s, op, *input);
    }
    check_expressions(s, op);
    if (op->kind == TILE_CONTRACT)
        check_contraction(s, op);
    list_each (kept, op->kept) {
        check_tile(s, op, *kept);
        s->is_written[(*kept)->number] = true;
    }
    if (!op->result)
        return;
    check_tile(s, op, op->result);
    int parts = op->fold.op ? op->fold.op->count : op->kind == TILE_MAP ? op->values.count : 1;
    demand(s, parts == op->result->parts.count, "an operation writes each part of its result");
    demand(s, !op->joins || s->is_written[op->result->number], "a tile is written before anything joins it");
    s->is_written[op->result->number] = true;
}

static void check_block(const checker *s, const tile_block *block)
{
    list_each (each, *block) {
        const tile_op *op = *each;
        if (op->kind != TILE_LOOP) {
            check_operation(s, op);
            continue;
        }
        demand(s, op->depth->source == SPAN_LOOP && !s->is_placed[op->depth->number], "a loop has a span of its own");
        demand(s, op->depth->whole ? s->is_placed[op->depth->whole->number] : op->lo && op->hi,
               "a loop cuts a span, or has bounds");
        s->is_placed[op->depth->number] = true;
        check_block(s, &op->body);
        s->is_placed[op->depth->number] = false;
    }
}

void tile_validate(const tile_program *p)
{
    checker s = {p, arena_array(p->c->pool, bool, p->spans.count), arena_array(p->c->pool, bool, p->all.count)};
    demand(&s, !p->open.count, "every loop is closed");
    list_each (span, p->spans)
        s.is_placed[(*span)->number] = (*span)->source != SPAN_LOOP;
    check_block(&s, &p->body);
}

#include "lower/tiles.h"

#include "lower/fold.h"

static void lower_block_invariants(scope *s, const tile_block *block, const ir_ranges *unbound)
{
    list_each (op, *block) {
        lower_block_invariants(s, &(*op)->body, unbound);
        bool is_on_tiles = (*op)->kind == TILE_MAP || ((*op)->fold.op && (*op)->depth);
        ir_nodes roots = is_on_tiles ? tile_op_roots(s->l->c, *op) : (ir_nodes){0};
        list_each (root, roots)
            lower_invariants(s, *root, unbound->items, unbound->count);
    }
}

void tiles_lower_invariants(scope *s, const tile_program *p)
{
    ir_ranges unbound = {0};
    list_each (span, p->spans)
        list_each (range, (*span)->ranges)
            list_push(p->c->pool, &unbound, *range);
    lower_block_invariants(s, &p->body, &unbound);
}

ir_node **tiles_join(scope *s, const tile_op *op, ir_node *const *held, ir_node *const *piece)
{
    ir_graph *g = s->l->g;
    ir_node **scaled = arena_copy(g->pool, held, (size_t)op->fold.op->count, sizeof *held);
    for (int k = 0; op->scale && k < op->fold.op->count; k++)
        scaled[k] = ir_mul(g, held[k], ir_cast(g, held[k]->type, lower(s, op->scale)));
    return lower_join(s->l, op->fold.op, scaled, piece);
}

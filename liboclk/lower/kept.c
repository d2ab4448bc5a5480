#include "lower/kept.h"

void kept_store(scope *s, const ir_node *fold, ir_node *points)
{
    kept_value *kept = s->l->kept;
    if (!kept || kept->fold != fold)
        return;
    group_store(s->l->b, kept->row, &points, NULL, lower(s, kept->term));
    kept->lanes = points->lanes;
}

void kept_bind(scope *s, ir_node *at, void *data)
{
    const kept_value *kept = data;
    if (kept->lanes)
        scope_bind(s, kept->twin,
                   group_load(s->l->b, kept->row, (ir_node *[]){lower_lanes_from(s->l, at, kept->lanes)}, NULL));
}

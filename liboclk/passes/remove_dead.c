/* Removes the loads, loops, branches, states and results on which no effect depends. Liveness spreads from the
 * effects, so a state that feeds only itself is dead too. */
#include "ir/group/walk.h"
#include "passes/passes.h"

typedef struct site {
    group_statement *statement;
    struct site *parent;
    bool live;
    bool *live_results;
} site;

typedef struct definition {
    site *by;
    int position; /* among a loop's states or a statement's results; -1 for any other variable */
} definition;

typedef struct liveness {
    arena *pool;
    LIST(site *) sites; /* each before those inside it */
    ir_map definitions, seen;
    ir_nodes used; /* also the list of work */
    int swept;
} liveness;

static void define(liveness *l, const ir_node *variable, site *by, int position)
{
    ir_map_put(&l->definitions, variable, arena_copy(l->pool, &(definition){by, position}, 1, sizeof(definition)));
}

static void find_sites(liveness *l, const group_block *block, site *parent)
{
    list_each (item, block->statements) {
        group_statement *statement = *item;
        site *here = arena_new(l->pool, site);
        *here = (site){statement, parent, false, arena_array(l->pool, bool, statement->results.count)};
        list_push(l->pool, &l->sites, here);
        if (statement->kind == GROUP_LOAD)
            define(l, statement->access.value, here, -1);
        for (int k = 0; k < statement->results.count; k++)
            define(l, statement->results.items[k], here, k);
        for (int k = 0; k < statement->states.count; k++)
            define(l, statement->states.items[k], here, k);
        find_sites(l, &statement->body, here);
        find_sites(l, &statement->otherwise, here);
    }
}

static void use(ir_node **node, void *data)
{
    liveness *l = data;
    if (*node)
        ir_collect(*node, &l->seen, &l->used);
}

static bool is_control(const group_statement *statement)
{
    return statement->kind == GROUP_LOOP || statement->kind == GROUP_IF;
}

static void mark_site(liveness *l, site *here)
{
    for (; here && !here->live; here = here->parent) {
        group_statement *statement = here->statement;
        here->live = true;
        if (is_control(statement)) {
            use(&statement->range.lo, l);
            use(&statement->range.hi, l);
            use(&statement->condition, l);
        } else {
            group_visit_operands(statement, use, l);
        }
    }
}

static void mark_definition(liveness *l, const definition *d)
{
    group_statement *statement = d->by->statement;
    mark_site(l, d->by);
    if (!is_control(statement))
        return;
    d->by->live_results[d->position] = true;
    use(&statement->body.yields.items[d->position], l);
    use(&(statement->kind == GROUP_LOOP ? &statement->initial : &statement->otherwise.yields)->items[d->position], l);
}

static bool has_effect(const group_statement *statement)
{
    return statement->kind == GROUP_LOAD ? statement->access.buffer->is_volatile : !is_control(statement);
}

static void keep_live(ir_nodes *nodes, const bool *live)
{
    int kept = 0;
    for (int k = 0; k < nodes->count; k++)
        if (live[k])
            nodes->items[kept++] = nodes->items[k];
    nodes->count = kept;
}

static void sweep(liveness *l, group_block *block)
{
    int kept = 0;
    for (int k = 0; k < block->statements.count; k++) {
        group_statement *statement = block->statements.items[k];
        const site *here = l->sites.items[l->swept++];
        sweep(l, &statement->body);
        sweep(l, &statement->otherwise);
        ir_nodes *lists[] = {&statement->states, &statement->initial, &statement->body.yields,
                             &statement->otherwise.yields, &statement->results};
        for (int n = 0; n < COUNT_OF(lists) && is_control(statement); n++)
            keep_live(lists[n], here->live_results);
        if (here->live)
            block->statements.items[kept++] = statement;
    }
    block->statements.count = kept;
}

void pass_remove_dead(group_kernel *kernel)
{
    arena *pool = kernel->graph->pool;
    liveness l = {.pool = pool, .definitions = {.pool = pool}, .seen = {.pool = pool}};
    find_sites(&l, &kernel->body, NULL);
    if (l.sites.count == 0)
        return;
    list_each (here, l.sites)
        if (has_effect((*here)->statement))
            mark_site(&l, *here);
    for (int k = 0; k < l.used.count; k++) {
        const definition *d = l.used.items[k]->op == IR_VAR ? ir_map_get(&l.definitions, l.used.items[k]) : NULL;
        if (d)
            mark_definition(&l, d);
    }
    sweep(&l, &kernel->body);
}

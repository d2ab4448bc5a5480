/* Puts a barrier between two accesses of a local array wherever one item may touch what another wrote, or overwrite
 * what another read. Each goes as late and as far out as it can. A barrier that is already there counts. */
#include "ir/group/divergence.h"
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "passes/passes.h"

/* An access, with each subscript as factor * local id + rest where it has that form. */
typedef struct touch {
    const group_statement *statement;
    ir_node *factors[IR_MAX_RANK], *rests[IR_MAX_RANK];
} touch;

typedef LIST(const touch *) touches;

typedef struct summary {
    touches head, tail; /* what may come before the first barrier, and after the last */
    bool passable;      /* there may be no barrier on the way through */
} summary;

typedef struct placer {
    group_kernel *kernel;
    ir_graph *graph;
    group_divergence *divergence;
} placer;

/* Ranges and congruences hold in every trip of a loop, so these tests do too. */
static bool never_equal(const ir_node *a, const ir_node *b)
{
    int64_t modulus = int_gcd(a->modulus, b->modulus);
    return a->range.max < b->range.min || b->range.max < a->range.min ||
           (modulus > 1 && (a->residue % modulus - b->residue % modulus) % modulus != 0);
}

static bool equal_only_in_one_item(const placer *p, const touch *a, const touch *b, int axis)
{
    const ir_node *factor = a->factors[axis], *x = a->rests[axis], *y = b->rests[axis];
    if (!factor || factor != b->factors[axis] || factor->op != IR_CONST || factor->value.i <= 0)
        return false;
    int64_t above, below, period;
    bool bounded = x->range.min != INT64_MIN && x->range.max != INT64_MAX && y->range.min != INT64_MIN &&
                   y->range.max != INT64_MAX && !__builtin_sub_overflow(x->range.max, y->range.min, &above) &&
                   !__builtin_sub_overflow(y->range.max, x->range.min, &below);
    if (bounded && above < factor->value.i && below < factor->value.i)
        return true;
    return !__builtin_mul_overflow(factor->value.i, p->kernel->group_size, &period) && x->modulus % period == 0 &&
           y->modulus % period == 0 && (x->residue % period - y->residue % period) % period == 0;
}

static bool may_race(const placer *p, const touch *a, const touch *b, bool stores_matter)
{
    const group_access *x = &a->statement->access, *y = &b->statement->access;
    group_kind kind = a->statement->kind;
    if (x->buffer != y->buffer || (kind == b->statement->kind && (kind != GROUP_STORE || !stores_matter)))
        return false;
    for (int axis = 0; axis < x->buffer->rank; axis++)
        if (a->rests[axis] && b->rests[axis] &&
            (never_equal(x->subscripts[axis], y->subscripts[axis]) || equal_only_in_one_item(p, a, b, axis)))
            return false;
    return true;
}

static const touch *first_race(const placer *p, const touches *earlier, const touches *later, bool stores_matter)
{
    list_each (b, *later)
        list_each (a, *earlier)
            if (may_race(p, *a, *b, stores_matter))
                return *b;
    return NULL;
}

static void add_all(const placer *p, touches *to, const touches *more)
{
    list_each (one, *more)
        list_push(p->graph->pool, to, *one);
}

static summary summarise_access(const placer *p, const group_statement *statement)
{
    const group_access *access = &statement->access;
    summary found = {.passable = true};
    if (access->buffer->space != GROUP_LOCAL || access->buffer->hand_synchronised || statement->kind == GROUP_PREFETCH)
        return found;
    touch *t = arena_new(p->graph->pool, touch);
    t->statement = statement;
    bool consecutive = access->value->lanes != 1;
    for (int axis = 0; axis < access->buffer->rank; axis++)
        consecutive &= access->subscripts[axis]->lanes == 1;
    /* The last subscript of consecutive elements says too little, and gets no rest. */
    for (int axis = 0; axis < access->buffer->rank - consecutive && !access->shift; axis++) {
        if (!ir_split_linear(p->graph, access->subscripts[axis], p->kernel->local_id, &t->factors[axis],
                             &t->rests[axis])) {
            t->factors[axis] = NULL;
            t->rests[axis] = access->subscripts[axis];
        }
    }
    list_push(p->graph->pool, &found.head, t);
    list_push(p->graph->pool, &found.tail, t);
    return found;
}

static void add_barrier(const placer *p, group_block *block, summary *so_far, const touch *cause, bool divergent)
{
    const group_statement *statement = cause->statement;
    if (divergent)
        group_fail(p->kernel, statement, p->kernel->hand_written ? OCLK_ERROR_SOURCE : OCLK_ERROR_INTERNAL,
                   "this may need a barrier before it, but stands under control that differs between work-items; if it "
                   "needs none, declare `%s` hand_synchronised",
                   statement->access.buffer->name);
    group_barrier(group_builder_at(p->kernel, block));
    so_far->tail = (touches){0};
    so_far->passable = false;
}

static summary place_in_block(const placer *p, group_block *block, bool divergent);

/* Stores in different trips, with no read between, are taken not to collide: that is how a stage is filled. */
static summary place_in_loop(const placer *p, group_statement *loop, bool divergent)
{
    summary body = place_in_block(p, &loop->body, divergent);
    const ir_node *index = loop->range.index;
    const touch *cause = index->range.min < index->range.max ? first_race(p, &body.tail, &body.head, false) : NULL;
    if (cause)
        add_barrier(p, &loop->body, &body, cause, divergent);
    bool always_entered = loop->range.lo->range.max < loop->range.hi->range.min && ir_is_true(loop->condition);
    body.passable |= !always_entered;
    return body;
}

static summary place_in_statement(const placer *p, group_statement *statement, bool divergent)
{
    if (statement->access.buffer)
        return summarise_access(p, statement);
    if (statement->kind == GROUP_BARRIER)
        return (summary){.passable = false};
    divergent |= group_splits_items(p->divergence, statement);
    if (statement->kind == GROUP_LOOP)
        return place_in_loop(p, statement, divergent);
    summary first = place_in_block(p, &statement->body, divergent);
    summary second = place_in_block(p, &statement->otherwise, divergent);
    add_all(p, &first.head, &second.head);
    add_all(p, &first.tail, &second.tail);
    first.passable |= second.passable;
    return first;
}

static summary place_in_block(const placer *p, group_block *block, bool divergent)
{
    summary so_far = {.passable = true};
    group_block placed = {.yields = block->yields};
    list_each (statement, block->statements) {
        summary next = place_in_statement(p, *statement, divergent);
        const touch *cause = first_race(p, &so_far.tail, &next.head, !divergent);
        if (cause)
            add_barrier(p, &placed, &so_far, cause, divergent);
        list_push(p->graph->pool, &placed.statements, *statement);
        if (so_far.passable)
            add_all(p, &so_far.head, &next.head);
        if (!next.passable)
            so_far.tail = (touches){0};
        add_all(p, &so_far.tail, &next.tail);
        so_far.passable &= next.passable;
    }
    *block = placed;
    return so_far;
}

/* Makes the statements of a block do nothing, other than barriers, unless `condition` holds. */
static void predicate(ir_graph *g, const group_block *block, ir_node *condition)
{
    list_each (at, block->statements) {
        group_statement *statement = *at;
        if (statement->access.buffer) {
            statement->access.gate = ir_and(g, condition, statement->access.gate);
        } else if (statement->kind == GROUP_LOOP) {
            statement->range.hi = ir_select(g, condition, statement->range.hi, statement->range.lo);
        } else if (statement->kind == GROUP_IF) {
            statement->condition = ir_and(g, condition, statement->condition);
            predicate(g, &statement->otherwise, condition);
        }
    }
}

/* PoCL miscompiles a barrier under an `if` in a loop. Such an `if` gives way to gates, and both arms run. */
static void open_branches(ir_graph *g, group_block *block, bool in_loop, ir_map *results)
{
    group_block opened = {.yields = block->yields};
    list_each (at, block->statements) {
        group_statement *statement = *at;
        open_branches(g, &statement->body, in_loop || statement->kind == GROUP_LOOP, results);
        open_branches(g, &statement->otherwise, in_loop, results);
        if (statement->kind != GROUP_IF || !in_loop ||
            !(group_has_barrier(&statement->body) || group_has_barrier(&statement->otherwise))) {
            list_push(g->pool, &opened.statements, statement);
            continue;
        }
        const group_block *arms[] = {&statement->body, &statement->otherwise};
        for (int k = 0; k < COUNT_OF(arms); k++) {
            predicate(g, arms[k], k == 0 ? statement->condition : ir_not(g, statement->condition));
            list_each (inner, arms[k]->statements)
                list_push(g->pool, &opened.statements, *inner);
        }
        for (int k = 0; k < statement->results.count; k++) {
            ir_node *chosen = ir_select(g, statement->condition, arms[0]->yields.items[k], arms[1]->yields.items[k]);
            ir_map_put(results, statement->results.items[k], ir_substitute(g, chosen, results));
        }
    }
    *block = opened;
}

void pass_place_barriers(group_kernel *kernel)
{
    if (kernel->group_size == 1)
        return;
    ir_graph *g = kernel->graph;
    place_in_block(&(placer){kernel, g, group_find_divergence(kernel)}, &kernel->body, false);
    ir_map results = {.pool = g->pool};
    open_branches(g, &kernel->body, false, &results);
    if (results.count > 0)
        group_substitute(g, &kernel->body, &results);
}

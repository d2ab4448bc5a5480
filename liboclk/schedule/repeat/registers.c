/* Scalar replacement. Where each step of a repeat is one point, the elements that the rounds slide along, or keep
 * coming back to, stay in registers. Every store still goes to memory too:
 *
 *     repeat k in 2..N { y[k] = x[k] + y[k - 1] * y[k - 2]; }
 *
 *     (r0, r1) = (y[0], y[1]);
 *     repeat k in 2..N { (y[k], r2) = (v, v) where v = x[k] + r1 * r0;  (r0, r1) = (r1, r2); }
 *
 * A register is an array of rank 0 that the repeat's entry step sets. nest.c makes it a state of the loop. */
#include "schedule/repeat/repeat.h"

#include <string.h>

enum { LONGEST_REACH = 4, MOST_REGISTERS = 16 };

typedef struct point_access {
    region_access access;
    step *work;
    int delay; /* it touches what the track's first access does so many rounds later */
    bool is_taken;
    ir_node *value; /* of a store */
    ir_node *held;  /* what a read becomes, if anything */
} point_access;

typedef LIST(point_access) point_accesses;

/* The accesses that touch the same elements of an array, in different rounds. */
typedef struct track {
    region_access first;
    LIST(point_access *) members;
    int least, most; /* of their delays */
    bool moves, is_stored;
} track;

typedef struct replacer {
    const repeat_plan *plan;
    call *c;
    step *repeat;
    ir_node *round;
    point_accesses accesses;
    step *load, *shift; /* the first and the last step of each round */
} replacer;

/* Whether the subscripts are known as a round starts. */
static bool is_plain(const replacer *r, const region_access *access)
{
    for (int axis = 0; axis < access->array->rank; axis++) {
        ir_node *subscript = access->subscripts[axis];
        ir_nodes indices = step_free_variables(r->c, subscript);
        list_each (index, indices)
            if (*index != r->plan->lane)
                return false;
        if (ir_is_wild(subscript) || !node_is_of_indices(r->c, subscript))
            return false;
    }
    return true;
}

static ir_node **subscripts_at(const replacer *r, const region_access *access, ir_node *round)
{
    ir_node **subscripts = arena_array(r->c->pool, ir_node *, IR_MAX_RANK);
    for (int axis = 0; axis < access->array->rank; axis++)
        subscripts[axis] = ir_replace(r->c->graph, access->subscripts[axis], r->round, round);
    return subscripts;
}

static bool is_delayed_by(const replacer *r, const region_access *first, const region_access *other, int delay)
{
    ir_node **moved = subscripts_at(r, first, ir_plus(r->c->graph, r->round, delay));
    return !first->array->rank || !memcmp(moved, other->subscripts, (size_t)first->array->rank * sizeof *moved);
}

/* Whether they differ by a constant on an axis that stays the same in all rounds. */
static bool never_meet(const replacer *r, const region_access *a, const region_access *b)
{
    ir_graph *g = r->c->graph;
    for (int axis = 0; axis < a->array->rank; axis++) {
        if (ir_is_wild(b->subscripts[axis]) || ir_depends(g, a->subscripts[axis], r->round))
            continue;
        ir_node *gap = ir_sub(g, a->subscripts[axis], b->subscripts[axis]);
        if (gap->op == IR_CONST && gap->value.i)
            return true;
    }
    return false;
}

/* Returns false if some store may change the track's elements in a way that a register cannot follow. */
static bool find_track(const replacer *r, const point_access *first, track *found)
{
    *found = (track){.first = first->access};
    bool is_one_to_one = false;
    for (int axis = 0; axis < first->access.array->rank; axis++) {
        found->moves |= ir_depends(r->c->graph, first->access.subscripts[axis], r->round);
        is_one_to_one |= index_factor(r->c, first->access.subscripts[axis], r->round) != 0;
    }
    if (found->moves && !is_one_to_one)
        return false;
    list_each (other, r->accesses) {
        if (other->access.array != found->first.array)
            continue;
        int reach = found->moves ? LONGEST_REACH : 0, delay = -reach;
        while (delay <= reach && !is_delayed_by(r, &found->first, &other->access, delay))
            delay++;
        bool is_member = delay <= reach && !other->is_taken;
        if (!other->access.read &&
            (is_member ? !ir_is_true(other->work->condition) : !never_meet(r, &found->first, &other->access)))
            return false;
        if (!is_member)
            continue;
        other->delay = delay;
        found->least = delay < found->least ? delay : found->least;
        found->most = delay > found->most ? delay : found->most;
        found->is_stored |= !other->access.read;
        list_push(r->c->pool, &found->members, other);
    }
    return true;
}

/* A tile must load nothing that its points do not, since another
 * tile may be writing there. */
static bool is_worth_registers(const replacer *r, const track *each)
{
    int span = each->most - each->least + 1, reads = 0;
    uint32_t touched = 0;
    list_each (member, each->members) {
        reads += (*member)->access.read != NULL;
        touched |= 1U << ((*member)->delay - each->least);
        if (r->plan->launch->has_tiles && !ir_is_true((*member)->work->condition))
            return false;
    }
    ir_type type = each->first.array->type;
    if (!reads || ir_load_type(type) != type || r->repeat->entry->stores.count + span > MOST_REGISTERS ||
        (r->plan->launch->has_tiles && touched != (1U << span) - 1))
        return false;
    return !each->moves || span > 1;
}

static void assign(call *c, step *work, const step_array *target, ir_node *value)
{
    list_push(c->pool, &work->stores, (step_store){target, .value = value});
    work->reads = (ir_nodes){0};
}

/* A read after a store in the same round stays a load, so that no product fuses across the two. */
static bool follows_a_store(const track *each, const point_access *read)
{
    list_each (member, each->members)
        if (!(*member)->access.read && (*member)->delay == read->delay && *member < read &&
            (*member)->work != read->work)
            return true;
    return false;
}

static void give_registers(const replacer *r, const track *each)
{
    call *c = r->c;
    ir_graph *g = c->graph;
    const step_array *array = each->first.array, *registers[2 * LONGEST_REACH + 1] = {NULL};
    const ir_range *rounds = r->repeat->ranges.items;
    ir_node *zero = ir_const(g, array->type, (ir_value){0});
    for (int delay = each->least, k = 0; delay <= each->most; delay++, k++) {
        step_array *held = step_array_create(c, array->name, array->type, NULL, 0);
        held->offset = ir_index(g, 0);
        registers[k] = held;
        bool is_newest = each->moves && delay == each->most;
        ir_node *round = ir_plus(g, is_newest ? r->round : rounds->lo, delay);
        ir_node *element = step_read(c, array, subscripts_at(r, &each->first, round));
        assign(c, r->repeat->entry, held, is_newest ? zero : element);
        if (is_newest)
            assign(c, r->load, held, element);
        if (k)
            assign(c, r->shift, registers[k - 1], step_read(c, held, NULL));
    }
    list_each (each_member, each->members) {
        point_access *member = *each_member;
        const step_array *held = registers[member->delay - each->least];
        member->is_taken = true;
        if (member->access.read)
            member->held = follows_a_store(each, member) ? NULL : step_read(c, held, NULL);
        else
            assign(c, member->work, held,
                   ir_select(g, step_array_contains(c, array, member->access.subscripts), member->value, zero));
    }
}

static bool gather_accesses(replacer *r)
{
    list_each (each, r->repeat->body) {
        step *work = *each;
        if (work->kind == IR_REPEAT || work->ranges.count || work->update)
            return false;
        region_accesses own = region_accesses_of(r->c, work);
        list_each (access, own) {
            access->subscripts =
                arena_copy(r->c->pool, access->subscripts, (size_t)access->array->rank, sizeof(ir_node *));
            ir_node *value = access->read ? NULL : work->stores.items[access - own.items].value;
            list_push(r->c->pool, &r->accesses, (point_access){*access, work, .value = value});
        }
    }
    return true;
}

static void replace_in(const repeat_plan *plan, step *repeat)
{
    call *c = plan->c;
    replacer r = {plan,
                  c,
                  repeat,
                  repeat->ranges.items->index,
                  .load = step_beside(c, repeat, NULL),
                  .shift = step_beside(c, repeat, NULL)};
    list_each (inner, repeat->body)
        if ((*inner)->kind == IR_REPEAT)
            replace_in(plan, *inner);
    if (!gather_accesses(&r))
        return;
    repeat->entry = step_beside(c, repeat, NULL);
    list_each (access, r.accesses) {
        track found;
        if (!access->is_taken && !access->access.array->is_empty && is_plain(&r, &access->access) &&
            find_track(&r, access, &found) && is_worth_registers(&r, &found))
            give_registers(&r, &found);
    }
    steps body = {0};
    list_push(c->pool, &body, r.load);
    list_each (work, repeat->body) {
        ir_map replaced = {.pool = c->pool};
        list_each (access, r.accesses)
            if (access->work == *work && access->held)
                ir_map_put(&replaced, access->access.read, access->held);
        step_substitute(c, *work, &replaced);
        list_push(c->pool, &body, *work);
    }
    list_push(c->pool, &body, r.shift);
    repeat->body = body;
}

void registers_add(const repeat_plan *plan)
{
    if (plan->items == 1 && plan->kind != BLOCK_AS_RANGE)
        replace_in(plan, plan->launch);
}

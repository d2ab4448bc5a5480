/* Running statements. */
#include "interpret/runner.h"

#include <string.h>

/* Each postponed `let` in a chain adds its own depth of recursion. */
enum { MOST_POSTPONED_DEPTH = 8 };

static int target_count(const runner *r)
{
    return r->statement->stores.count;
}

static void spoil_targets(runner *r)
{
    for (int k = 0; k < target_count(r); k++)
        if (r->targets[k].array)
            r->targets[k].array->is_spoiled = true;
}

/* The element of one of the places that the target may mean, or -1. */
static int64_t target_element(runner *r, target *to, int position, int *places)
{
    estimate subscripts[IR_MAX_RANK];
    int64_t place[IR_MAX_RANK];
    int rank = to->array->array->rank;
    for (int axis = 0; axis < rank; axis++)
        subscripts[axis] = tape_value(r->code, to->subscripts[axis]);
    *places = place_count(subscripts, rank);
    r->spoils |= *places == 0;
    place_at(subscripts, rank, position, place);
    int64_t element = storage_element(to->array, place);
    to->strays += element < 0 && position == 0;
    return element;
}

static estimate start_value(const runner *r, int component, int64_t element)
{
    const storage *array = r->targets[component].array;
    return estimate_cast(array->array->type, r->update->op->left[component]->type,
                         storage_read_element(array, element));
}

/* The gathering for an element of the first of `count` components. A new one has no elements yet. */
static gathering *find_gathering(runner *r, int keyed, int64_t element, int count, bool *is_new)
{
    arena *pool = r->code->host->pool;
    void **kept = key_table_find(&r->gathering_of, (int64_t[]){r->targets[keyed].array->array->number, element});
    *is_new = !*kept;
    if (*kept)
        return *kept;
    if (r->gathering_of.count > r->gatherings.count) {
        int tally_count = r->update->is_simple ? count : r->update->tally_count;
        gathering *added = arena_new(pool, gathering);
        *added = (gathering){0, count, arena_array(pool, int64_t, count), arena_array(pool, tally, tally_count)};
        list_push(pool, &r->gatherings, added);
    }
    return *kept = r->gatherings.items[r->gathering_of.count - 1];
}

static void update_component(runner *r, int component, int64_t element, chance happens)
{
    const ir_node *join = r->update->op->results[component];
    bool is_new;
    gathering *into = find_gathering(r, component, element, 1, &is_new);
    if (is_new) {
        into->first = component;
        into->elements[0] = element;
        into->tallies[0] = tally_start(join, r->update->op->neutral[component]->value);
        tally_add(into->tallies, join, start_value(r, component, element), CHANCE_CERTAIN);
    }
    tally_add(into->tallies, join, tape_value(r->code, r->targets[component].value), happens);
}

static void write_element(runner *r, int component, int64_t element, chance happens)
{
    target *to = &r->targets[component];
    if (r->update) {
        update_component(r, component, element, happens);
        return;
    }
    estimate value = tape_value(r->code, to->value);
    if (r->holds_writes)
        list_push(r->code->host->pool, &r->held, (held_write){to->array, element, value, happens});
    else
        storage_write(to->array, element, value, happens, r->stamp);
}

static void write_target(runner *r, int component, chance happens)
{
    int places = 1;
    for (int position = 0; position < places; position++) {
        int64_t element = target_element(r, &r->targets[component], position, &places);
        if (places > 1)
            happens = position > 0 ? CHANCE_UNLIKELY : happens == CHANCE_CERTAIN ? CHANCE_LIKELY : happens;
        if (element >= 0)
            write_element(r, component, element, happens);
    }
}

/* An operator whose components mix gathers them together, under the first element that is in range. */
static void update_tuple(runner *r, chance happens)
{
    int count = target_count(r), keyed = -1;
    for (int k = count - 1; k >= 0; k--) {
        int places = 1;
        r->elements[k] = r->targets[k].array ? target_element(r, &r->targets[k], 0, &places) : -1;
        r->spoils |= places != 1;
        keyed = r->elements[k] >= 0 ? k : keyed;
    }
    if (keyed < 0)
        return;
    for (int k = 0; k < count; k++)
        r->terms[k] = tape_value(r->code, r->targets[k].value);
    bool is_new;
    gathering *into = find_gathering(r, keyed, r->elements[keyed], count, &is_new);
    if (is_new) {
        memcpy(into->elements, r->elements, (size_t)count * sizeof *r->elements);
        reducer_start(r->update, into->tallies);
        for (int k = 0; k < count; k++)
            if (r->elements[k] >= 0)
                into->tallies[k].total = start_value(r, k, r->elements[k]);
    }
    reducer_add(r->code, r->update, into->tallies, r->terms, happens, false);
}

static void visit_point(runner *r)
{
    chance happens = estimate_chance(tape_value(r->code, r->condition));
    if (happens == CHANCE_NEVER)
        return;
    if (r->update && !r->update->is_simple) {
        update_tuple(r, happens);
        return;
    }
    for (int k = 0; k < target_count(r); k++)
        if (r->targets[k].array)
            write_target(r, k, happens);
}

static void visit_ranges(runner *r, int depth)
{
    if (depth == r->statement->ranges.count) {
        visit_point(r);
        return;
    }
    int64_t lo, hi;
    r->spoils |= !span_bounds(r->code, &r->spans[depth], &lo, &hi);
    if (r->pins && r->pins[depth] >= 0) {
        if (r->pins[depth] < lo || r->pins[depth] >= hi)
            return;
        lo = r->pins[depth];
        hi = lo + 1;
    }
    for (int64_t index = lo; index < hi; index++) {
        span_set(r->code, &r->spans[depth], index);
        visit_ranges(r, depth + 1);
    }
}

void runner_visit(runner *r)
{
    visit_ranges(r, 0);
}

void runner_start(runner *r, bool holds_writes)
{
    machine *host = r->code->host;
    r->stamp = ++host->stamp;
    r->holds_writes = holds_writes;
    r->spoils = false;
    r->held.count = 0;
    key_table_clear(&r->gathering_of);
    tape_restart(r->code);
    for (int k = 0; k < target_count(r); k++) {
        storage *array = r->targets[k].array;
        if (array && array->array->role == IR_ROLE_LET)
            storage_fill(array, host->slots, (estimate){{0}, 0}, r->stamp);
        r->holds_writes |= array && runner_reads(r, array);
    }
}

static void finish_gathering(runner *r, const gathering *done)
{
    for (int k = 0; k < done->count; k++) {
        int component = done->first + k;
        storage *array = r->targets[component].array;
        if (done->elements[k] < 0)
            continue;
        const ir_node *join = r->update->op->results[component];
        estimate total = r->update->is_simple ? tally_result(done->tallies, join, true) : done->tallies[k].total;
        const ir_target *device = r->code->host->device;
        if (r->update->is_simple)
            total = embedded_tally(device, done->tallies, join, true, total);
        ir_type type = array->array->type;
        estimate stored = embedded_cast(device, join->type, type, total, estimate_cast(join->type, type, total));
        storage_write(array, done->elements[k], stored, CHANCE_CERTAIN, r->stamp);
    }
}

void runner_finish(runner *r)
{
    list_each (write, r->held)
        storage_write(write->array, write->element, write->value, write->happens, r->stamp);
    for (int64_t k = 0; k < r->gathering_of.count; k++)
        finish_gathering(r, r->gatherings.items[k]);
    if (r->spoils)
        spoil_targets(r);
}

static chance has_flag(machine *host, const ir_array *array)
{
    const storage *flags = &host->arrays[array->number];
    chance found = CHANCE_NEVER;
    for (int64_t element = 0; element < flags->count && found != CHANCE_CERTAIN; element++) {
        chance own = estimate_chance(storage_read_element(flags, element));
        found = own > found ? own : found;
        host->steps++;
    }
    return found;
}

static void spoil_body(runner *r)
{
    spoil_targets(r);
    list_each (inner, r->body)
        spoil_body(*inner);
}

/* If rounding may decide how many rounds there are, all that they write may be anything. */
static void run_repeat(runner *r)
{
    int64_t lo, hi;
    bool is_certain = true;
    tape_restart(r->code);
    span_bounds(r->code, r->spans, &lo, &hi);
    for (int64_t round = lo; round < hi; round++) {
        chance goes_on = r->statement->flags ? has_flag(r->code->host, r->statement->flags) : CHANCE_CERTAIN;
        is_certain &= goes_on == CHANCE_NEVER || goes_on == CHANCE_CERTAIN;
        if (goes_on < CHANCE_LIKELY)
            break;
        span_set(r->code, r->spans, round);
        r->code->host->slots[r->spans->index->node->slot].i = round;
        list_each (inner, r->body)
            runner_run(*inner);
    }
    if (!is_certain)
        spoil_body(r);
}

void runner_run(runner *r)
{
    machine *host = r->code->host;
    if (r->statement->kind == IR_REPEAT) {
        run_repeat(r);
    } else if (r->statement->kind == IR_FILL) {
        estimate fill = tape_value(r->code, r->targets->value);
        storage_fill(r->targets->array, host->slots, fill, ++host->stamp);
    } else {
        runner_start(r, false);
        runner_visit(r);
        runner_finish(r);
    }
}

static void set_postponed(runner *let, bool is_postponed)
{
    let->is_postponed = is_postponed;
    for (int k = 0; k < target_count(let); k++)
        if (let->targets[k].array)
            let->targets[k].array->postponed = is_postponed ? let : NULL;
}

void runner_postpone(runner *let)
{
    list_each (read, let->code->reads) {
        const runner *source = let->code->host->arrays[((const ir_array *)(*read)->node->ref)->number].postponed;
        if (source && source->postponed_depth >= let->postponed_depth)
            let->postponed_depth = source->postponed_depth + 1;
    }
    if (let->postponed_depth >= MOST_POSTPONED_DEPTH) {
        runner_run(let);
        return;
    }
    runner_start(let, false);
    set_postponed(let, true);
}

void runner_demand(runner *let, const int64_t *subscripts)
{
    /* Ranges that keep their values keep what was computed from them. */
    bool has_moved = false;
    for (int k = 0; k < let->statement->ranges.count; k++) {
        const span *range = &let->spans[k];
        has_moved |= range->index->result.value.i != subscripts[k];
        if (has_moved)
            span_set(let->code, range, subscripts[k]);
    }
    visit_point(let);
}

void runner_catch_up(runner *let, int64_t step_limit)
{
    const storage *array = let->targets->array;
    for (int64_t element = 0; element < array->count; element++) {
        if (let->code->host->steps > step_limit)
            return;
        int64_t subscripts[IR_MAX_RANK] = {0};
        storage_subscripts(array, element, subscripts);
        if (!storage_written(array, element))
            runner_demand(let, subscripts);
    }
    set_postponed(let, false);
}

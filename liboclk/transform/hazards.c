/* A statement reads everything before it writes anything. Launches keep that only where each point reads no element
 * that another point writes, so other reads of a step's target go to a copy made beforehand. */
#include "transform/transform.h"

#include <string.h>

/* A copy of the part of an array that lies at the given subscripts; NULL stands for a whole axis. */
typedef struct snapshot {
    const step_array *source, *copy;
    ir_node *at[IR_MAX_RANK];
} snapshot;

typedef LIST(snapshot) snapshots;

static step *take_snapshot(call *c, snapshot *part, const step *work)
{
    const step_array *source = part->source;
    ir_node *extents[IR_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < source->rank; axis++)
        if (!part->at[axis])
            extents[rank++] = source->extents[axis];
    part->copy = step_array_create(c, arena_format(c->pool, "%s_before", source->name), source->type, extents, rank);
    call_explain(c, "line %d reads elements of %s that it may overwrite, so they are copied first", work->line,
                 source->name);

    step *copy = step_over_array(c, part->copy, work, "copy");
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0, next = 0; axis < source->rank; axis++)
        subscripts[axis] = part->at[axis] ? part->at[axis] : copy->ranges.items[next++].index;
    copy->stores.items[0].value = step_read(c, source, subscripts);
    return copy;
}

/* A read with a subscript that is the same at every point, such as a pivot's row, needs only that slice. */
static ir_node *read_snapshot(call *c, const ir_node *read, ir_map *replaced, snapshots *taken, steps *block,
                              const step *work)
{
    snapshot wanted = {.source = read->ref};
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0, next = 0; axis < read->arg_count; axis++) {
        if (call_is_uniform(c, read->args[axis]))
            wanted.at[axis] = read->args[axis];
        else
            subscripts[next++] = ir_substitute(c->graph, read->args[axis], replaced);
    }
    list_each (part, *taken)
        if (part->source == wanted.source && !memcmp(part->at, wanted.at, sizeof wanted.at))
            return step_read(c, part->copy, subscripts);
    list_push(c->pool, block, take_snapshot(c, &wanted, work));
    list_push(c->pool, taken, wanted);
    return step_read(c, wanted.copy, subscripts);
}

static void snapshot_target(call *c, step *work, steps *block)
{
    ir_nodes reads = step_nodes_of(c, work, IR_READ);
    ir_map replaced = {.pool = c->pool};
    snapshots taken = {0};
    list_each (read, reads)
        if (step_writes(work, (*read)->ref) && (work->may_collide || !step_reads_own_element(work, *read)))
            ir_map_put(&replaced, *read, read_snapshot(c, *read, &replaced, &taken, block, work));
    if (taken.count)
        step_substitute(c, work, &replaced);
}

void steps_snapshot_targets(call *c, steps *block)
{
    steps rewritten = {0};
    list_each (work, *block) {
        if ((*work)->kind == IR_REPEAT)
            steps_snapshot_targets(c, &(*work)->body);
        else
            snapshot_target(c, *work, &rewritten);
        list_push(c->pool, &rewritten, *work);
    }
    *block = rewritten;
}

/* Whether the step would still read only its own elements if `input` were `output`. */
static bool reads_as_own(call *c, const step *work, const ir_nodes *reads, const step_array *input,
                         const step_array *output)
{
    if (input->rank != output->rank)
        return false;
    list_each (read, *reads)
        if ((*read)->ref == input && !step_reads_own_element(work, step_read(c, output, (*read)->args)))
            return false;
    return true;
}

static bool may_share(call *c, const steps *block, int position, const step_array *input, const step_array *output)
{
    for (int k = 0; k < block->count; k++) {
        step *other = block->items[k];
        if (step_writes(other, input) || (k < position && step_writes(other, output)) ||
            (k > position && step_reads(c, other, input)))
            return false;
    }
    return true;
}

void steps_find_in_place(call *c, const steps *block)
{
    enum { MOST_STEPS = 32 }; /* the search is quadratic, and only saves a copy */
    for (int k = 0; k < block->count && block->count <= MOST_STEPS; k++) {
        step *work = block->items[k];
        if (work->kind == IR_REPEAT || work->may_collide)
            continue;
        ir_nodes reads = step_nodes_of(c, work, IR_READ);
        list_each (store, work->stores) {
            const step_array *output = store->array;
            bool *tried = arena_array(c->pool, bool, c->array_count);
            list_each (read, reads) {
                const step_array *input = (*read)->ref;
                if (output->parameter < 0 || output->is_empty || input->parameter < 0 || tried[input->number])
                    continue;
                tried[input->number] = true;
                if (reads_as_own(c, work, &reads, input, output) && may_share(c, block, k, input, output))
                    list_push(c->pool, &c->list->in_place, (launch_pair){input->parameter, output->parameter});
            }
        }
    }
}

#include "compile/sharing.h"

#include "ir/launch/list.h"
#include "ir/value/cost.h"
#include "ir/value/interval.h"

#include <math.h>
#include <stdlib.h>

/* Work is in simple instructions of scalar code. */
enum {
    POINT_OVERHEAD = 4,
    TINY_WORK = 1 << 14,
    TINY_SERIAL_WORK = 1 << 9, /* of one work-item of a GPU */
    TINY_SIZE = 8,             /* the estimate of a tiny call's sizes */
    SLIGHT_SIZE = 256,         /* the greatest slight size, and its estimate unless that makes too much work */
    SLIGHT_WORK = 1 << 21,     /* for each unit of a slight size */
    SLIGHT_ELEMENTS = 768,     /* of the parameters, likewise */
    LARGEST_SHARED_WORK = 1 << 29,
    SPARSE_STRIDE = 16
};

/* Counts work with each index in the middle of its range. What rests on memory is infinite. */
typedef struct counter {
    arena *pool;
    const ir_value *slots;
    ir_map values, seen;
    double serial; /* the most that scalar code leaves to one work-item */
} counter;

/* NULL if it rests on memory. */
static const ir_value *evaluate(counter *c, const ir_node *node)
{
    const ir_value *known = node->op == IR_CONST ? &node->value : ir_map_get(&c->values, node);
    if (known || node->op >= IR_READ)
        return known;
    if (node->op == IR_VAR)
        return node->slot == IR_NO_SLOT ? NULL : &c->slots[node->slot];
    ir_value *args = arena_array(c->pool, ir_value, node->arg_count + 1), *result = args + node->arg_count;
    for (int k = 0; k < node->arg_count; k++) {
        const ir_value *arg = evaluate(c, node->args[k]);
        if (!arg)
            return NULL;
        args[k] = *arg;
    }
    *result = ir_eval_op(node, args);
    ir_map_put(&c->values, node, result);
    return result;
}

/* An empty range counts as 1: the other calls of its class may not be empty. */
static double count_points(counter *c, const ir_range *ranges, int count)
{
    double points = 1;
    for (const ir_range *range = ranges; range < ranges + count; range++) {
        const ir_value *lo = evaluate(c, range->lo), *hi = evaluate(c, range->hi);
        if (!lo || !hi)
            return INFINITY;
        ir_value *middle = arena_new(c->pool, ir_value);
        middle->i = lo->i / 2 + hi->i / 2;
        ir_map_put(&c->values, range->index, middle);
        points *= fmax((double)hi->i - (double)lo->i, 1);
    }
    return points;
}

static double count_value(counter *c, ir_node *node)
{
    if (ir_map_get(&c->seen, node))
        return 0;
    ir_map_put(&c->seen, node, node);
    double points = 1, work = ir_op_cost(node, 0);
    if (node->op == IR_FOLD) {
        ir_ranges ranges = ir_fold_of(c->pool, node).ranges;
        points = count_points(c, ranges.items, ranges.count);
    } else if (node->op == IR_LOOP) {
        ir_range range = ir_loop_of(node).range;
        points = count_points(c, &range, 1);
    }
    if (node->op == IR_FOLD || node->op == IR_LOOP)
        work += POINT_OVERHEAD;
    for (int k = 0; k < node->arg_count; k++)
        work += count_value(c, node->args[k]);
    return points * work;
}

static double count_block(counter *c, const ir_statements *block)
{
    double total = 0;
    list_each (each, *block) {
        const ir_statement *statement = *each;
        double points = count_points(c, statement->ranges.items, statement->ranges.count);
        double work = POINT_OVERHEAD + count_block(c, &statement->body);
        c->seen = (ir_map){.pool = c->pool};
        if (statement->condition)
            work += count_value(c, statement->condition);
        list_each (store, statement->stores) {
            work += count_value(c, store->value);
            for (int axis = 0; statement->kind == IR_FILL && axis < store->array->rank; axis++)
                points *= fmax((double)ir_formula_run(store->array->extent_formulas[axis], c->slots).i, 1);
        }
        if (statement->kind == IR_ASSIGN)
            c->serial = fmax(c->serial, statement->update ? points * work : work);
        total += points * work;
    }
    return total;
}

static double count_work(arena *pool, const ir_kernel *kernel, const ir_value *slots, double *serial)
{
    counter c = {pool, slots, {.pool = pool}, {.pool = pool}, 0};
    double work = count_block(&c, &kernel->body);
    if (serial)
        *serial = c.serial;
    return work;
}

static double count_elements(const ir_kernel *kernel, const ir_value *slots)
{
    double total = 0;
    list_each (parameter, kernel->parameters) {
        double elements = 1;
        for (int axis = 0;
             parameter->array && axis < parameter->array->rank - (parameter->type != parameter->array->type); axis++)
            elements *= fabs((double)ir_formula_run(parameter->array->extent_formulas[axis], slots).i);
        total += elements;
    }
    return total;
}

/* Slots that are the same for a whole class: its greatest sizes and steering scalars, and nothing else. */
static ir_value *class_slots(arena *pool, const ir_kernel *kernel, const ir_value *slots)
{
    ir_value *rounded = arena_array(pool, ir_value, kernel->slot_count);
    list_each (size, kernel->sizes)
        rounded[(*size)->slot].i = size_class(slots[(*size)->slot].i);
    list_each (parameter, kernel->parameters) {
        if (parameter->array || !parameter->steers || !ir_type_is_integer(parameter->type))
            continue;
        int64_t value = slots[parameter->parts[0]->slot].i;
        int64_t magnitude = size_class(int_min(llabs(int_max(value, -IR_MAX_EXTENT)), IR_MAX_EXTENT));
        rounded[parameter->parts[0]->slot].i = value < 0 ? -magnitude : magnitude;
    }
    return rounded;
}

/* Gives the array the strides that it would have if it were dense at the typical sizes, in the order of its real ones.
 * Those of 0, 1 and -1 stay. With no real ones, it is row-major. */
static void estimate_strides(const ir_array *array, const ir_value *real, ir_value *typical)
{
    int first = array->first_slot + 1;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t own = real ? real[first + axis].i : 2;
        double stride = 1;
        for (int other = 0; other < array->rank; other++)
            if (real ? real[first + other].i && llabs(real[first + other].i) < llabs(own) : other > axis)
                stride *= fmax((double)ir_formula_run(array->extent_formulas[other], typical).i, 2);
        int64_t magnitude = stride == 1 ? SPARSE_STRIDE : (int64_t)fmin(stride, (double)IR_MAX_EXTENT);
        typical[first + axis].i = llabs(own) <= 1 ? own : own < 0 ? -magnitude : magnitude;
    }
}

/* A size of 0 stays a constant, so that no code has to reckon with an empty array. */
static void share_as_tiny(const ir_kernel *kernel, call_set *calls)
{
    calls->kind = CALLS_GENERAL;
    list_each (parameter, kernel->parameters)
        if (!parameter->array && parameter->steers && ir_type_is_integer(parameter->type))
            calls->typical[parameter->parts[0]->slot].i = TINY_SIZE;
    list_each (size, kernel->sizes) {
        ir_value *typical = &calls->typical[(*size)->slot];
        if (typical->i) {
            typical->i = TINY_SIZE;
            calls->bounds[(*size)->slot] = (slot_bounds){1, TINY_WORK, 1};
        }
    }
}

static bool is_slight(arena *pool, const ir_kernel *kernel, ir_value *slots, int slot, double work)
{
    int64_t size = slots[slot].i;
    if (size < 2 || size > SLIGHT_SIZE)
        return false;
    double elements = count_elements(kernel, slots);
    slots[slot].i = 2 * size;
    bool slight = fabs(count_elements(kernel, slots) - elements) <= (double)size * SLIGHT_ELEMENTS &&
                  fabs(count_work(pool, kernel, slots, NULL) - work) <= (double)size * SLIGHT_WORK;
    slots[slot].i = size;
    return slight;
}

static bool share_slight_sizes(arena *pool, const ir_kernel *kernel, call_set *calls, double work)
{
    LIST(slot_bounds *) slight = {0};
    list_each (size, kernel->sizes) {
        int slot = (*size)->slot;
        if (is_slight(pool, kernel, calls->typical, slot, work)) {
            calls->bounds[slot] = (slot_bounds){2, calls->typical[slot].i, 1};
            list_push(pool, &slight, &calls->bounds[slot]);
        }
    }
    /* With many sizes, the greatest estimate for each would make the call look huge. */
    for (int64_t estimate = SLIGHT_SIZE; slight.count && estimate >= TINY_SIZE; estimate /= 2) {
        list_each (bounds, slight) {
            int64_t covering = estimate;
            while (covering < (*bounds)->greatest)
                covering *= 2;
            calls->typical[*bounds - calls->bounds].i = covering;
        }
        if (count_work(pool, kernel, calls->typical, NULL) > fmax(LARGEST_SHARED_WORK, 4 * work))
            continue;
        list_each (bounds, slight)
            (*bounds)->greatest = calls->typical[*bounds - calls->bounds].i;
        return true;
    }
    return false;
}

static bool has_large_size(const ir_kernel *kernel, const ir_value *slots)
{
    list_each (size, kernel->sizes)
        if (slots[(*size)->slot].i > TINY_WORK)
            return true;
    return false;
}

void sharing_apply(arena *pool, compile_request *request)
{
    const ir_kernel *kernel = request->kernel;
    if (request->calls || (request->setting && *request->setting) || kernel->group_text)
        return;
    call_set *calls = arena_new(pool, call_set);
    *calls = (call_set){CALLS_SIMILAR, class_slots(pool, kernel, request->slots),
                        arena_array(pool, slot_bounds, kernel->slot_count), false};
    double serial, work = count_work(pool, kernel, calls->typical, &serial);
    bool is_tiny = work <= TINY_WORK && !has_large_size(kernel, calls->typical) &&
                   (!request->target->is_gpu || serial <= TINY_SERIAL_WORK);
    if (is_tiny)
        share_as_tiny(kernel, calls);
    else if (!isfinite(work) || !share_slight_sizes(pool, kernel, calls, work))
        return;
    list_each (parameter, kernel->parameters)
        if (parameter->array)
            estimate_strides(parameter->array, is_tiny ? NULL : request->slots, calls->typical);
    request->aligned &= !is_tiny;
    request->calls = calls;
}
